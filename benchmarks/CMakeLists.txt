# SUITE.cpp becomes the program nodegauge-SUITE.
file(GLOB mains CONFIGURE_DEPENDS *.cpp)
foreach(main IN LISTS mains)
  cmake_path(GET main STEM suite)
  add_executable(nodegauge-${suite} "${main}")
  target_link_libraries(nodegauge-${suite} PRIVATE nodegauge::nodegauge)
  set_property(GLOBAL APPEND PROPERTY NODEGAUGE_PROGRAMS nodegauge-${suite})
endforeach()

# The peer is tuned for the machine that builds it, so it is never installed.
if(NODEGAUGE_TESTS AND NOT CMAKE_CROSSCOMPILING)
  add_executable(versus-stream peers/stream.cpp)
  target_compile_options(versus-stream PRIVATE -O3 -march=native)
  target_link_libraries(versus-stream PRIVATE nodegauge_internal)
  set_target_properties(versus-stream PROPERTIES
                        RUNTIME_OUTPUT_DIRECTORY "${PROJECT_BINARY_DIR}/libexec")
endif()
