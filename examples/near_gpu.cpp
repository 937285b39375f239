// A worker for each GPU, with its thread and its buffer next to that GPU, in CUDA runtime code.

#include <cuda_runtime_api.h>

#include <algorithm>
#include <cstdio>
#include <future>
#include <stdexcept>
#include <vector>

#include <nodegauge/binding.hpp>

namespace {

void check(cudaError_t status) {
  if (status != cudaSuccess) throw std::runtime_error(cudaGetErrorString(status));
}

void work(int device) {
  nodegauge::Session session;  // One for each thread.
  const nodegauge::GpuIndex gpu = nodegauge::gpu_of_cuda_device(session, device);
  const nodegauge::NearGpu near(session, gpu);
  const nodegauge::HostBuffer buffer(session, gpu, 64 << 20);
  const auto batch = buffer.bytes();

  void* on_gpu = nullptr;
  check(cudaSetDevice(device));
  check(cudaMalloc(&on_gpu, batch.size()));
  check(cudaHostRegister(batch.data(), batch.size(), cudaHostRegisterDefault));
  std::ranges::fill(batch, std::byte{1});
  check(cudaMemcpy(on_gpu, batch.data(), batch.size(), cudaMemcpyHostToDevice));
  check(cudaHostUnregister(batch.data()));
  check(cudaFree(on_gpu));

  std::printf("device %d is gpu:%d, fed by %zu CPUs from NUMA node %d\n", device, gpu.value,
              near.cpus().size(), buffer.numa() ? buffer.numa()->value : -1);
}

}  // namespace

int main() {
  int devices = 0;
  if (const cudaError_t status = cudaGetDeviceCount(&devices); status != cudaSuccess) {
    std::printf("no usable GPU: %s\n", cudaGetErrorString(status));
    return 1;
  }
  std::vector<std::future<void>> workers;
  workers.reserve(devices);
  for (int device = 0; device < devices; ++device) {
    workers.push_back(std::async(std::launch::async, work, device));
  }
  for (auto& worker : workers) worker.get();
}
