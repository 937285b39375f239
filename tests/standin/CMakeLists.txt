# Stand-ins for NVIDIA's libraries, which tests select with LD_LIBRARY_PATH. Never installed.
add_custom_target(standin)

add_library(kernels_on_cpu STATIC kernels_on_cpu.cpp)
target_include_directories(kernels_on_cpu PRIVATE .. "${PROJECT_SOURCE_DIR}/lib")
target_compile_options(kernels_on_cpu PRIVATE -O2 -ftree-vectorize -fno-strict-aliasing -Wno-unknown-pragmas
                       $<$<CXX_COMPILER_ID:GNU>:-Wno-maybe-uninitialized>)

if(NOT NODEGAUGE_HAVE_CUDA)
  return()
endif()

# They move real bytes.
add_compile_options(-O1)
set(CMAKE_VISIBILITY_INLINES_HIDDEN OFF)

add_library(standin_world OBJECT world.cpp)
target_include_directories(standin_world PUBLIC .. "${PROJECT_SOURCE_DIR}/lib")
target_link_libraries(standin_world PUBLIC nodegauge_cuda_headers Threads::Threads)

# Each has a folder of its own, so that a test can leave one out.
function(standin_library name version)
  add_library(standin_${name} SHARED ${ARGN})
  set_target_properties(standin_${name} PROPERTIES OUTPUT_NAME ${name} SOVERSION ${version}
                        LIBRARY_OUTPUT_DIRECTORY "${PROJECT_BINARY_DIR}/standin/${name}")
  add_dependencies(standin standin_${name})
endfunction()

standin_library(cuda 1 cuda_context.cpp cuda_memory.cpp cuda_stream.cpp cuda_kernels.cpp)
target_link_libraries(standin_cuda PUBLIC standin_world PRIVATE kernels_on_cpu)
standin_library(nvidia-ml 1 nvml.cpp)
target_link_libraries(standin_nvidia-ml PRIVATE standin_world)
standin_library(cublas 12 cublas.cpp)
target_link_libraries(standin_cublas PRIVATE standin_cuda)
# Beside the driver, so that it is on the path wherever that is.
set_target_properties(standin_cublas PROPERTIES
                      LIBRARY_OUTPUT_DIRECTORY "${PROJECT_BINARY_DIR}/standin/cuda")
if(NODEGAUGE_NCCL_INCLUDE_DIR)
  standin_library(nccl 2 nccl.cpp)
  target_link_libraries(standin_nccl PRIVATE standin_cuda)
endif()

if(NODEGAUGE_VERBS_INCLUDE_DIR)
  standin_library(ibverbs 1 verbs.cpp)
  target_include_directories(standin_ibverbs SYSTEM PRIVATE ${NODEGAUGE_VERBS_INCLUDE_DIR})
  target_link_libraries(standin_ibverbs PRIVATE standin_world)
  target_link_options(standin_ibverbs PRIVATE
                      LINKER:--version-script=${CMAKE_CURRENT_SOURCE_DIR}/verbs.map)
endif()

add_executable(standin-run run.cpp)
target_link_libraries(standin-run PRIVATE nodegauge_test_support)
add_dependencies(standin standin-run)
