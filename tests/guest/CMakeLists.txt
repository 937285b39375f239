add_executable(as-container harness/as_container.cpp)
add_executable(example-preflight "${PROJECT_SOURCE_DIR}/examples/preflight.cpp")
target_link_libraries(example-preflight PRIVATE nodegauge::nodegauge)

add_library(nodegauge_guest STATIC harness/guest.cpp harness/observed.cpp)
target_link_libraries(nodegauge_guest PUBLIC nodegauge_test_support)
add_dependencies(nodegauge_guest as-container example-preflight)

nodegauge_tests(LABEL guest TIMEOUT 900 LINKS nodegauge_guest)
