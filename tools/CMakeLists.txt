file(GLOB sources CONFIGURE_DEPENDS nodegauge/*.cpp)
add_executable(nodegauge-command ${sources})
set_target_properties(nodegauge-command PROPERTIES OUTPUT_NAME nodegauge)
target_link_libraries(nodegauge-command PRIVATE nodegauge_internal)
set_property(GLOBAL APPEND PROPERTY NODEGAUGE_PROGRAMS nodegauge-command)

add_executable(nodegauge-worker worker/main.cpp)
target_link_libraries(nodegauge-worker PRIVATE nodegauge_internal)
set_property(GLOBAL APPEND PROPERTY NODEGAUGE_PROGRAMS nodegauge-worker)
