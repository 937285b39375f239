#pragma once

#include <cstddef>
#include <memory>
#include <optional>
#include <span>

#include <nodegauge/error.hpp>
#include <nodegauge/session.hpp>

// Puts a program's own threads and buffers next to its GPU. These throw `Error` when the job has no
// such GPU.

namespace nodegauge {

/// The GPU that CUDA calls device `ordinal` in this process.
GpuIndex gpu_of_cuda_device(Session& session, int ordinal);

/// While it lives, the calling thread runs on the job's cores that are nearest to a GPU, and takes
/// new memory from the GPU's NUMA node. Destroy it on the same thread, before the session.
class NearGpu {
 public:
  NearGpu(Session& session, GpuIndex gpu);
  NearGpu(const NearGpu&) = delete;
  NearGpu& operator=(const NearGpu&) = delete;
  ~NearGpu();

  /// Empty if the thread could not be bound.
  const CpuSet& cpus() const;

 private:
  struct Scopes;
  std::unique_ptr<Scopes> scopes_;
};

/// Page-aligned host memory on a GPU's NUMA node, ready for cudaHostRegister. If the job may not
/// use that node, it is ordinary memory.
class HostBuffer {
 public:
  HostBuffer(Session& session, GpuIndex gpu, std::size_t bytes);

  std::span<std::byte> bytes() const { return bytes_; }
  /// The node on which the kernel says that the pages are, if it says.
  std::optional<NumaId> numa() const { return numa_; }

 private:
  std::shared_ptr<void> owner_;
  std::span<std::byte> bytes_;
  std::optional<NumaId> numa_;
};

}  // namespace nodegauge
