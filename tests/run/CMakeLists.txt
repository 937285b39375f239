nodegauge_tests(TIMEOUT 400)

add_executable(own-suite program/main.cpp)
target_link_libraries(own-suite PRIVATE nodegauge::nodegauge benchmark::benchmark)
add_dependencies(test-run own-suite)
