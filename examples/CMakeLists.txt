# Programs that link an installed nodegauge:
#
#   cmake -S examples -B /tmp/examples -Dnodegauge_ROOT=PREFIX
#   cmake --build /tmp/examples && ctest --test-dir /tmp/examples
cmake_minimum_required(VERSION 3.25)
project(nodegauge_examples LANGUAGES CXX)
enable_testing()

find_package(nodegauge REQUIRED)

function(example name)
  add_executable(${name} ${name}.cpp)
  target_link_libraries(${name} PRIVATE nodegauge::nodegauge ${ARGN})
endfunction()

example(measure)
add_test(NAME measure COMMAND measure "${PROJECT_BINARY_DIR}")
set_tests_properties(measure PROPERTIES PASS_REGULAR_EXPRESSION "reads: [0-9.]+ GB/s")

example(preflight)
add_test(NAME preflight COMMAND preflight "${PROJECT_SOURCE_DIR}")
set_tests_properties(preflight PROPERTIES PASS_REGULAR_EXPRESSION "pre-flight: [0-9]+ cases")

example(run_profile)
add_test(NAME run_profile COMMAND run_profile)
set_tests_properties(run_profile PROPERTIES PASS_REGULAR_EXPRESSION "[1-9][0-9]* cases measured")

find_package(CUDAToolkit)
if(CUDAToolkit_FOUND)
  example(near_gpu CUDA::cudart_static)
  add_test(NAME near_gpu COMMAND near_gpu)
  set_tests_properties(near_gpu PROPERTIES SKIP_REGULAR_EXPRESSION "no usable GPU")
endif()

find_package(benchmark)
if(benchmark_FOUND)
  example(own_benchmark benchmark::benchmark)
  # Two runs under different names stand for two nodes.
  foreach(node a b)
    add_test(NAME own_benchmark_${node}
             COMMAND own_benchmark --profile quick --benchmark_out=${node}.json)
    set_tests_properties(own_benchmark_${node} PROPERTIES ENVIRONMENT SLURMD_NODENAME=${node}
                                                          FIXTURES_SETUP results)
  endforeach()
  find_program(NODEGAUGE nodegauge HINTS "${nodegauge_DIR}/../../../bin" REQUIRED)
  add_test(NAME supervised COMMAND "${NODEGAUGE}" run --profile quick --suite host --out own.json
                                   --program $<TARGET_FILE:own_benchmark>)
  set_tests_properties(supervised PROPERTIES PASS_REGULAR_EXPRESSION "shuffle_index")
  add_test(NAME compare COMMAND "${NODEGAUGE}" compare --all a.json b.json)
  set_tests_properties(compare PROPERTIES FIXTURES_REQUIRED results
                                          PASS_REGULAR_EXPRESSION "shuffle_index")
endif()
