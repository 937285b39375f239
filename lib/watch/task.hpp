#pragma once

#include <filesystem>
#include <optional>
#include <string>
#include <vector>

#include "results/result.hpp"
#include "watch/tally.hpp"

namespace nodegauge::watch {

/// All that one `watch` saw: a whole job, or one task of a parallel job.
struct Task {
  std::string node;
  std::string job;  ///< The scheduler's id, if any.
  std::string started;
  bool complete = true;
  std::optional<std::string> failure;  ///< "exited with status 1".
  std::vector<std::string> command;
  std::vector<WatchedGpu> gpus;  ///< One for each of `tally.gpus`.
  std::optional<std::string> gpu_trouble;
  Tally tally;
  bool checked = false;    ///< A pre-flight ran before the job.
  results::Result result;  ///< What the rules of `run` judge.
  Facts timeline;          ///< As `Timeline::to_facts` gives it.
  std::string file;        ///< Where it was loaded from.

  /// Whether the GPU at that place is surely the job's, used or not.
  bool owns(std::size_t gpu) const {
    return tally.gpus[gpu].held || (gpus[gpu].offered && !tally.gpus[gpu].taken);
  }
};

/// A result with the state of the task's own GPUs, and their clocks under its load. `seen` has the
/// node and its health, and may have the cases of a pre-flight.
results::Result result_of(const Task& task, results::Result seen);

}  // namespace nodegauge::watch
