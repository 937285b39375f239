#pragma once

#include <optional>
#include <vector>

#include "analysis/comparison.hpp"
#include "watch/task.hpp"

// What the rules of `run` say of the parts of a node that a task used.

namespace nodegauge::watch {

/// What a file system gives this node.
struct StorageRate {
  double bytes_per_second = 0;
  bool shared = false;
};

struct NodeEvidence {
  std::vector<Finding> findings;       ///< Worst first, and without those of other jobs' parts.
  std::optional<StorageRate> storage;  ///< Of the file system that the task read from.
  std::optional<std::pair<std::string, double>> writes;  ///< A path's label, and its best rate.
  bool measured = false;  ///< There are figures beyond the task's own clocks.
  bool state_read = false;
};

/// `results` is of result files of any nodes, or null.
NodeEvidence evidence_for(const Task& task, const analysis::Comparison* results);

}  // namespace nodegauge::watch
