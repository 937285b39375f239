# Everything that nodegauge builds with, installable without root. `./build.sh` creates it.
name: nodegauge
channels:
  - conda-forge
  - nodefaults
dependencies:
  # CUDA 12.9 still compiles for Pascal and V100. The sysroot is RHEL 8's glibc.
  - cuda-version=12.9
  - cuda-nvcc
  - cuda-cudart-dev
  - cuda-nvml-dev
  - nccl
  - gxx_linux-64=14
  - sysroot_linux-64=2.28
  - cmake>=3.25
  - ninja
  - pkg-config
  - patchelf
  - benchmark
  - cli11
  - fmt
  - gtest
  - gmock
  - libhwloc
  - liburing
  - libxml2-devel  # hwloc's pkg-config file asks for it
  - nlohmann_json
  - rdma-core  # for its header; libibverbs is loaded at run time
  - simdjson
