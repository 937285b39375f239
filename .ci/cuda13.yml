# CUDA 13 without a host compiler, for the build with GCC 11 and Debian's libraries.
name: nodegauge-cuda13
channels:
  - conda-forge
  - nodefaults
dependencies:
  - cuda-version=13
  - cuda-nvcc-impl
  - cuda-cudart-dev
  - cuda-nvml-dev
  - nccl
