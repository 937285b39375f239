# Each public header compiles alone, with nothing but what a user of the library gets.
file(GLOB headers CONFIGURE_DEPENDS RELATIVE "${PROJECT_SOURCE_DIR}/include"
     "${PROJECT_SOURCE_DIR}/include/nodegauge/*.hpp")
add_library(nodegauge_headers_alone OBJECT)
target_link_libraries(nodegauge_headers_alone PRIVATE nodegauge::nodegauge)
foreach(header IN LISTS headers)
  file(CONFIGURE OUTPUT "${header}.cpp" CONTENT "#include <${header}>\n#include <${header}>\n")
  target_sources(nodegauge_headers_alone PRIVATE "${CMAKE_CURRENT_BINARY_DIR}/${header}.cpp")
endforeach()

# What was written against a release still compiles and links. It is not run.
foreach(release 0.1 0.2)
  add_executable(api-${release} ../fixtures/api-${release}/program.cpp)
  target_link_libraries(api-${release} PRIVATE nodegauge::nodegauge)
endforeach()

# Runs NAME.sh in the build folder. Status 77 is a skip.
function(nodegauge_script_test name label)
  add_test(NAME Package.${name} COMMAND bash "${CMAKE_CURRENT_SOURCE_DIR}/${name}.sh" ${ARGN}
           WORKING_DIRECTORY "${PROJECT_BINARY_DIR}")
  set_tests_properties(Package.${name} PROPERTIES LABELS ${label} SKIP_RETURN_CODE 77 TIMEOUT 1500)
endfunction()

nodegauge_script_test(public_includes core)
nodegauge_script_test(build_script core)
nodegauge_script_test(working_folder core)
nodegauge_script_test(names core "${CMAKE_CXX_COMPILER}")
nodegauge_script_test(exports core "${CMAKE_NM}" $<TARGET_FILE:nodegauge>)

set(ending "${PROJECT_VERSION}-linux-${CMAKE_SYSTEM_PROCESSOR}.tar.gz")
nodegauge_script_test(tarball package "nodegauge-${ending}" "${CMAKE_CXX_COMPILER}")
nodegauge_script_test(gpu_tests_tarball package "gpu-tests-${ending}")
nodegauge_script_test(compare_py package)
nodegauge_script_test(wheel python)
nodegauge_script_test(pip_install python)

# These build other projects, with this build's compiler and libraries: ./build.sh exec ctest ...
nodegauge_script_test(installed consumer)
nodegauge_script_test(embedded consumer)
