# The targets `tarball` and `gpu-tests-tarball`, which leave relocatable archives in the build folder.

function(nodegauge_tarball target name)
  list(TRANSFORM ARGN REPLACE ".+" "$<TARGET_FILE:\\0>" OUTPUT_VARIABLE extra_programs)
  # Their code is compiled into ours, so no library file leads to their licences.
  set(compiled_in "${CLI11_DIR}/CLI11Config.cmake" "${nlohmann_json_DIR}/nlohmann_jsonConfig.cmake")
  add_custom_target(
    ${target}
    COMMAND "${CMAKE_COMMAND}" -E env "CMAKE=${CMAKE_COMMAND}" "STRIP=${CMAKE_STRIP}"
            "OBJDUMP=${CMAKE_OBJDUMP}" "LIBDIR=${CMAKE_INSTALL_LIBDIR}"
            bash "${PROJECT_SOURCE_DIR}/cmake/tarball.sh"
            "${name}-${PROJECT_VERSION}-linux-${CMAKE_SYSTEM_PROCESSOR}" ${compiled_in}
            -- ${extra_programs}
    WORKING_DIRECTORY "${PROJECT_BINARY_DIR}"
    USES_TERMINAL VERBATIM)
  add_dependencies(${target} nodegauge-programs ${ARGN})
endfunction()

nodegauge_tarball(tarball nodegauge)
if(TARGET test-gpu)
  nodegauge_tarball(gpu-tests-tarball gpu-tests test-gpu)
endif()
