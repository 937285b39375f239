# Finds nvcc and NVIDIA's headers. Nothing of the toolkit is linked: the driver is loaded at run time.
# Sets NODEGAUGE_HAVE_CUDA and, with it, the target nodegauge_cuda_headers.

set(NODEGAUGE_HAVE_CUDA OFF)
if(NOT NODEGAUGE_CUDA)
  message(STATUS "nodegauge: building WITHOUT GPU support, as asked")
  return()
endif()

find_package(CUDAToolkit 12 QUIET)
find_path(NODEGAUGE_NVML_INCLUDE_DIR nvml.h HINTS ${CUDAToolkit_INCLUDE_DIRS})
find_path(NODEGAUGE_NCCL_INCLUDE_DIR nccl.h HINTS ${CUDAToolkit_INCLUDE_DIRS} ENV NCCL_HOME
          PATH_SUFFIXES include)

if(NOT CUDAToolkit_FOUND OR NOT CUDAToolkit_NVCC_EXECUTABLE OR NOT NODEGAUGE_NVML_INCLUDE_DIR)
  set(missing "no complete CUDA Toolkit 12 or later (nvcc, cuda.h and nvml.h) was found")
  if(NOT NODEGAUGE_CUDA STREQUAL "AUTO")
    message(FATAL_ERROR "nodegauge: ${missing}")
  endif()
  message(STATUS "nodegauge: building WITHOUT GPU support: ${missing}")
  return()
endif()

set(NODEGAUGE_HAVE_CUDA ON)
add_library(nodegauge_cuda_headers INTERFACE)
target_include_directories(nodegauge_cuda_headers SYSTEM INTERFACE
                           ${CUDAToolkit_INCLUDE_DIRS} ${NODEGAUGE_NVML_INCLUDE_DIR})
if(NODEGAUGE_NCCL_INCLUDE_DIR)
  target_include_directories(nodegauge_cuda_headers SYSTEM INTERFACE ${NODEGAUGE_NCCL_INCLUDE_DIR})
else()
  message(STATUS "nodegauge: nccl.h was not found, so all-reduce cases will be skipped")
endif()

# Compiles `source` to a fatbin: machine code for each architecture that this nvcc knows, and
# PTX for those that come after it.
function(nodegauge_fatbin output source)
  add_custom_command(
    OUTPUT "${output}"
    COMMAND "${CUDAToolkit_NVCC_EXECUTABLE}" -fatbin -std=c++17 -arch=all
            -Wno-deprecated-gpu-targets -ccbin "${CMAKE_CXX_COMPILER}"
            "$<$<BOOL:${NODEGAUGE_WERROR}>:--Werror=all-warnings>"
            -I "${PROJECT_SOURCE_DIR}/lib" -o "${output}" "${source}"
    DEPENDS "${source}" ${ARGN}
    COMMENT "Compiling the GPU kernels"
    COMMAND_EXPAND_LISTS VERBATIM)
endfunction()
