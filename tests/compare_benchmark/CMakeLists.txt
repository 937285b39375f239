# Programs that measure `nodegauge compare` and `history`. They are built with the tests and run by hand.
foreach(name history pairs rates speed)
  add_executable(compare-${name} ${name}.cpp)
  target_link_libraries(compare-${name} PRIVATE nodegauge_test_support)
endforeach()
add_dependencies(compare-history nodegauge-command)
add_dependencies(compare-speed nodegauge-command)
