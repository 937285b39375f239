#pragma once

#include <string>
#include <vector>

#include <nodegauge/verdict.hpp>

#include "watch/lag.hpp"

namespace nodegauge::watch {

/// One thing to say of a GPU or of the job.
struct Remark {
  std::optional<GpuIndex> gpu;
  std::string verdict;  ///< For programs, such as "starved_by_cpu". docs/watch.md lists them.
  std::string evidence;
  std::string action;
};

/// What held each of a task's GPUs back or, where it used none, what held it back. `workers` and
/// `lag` are of the whole job, and `findings` of this task's result.
std::vector<Remark> judge(const Task& task, const std::vector<Worker>& workers,
                          const std::optional<Lag>& lag, const std::vector<Finding>& findings);

/// Whether the driver has stopped answering for a GPU.
bool was_lost(const GpuTally& gpu);

/// "rank 1", "ranks 0,2" or "process 4242".
std::string names_of(const std::vector<const Worker*>& workers);

/// "42 s", "17 min" or "3.5 h".
std::string format_span(double seconds);

}  // namespace nodegauge::watch
