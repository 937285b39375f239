#pragma once

#include <string>
#include <vector>

#include "watch/tally.hpp"

namespace nodegauge::watch {

/// One thing to say of a GPU or of the job.
struct Remark {
  std::optional<GpuIndex> gpu;
  std::string verdict;  ///< For programs, such as "starved_by_cpu". docs/clusters.md lists them.
  std::string evidence;
  std::string action;
};

/// What held each GPU back or, where the job used none, what held the job back.
std::vector<Remark> judge(const Tally& tally, const std::vector<WatchedGpu>& gpus);

/// The job's use of CPUs, storage and the network, in a line or two.
std::vector<std::string> usage_lines(const Tally& tally);

/// A line for each verdict. GPUs with the same one share a line, with the figures of the first.
std::vector<std::string> remark_lines(const std::vector<Remark>& remarks);

/// "42 s", "17 min" or "3.5 h".
std::string format_span(double seconds);

}  // namespace nodegauge::watch
