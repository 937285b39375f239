# A project that builds nodegauge as part of itself: from FOLDER, or else from URL at COMMIT.
cmake_minimum_required(VERSION 3.25)
project(consumer LANGUAGES CXX)
enable_testing()

if(FOLDER)
  add_subdirectory("${FOLDER}" _deps/nodegauge-build)
else()
  include(FetchContent)
  FetchContent_Declare(nodegauge GIT_REPOSITORY "${URL}" GIT_TAG "${COMMIT}")
  FetchContent_MakeAvailable(nodegauge)
endif()

add_executable(consumer consumer.cpp)
target_link_libraries(consumer PRIVATE nodegauge::nodegauge)
