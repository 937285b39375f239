#pragma once

#include <optional>

#include <nodegauge/ids.hpp>
#include <nodegauge/storage.hpp>

namespace nodegauge {

struct FeedRequest {
  FileSource files;
  std::optional<GpuIndex> gpu;  ///< Without one, only the reads and the CPU work run.
  int cores = 1;                ///< The job's cores nearest to the GPU are taken first.
  /// The CPU time that each byte costs, such as for decoding. Unless given it is 1 ns, and the
  /// result is labelled synthetic.
  std::optional<double> cpu_ns_per_byte;
  /// The rate at which the GPU's work would use data if it never had to wait.
  double gpu_bytes_per_second = 3.2e9;
  Seconds duration{1};
};

/// The rate of an input pipeline: read, work on the CPU, copy to the GPU and compute there, all
/// overlapped. The evidence has that of `measure_storage`, `gpu_busy` and `limited_by`.
Measurement measure_feed(Session& session, const FeedRequest& request);

}  // namespace nodegauge
