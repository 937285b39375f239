#pragma once

#include <string>
#include <vector>

#include "watch/task.hpp"

// What a job that was watched should ask for the next time.

namespace nodegauge::watch {

struct JobAdvice {
  std::string scope;  ///< Which job it is.
  int gpus = 0;
  double busy = 0;
  double cpus_per_gpu = 0;  ///< What it used.
  /// What would keep its GPUs busy. Empty if CPUs are not what it lacks.
  std::optional<int> ask_for;
  std::string answer;
};

/// `tasks` are at least one, all of one job.
JobAdvice advise(const std::vector<Task>& tasks);

std::string advice_text(const std::vector<JobAdvice>& jobs);
Value to_value(const JobAdvice& job);

}  // namespace nodegauge::watch
