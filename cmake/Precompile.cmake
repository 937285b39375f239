# NODEGAUGE_PRECOMPILE. Without optimisation, most of a build's time goes on reading the same headers
# and making the same templates again. So this precompiles the headers, and compiles each folder as
# one file. It is off by default because it hides missing includes, and defeats ccache and clang-tidy.

set(headers <algorithm> <array> <atomic> <chrono> <cmath> <filesystem> <functional> <map> <memory>
            <optional> <set> <span> <string> <thread> <variant> <vector> <fmt/format.h>)
set(empty "${PROJECT_BINARY_DIR}/precompiled.cpp")
file(CONFIGURE OUTPUT "${empty}" CONTENT "")

add_library(nodegauge_precompiled OBJECT "${empty}")
target_link_libraries(nodegauge_precompiled PRIVATE fmt::fmt)
target_precompile_headers(nodegauge_precompiled PRIVATE ${headers})
get_property(layers GLOBAL PROPERTY NODEGAUGE_LAYERS)
foreach(layer IN LISTS layers)
  target_precompile_headers(${layer} REUSE_FROM nodegauge_precompiled)
endforeach()
# The files of these two use the same private names, each for its own suite or format.
list(REMOVE_ITEM layers nodegauge_suites nodegauge_report)
set_target_properties(${layers} PROPERTIES UNITY_BUILD ON UNITY_BUILD_BATCH_SIZE 0)

if(NOT NODEGAUGE_TESTS)
  return()
endif()

# A program, because a header that was compiled for a library does not fit one.
find_package(GTest REQUIRED)
add_executable(nodegauge_precompiled_tests EXCLUDE_FROM_ALL "${empty}")
set_target_properties(nodegauge_precompiled_tests PROPERTIES
                      RUNTIME_OUTPUT_DIRECTORY "${PROJECT_BINARY_DIR}/libexec")
target_compile_options(nodegauge_precompiled_tests PRIVATE -O0)
target_link_libraries(nodegauge_precompiled_tests PRIVATE fmt::fmt GTest::gtest_main)
target_precompile_headers(nodegauge_precompiled_tests PRIVATE ${headers} <gtest/gtest.h>)
get_directory_property(folders DIRECTORY tests SUBDIRECTORIES)
foreach(folder IN LISTS folders)
  cmake_path(GET folder FILENAME name)
  if(TARGET test-${name})
    target_precompile_headers(test-${name} REUSE_FROM nodegauge_precompiled_tests)
    set_target_properties(test-${name} PROPERTIES UNITY_BUILD ON UNITY_BUILD_BATCH_SIZE 0)
  endif()
endforeach()
