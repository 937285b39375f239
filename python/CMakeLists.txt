# The module nodegauge._core. pyproject.toml installs it with the programs and the library.
find_package(Python 3.10 REQUIRED COMPONENTS Interpreter Development.Module
             OPTIONAL_COMPONENTS Development.SABIModule)
execute_process(COMMAND "${Python_EXECUTABLE}" -m nanobind --cmake_dir
                OUTPUT_VARIABLE nanobind_ROOT OUTPUT_STRIP_TRAILING_WHITESPACE)
find_package(nanobind 2.2 CONFIG REQUIRED)

# nanobind's own sources are not held to our warnings. A distribution's Python keeps one header
# under /usr/include, which conda's compiler does not search.
set_directory_properties(PROPERTIES COMPILE_OPTIONS "SHELL:-idirafter /usr/include")
file(GLOB sources CONFIGURE_DEPENDS src/*.cpp)
nanobind_add_module(_core STABLE_ABI NOSTRIP NB_SUPPRESS_WARNINGS ${sources})
target_link_libraries(_core PRIVATE nodegauge::nodegauge)
target_compile_options(_core PRIVATE -Wall -Wextra -Wno-missing-field-initializers
                       $<$<BOOL:${NODEGAUGE_WERROR}>:-Werror>)
set_target_properties(_core PROPERTIES INSTALL_RPATH "$ORIGIN/lib" INSTALL_RPATH_USE_LINK_PATH ON)
nodegauge_unity(_core)

set(component COMPONENT nodegauge_python EXCLUDE_FROM_ALL)
install(TARGETS _core LIBRARY DESTINATION . ${component})
install(CODE "
  execute_process(
    COMMAND \"${CMAKE_COMMAND}\" -E env \"STRIP=${CMAKE_STRIP}\" \"NM=${CMAKE_NM}\"
            \"PYTHON=${Python_EXECUTABLE}\"
            bash \"${PROJECT_SOURCE_DIR}/cmake/wheel.sh\" \"\${CMAKE_INSTALL_PREFIX}\"
            \"${CLI11_DIR}/CLI11Config.cmake\" \"${nlohmann_json_DIR}/nlohmann_jsonConfig.cmake\"
            \"${nanobind_DIR}/nanobind-config.cmake\"
    COMMAND_ERROR_IS_FATAL ANY)" ${component})
