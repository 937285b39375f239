cmake_minimum_required(VERSION 3.25)
project(nodegauge VERSION 0.1.0 LANGUAGES CXX
        DESCRIPTION "NUMA-aware microbenchmarks for GPU nodes")

option(NODEGAUGE_TESTS "Build the tests and examples" ${PROJECT_IS_TOP_LEVEL})
option(NODEGAUGE_WERROR "Treat compiler warnings as errors" OFF)
set(NODEGAUGE_CUDA AUTO CACHE STRING "GPU support: ON, OFF, or AUTO for ON given a complete toolkit")
set(NODEGAUGE_SANITIZE "" CACHE STRING "Sanitizers to build with, such as address,undefined")

if(PROJECT_IS_TOP_LEVEL AND NOT CMAKE_BUILD_TYPE AND NOT CMAKE_CONFIGURATION_TYPES)
  set(CMAKE_BUILD_TYPE Release CACHE STRING "Build type" FORCE)
endif()

include(cmake/Settings.cmake)
include(cmake/Dependencies.cmake)
include(cmake/Cuda.cmake)
include(cmake/Layers.cmake)

add_subdirectory(lib)
add_subdirectory(benchmarks)
add_subdirectory(tools)

if(NODEGAUGE_TESTS)
  enable_testing()
  add_subdirectory(tests)
endif()
