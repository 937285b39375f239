#pragma once

#include <cstddef>
#include <memory>
#include <span>
#include <string>
#include <vector>

#include <nodegauge/measurement.hpp>

#include "base/files.hpp"
#include "base/pci_address.hpp"
#include "gpu/kernel_args.hpp"

// A GPU as the measurements use it, with none of NVIDIA's types. Every call leaves the thread's
// current CUDA context as it found it, and throws `Error` when the driver refuses. Whatever a
// `Device` makes keeps its context alive.

namespace nodegauge::gpu {

/// What CUDA says of a GPU without making a context.
struct Identity {
  int ordinal = 0;
  PciAddress pci;
  std::string model;
  std::string uuid;  ///< Without "GPU-" or "MIG-" in front.
  int major = 0;
  int minor = 0;
  std::uint64_t memory_bytes = 0;
  int multiprocessors = 0;
  int max_sm_mhz = 0;
  bool exclusive_process = false;
  bool managed_on_demand = false;  ///< Managed memory migrates by page faults.
  /// The kernel manages the GPU's memory as a NUMA node, as with Grace and POWER9.
  bool memory_is_the_hosts = false;
  double memory_bus_rate = 0;  ///< Bytes per second at the highest clock, or 0 where unknown.
  int memory_bus_bits = 0;
  int max_memory_mhz = 0;
  bool mps = false;  ///< Its contexts go through the Multi-Process Service.
};

/// A function of the driver that this library calls.
struct EntryPoint {
  const char* name;
  bool found;
};
/// Those of CUDA and then, if it can be loaded, of NVML.
std::vector<EntryPoint> entry_points();

/// The CUDA Toolkit that this was built with, as "12.9", or empty.
std::string toolkit_version();

/// Starts the driver and lists the GPUs that this process may use. Throws `Error` "no_gpu_support",
/// "no_driver", "driver_too_old", "driver_failed" or "no_gpu".
std::vector<Identity> visible_gpus();

/// Whether this process has a context on that GPU already.
bool has_context(const Identity& gpu);

/// Whether `from` can read and write the memory of `to` directly.
bool can_reach(const Identity& from, const Identity& to);

/// The ordinal of the GPU whose context is current on the calling thread, if there is one.
std::optional<int> current_ordinal();

enum class MemoryKind { device, pinned, write_combined, managed };

/// An allocation or a registration, undone when destroyed.
class Memory {
 public:
  virtual ~Memory() = default;
  virtual Address address() const = 0;
  /// The same bytes as the host sees them. Empty for device memory.
  virtual std::span<std::byte> host() const = 0;
  /// Undoes it now and, unlike the destructor, throws if that cannot be done.
  virtual void release() = 0;
};

inline Address address_of(const void* host) { return reinterpret_cast<Address>(host); }

class Event {
 public:
  virtual ~Event() = default;
  virtual bool done() const = 0;
  /// The time on the GPU's clock from `start`, an event of the same device. Both are done.
  virtual Seconds since(const Event& start) const = 0;
};

struct Grid {
  unsigned blocks = 1;
  unsigned threads = 1;
};

class Device;

/// A queue of work. Only `finish` waits, but a copy of pageable memory may block too.
class Stream {
 public:
  /// Waits for queued work. Destroy a stream before the memory that it uses.
  virtual ~Stream() = default;

  virtual void copy(Address target, Address source, std::size_t bytes) = 0;
  /// Between two GPUs: directly with `PeerAccess`, and staged through the host without.
  virtual void copy_between(Address target, const Device& target_device, Address source,
                            const Device& source_device, std::size_t bytes) = 0;
  /// Moves managed memory to this stream's GPU, or to the host.
  virtual void prefetch(Address managed, std::size_t bytes, bool to_gpu) = 0;
  virtual void record(Event& event) = 0;

  template <class Args>
  void launch(const Args& args, Grid grid = {}) {
    launch(Args::kernel, &args, grid);
  }

  virtual bool idle() const = 0;
  /// Waits for all queued work, spinning at first and yielding the CPU later. After `stall_limit`
  /// it throws `Error` "gpu_hung", and from then on this process frees nothing of any GPU, since
  /// that would block for ever.
  virtual void finish() = 0;

  /// The CUstream, for NCCL.
  virtual void* handle() const = 0;

 protected:
  virtual void launch(const char* kernel, const void* args, Grid grid) = 0;
};

/// How long queued work may take before it counts as hung: 10 s, or NODEGAUGE_STALL_SECONDS.
Seconds stall_limit();
/// Whether that has happened in this process.
bool work_has_hung();
bool work_has_hung(const Identity& gpu);

/// While it lives, one GPU may use another's memory directly.
class PeerAccess {
 public:
  virtual ~PeerAccess() = default;
  /// The program that this library is linked into had enabled it, so it stays enabled.
  virtual bool inherited() const = 0;
  /// As `Memory::release`.
  virtual void release() = 0;
};

/// A GPU's primary context, with this project's kernels loaded.
class Device {
 public:
  virtual ~Device() = default;

  virtual const Identity& identity() const = 0;
  virtual std::uint64_t free_bytes() const = 0;
  virtual std::uint64_t l2_bytes() const = 0;
  /// It has no memory of its own, as on Jetson and GB10.
  virtual bool integrated() const = 0;
  /// Enough threads to fill the GPU, for a kernel that strides over its data. Every card holds 1024
  /// on a multiprocessor at once. More could need a second wave, which may be dealt out unevenly.
  Grid full_grid() const { return {static_cast<unsigned>(identity().multiprocessors) * 4, 256}; }

  /// Throws `Error` "allocation_refused".
  virtual std::unique_ptr<Memory> allocate(MemoryKind kind, std::size_t bytes) = 0;
  /// Pins memory that the caller owns and keeps for longer. Throws as `allocate` does.
  virtual std::unique_ptr<Memory> pin(std::span<std::byte> memory) = 0;
  /// A dma-buf for device memory of whole pages, by which an adapter can reach it. None where the
  /// driver or the card has no such thing.
  virtual FileDescriptor export_memory(const Memory& memory, std::size_t bytes) = 0;
  virtual std::unique_ptr<Stream> make_stream() = 0;
  virtual std::unique_ptr<Event> make_event() = 0;
  virtual std::unique_ptr<PeerAccess> reach(const Device& peer) = 0;
};

/// `context_seconds`, if given, gets the part of the time that went into making the context.
/// Throws `Error` "gpu_busy" if another process has the GPU in exclusive mode, and
/// "driver_too_old" if the driver cannot load the kernels.
std::shared_ptr<Device> open_device(const Identity& gpu, Seconds* context_seconds = nullptr);

}  // namespace nodegauge::gpu
