add_library(nodegauge_guest STATIC harness/guest.cpp)
target_link_libraries(nodegauge_guest PUBLIC nodegauge_test_support)

nodegauge_tests(LABEL guest TIMEOUT 900 LINKS nodegauge_guest)
