#pragma once

#include <cstdint>
#include <variant>
#include <vector>

#include <nodegauge/measurement.hpp>
#include <nodegauge/session.hpp>

namespace nodegauge {

enum class Direction {
  h2d,            ///< From the host to the GPU.
  d2h,            ///< From the GPU to the host.
  duplex,         ///< Both at once, counting the bytes of both.
  peer,           ///< To another GPU, directly.
  peer_via_host,  ///< To another GPU, staged through the host by the driver.
  device,         ///< Within the GPU's own memory.
};

enum class HostMemoryType {
  pageable,           ///< As from malloc.
  pinned,             ///< From cuMemHostAlloc.
  registered,         ///< Small pages, pinned by cuMemHostRegister.
  registered_huge,    ///< The same on transparent huge pages.
  write_combined,     ///< Pinned, and uncached on the host.
  managed,            ///< Unified memory, moved by prefetches.
  managed_on_demand,  ///< Unified memory, moved by page faults.
};

enum class CopyEngine { copy_engine, kernel };

/// The NUMA node nearest to the GPU, or the farthest that has memory.
enum class Locality { local, remote };

struct CopyRequest {
  GpuIndex gpu;
  Direction direction = Direction::h2d;
  HostMemoryType memory = HostMemoryType::pinned;
  std::variant<Locality, NumaId> numa = Locality::local;  ///< Of the host memory and the thread.
  /// A multiple of 8, up to 16 GiB. If that does not fit, less is copied, `params` says how much,
  /// and the samples are scaled to the size asked for.
  std::uint64_t bytes = 64 << 20;
  CopyEngine engine = CopyEngine::copy_engine;
  GpuIndex peer;                          ///< The target of the two peer directions.
  std::vector<GpuIndex> busy_neighbours;  ///< GPUs to keep awake meanwhile.
};

/// Copies, and checks the copied bytes. Up to 64 KiB, a sample is one copy's round trip as the host
/// sees it. Above that, it is the cost of one copy in a queue of them.
Measurement measure_copy(Session& session, const CopyRequest& request);

/// Fits `time = latency + bytes / rate` to round trips from 8 bytes up to `request.bytes`. The
/// figure is the rate, and the evidence holds `latency_seconds`.
Measurement measure_copy_fit(Session& session, const CopyRequest& request);

enum class PinningStep { allocate, register_memory, free };

/// The time for each GiB of one step of pinning host memory.
Measurement measure_pinning(Session& session, GpuIndex gpu, PinningStep step);

}  // namespace nodegauge
