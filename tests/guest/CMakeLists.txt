add_executable(without-numa-calls harness/without_numa_calls.cpp)

add_library(nodegauge_guest STATIC harness/guest.cpp harness/observed.cpp)
target_link_libraries(nodegauge_guest PUBLIC nodegauge_test_support)
add_dependencies(nodegauge_guest without-numa-calls)

nodegauge_tests(LABEL guest TIMEOUT 900 LINKS nodegauge_guest)
