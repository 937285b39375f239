nodegauge_tests()

add_executable(gpu-job job/main.cpp)
target_link_libraries(gpu-job PRIVATE nodegauge_internal)
add_dependencies(test-watch gpu-job)
