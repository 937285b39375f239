#pragma once

#include <optional>

#include <nodegauge/ids.hpp>
#include <nodegauge/measurement.hpp>
#include <nodegauge/session.hpp>

// The CPUs and their memory. None of these opens the NVIDIA driver. Each `duration` is the time
// spent on samples, above zero and at most an hour.

namespace nodegauge {

struct HostMemoryRequest {
  NumaId numa;                 ///< Where the memory is.
  std::optional<NumaId> from;  ///< Whose cores copy it, if not that node's own.
  Seconds duration{0.1};
};

/// Bytes read plus bytes written per second, as STREAM counts a copy, with a thread on each of the
/// job's cores there. Under a CPU quota only as many cores are used as it keeps busy.
Measurement measure_host_memory(Session& session, const HostMemoryRequest& request);

struct HostMemcpyRequest {
  NumaId numa;
  Seconds duration{0.05};
};

/// Bytes per second that `memcpy` copies on one core of a NUMA node, within its memory. This caps a
/// copy between pageable memory and a GPU.
Measurement measure_host_memcpy(Session& session, const HostMemcpyRequest& request);

struct HostCoresRequest {
  int workers = 1;  ///< One to a core, and only then to a core's further hardware threads.
  Seconds duration{0.1};
};

/// Rounds of fixed integer work per second, in total. Given more workers than a CPU quota keeps
/// busy, it takes at least half a second, so that the quota shows.
Measurement measure_host_cores(Session& session, const HostCoresRequest& request);

}  // namespace nodegauge
