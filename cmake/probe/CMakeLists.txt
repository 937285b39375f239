# Configures only where nodegauge can be built: build.sh asks it what a machine already has.
cmake_minimum_required(VERSION 3.25)
project(nodegauge_probe LANGUAGES CXX)

set(CMAKE_CXX_STANDARD 20)
set(CMAKE_CXX_STANDARD_REQUIRED ON)
include(../Dependencies.cmake)
include(../Cuda.cmake)
if(NODEGAUGE_TESTS)
  find_package(GTest 1.11 REQUIRED)
  if(NOT TARGET GTest::gmock)
    message(FATAL_ERROR "GoogleMock was not found")
  endif()
endif()

# Libraries that were built for a newer compiler than the loaded one are found, and do not link.
try_compile(links SOURCES "${CMAKE_CURRENT_SOURCE_DIR}/probe.cpp" NO_CACHE
            LINK_LIBRARIES benchmark::benchmark fmt::fmt simdjson::simdjson)
if(NOT links)
  message(FATAL_ERROR "${CMAKE_CXX_COMPILER} cannot build C++20 with the libraries that were found")
endif()
