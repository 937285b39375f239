add_executable(as-container harness/as_container.cpp)
add_executable(example-preflight "${PROJECT_SOURCE_DIR}/examples/preflight.cpp")
target_link_libraries(example-preflight PRIVATE nodegauge::nodegauge)

add_library(nodegauge_guest STATIC harness/guest.cpp harness/observed.cpp
                                   harness/soft_roce.cpp)
target_link_libraries(nodegauge_guest PUBLIC nodegauge_test_support)
add_dependencies(nodegauge_guest as-container example-preflight)

nodegauge_tests(LABEL guest TIMEOUT 900 LINKS nodegauge_guest)

add_executable(versus-perftest harness/versus_perftest.cpp)
target_link_libraries(versus-perftest PRIVATE nodegauge_guest)
target_compile_definitions(versus-perftest PRIVATE NODEGAUGE_SCRIPTS="${PROJECT_SOURCE_DIR}/scripts")
add_dependencies(versus-perftest nodegauge-command nodegauge-network)
