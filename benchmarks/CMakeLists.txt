# SUITE.cpp becomes the program nodegauge-SUITE.
file(GLOB mains CONFIGURE_DEPENDS *.cpp)
foreach(main IN LISTS mains)
  cmake_path(GET main STEM suite)
  add_executable(nodegauge-${suite} "${main}")
  target_link_libraries(nodegauge-${suite} PRIVATE nodegauge::nodegauge)
  set_property(GLOBAL APPEND PROPERTY NODEGAUGE_PROGRAMS nodegauge-${suite})
endforeach()
