#pragma once

#include <map>
#include <string>
#include <vector>

#include "results/result.hpp"
#include "suites/suite.hpp"

namespace nodegauge::run {

/// One measurement of a run.
struct Task {
  const suites::Suite* suite;
  std::vector<std::string> ids;
  Seconds estimate;
  suites::Rank rank;
  bool before_driver;
};

/// Every measurement of `suites` on that node. With `by_rank`, the most telling come first.
std::vector<Task> plan_tasks(const std::vector<const suites::Suite*>& suites, const Node& node,
                             const suites::Options& options, bool by_rank);

Seconds total_estimate(const std::vector<Task>& tasks);

/// Counts hangs, so that a dead mount or GPU costs one or two deadlines and not one for each case.
class Strikes {
 public:
  void add(const Task& task, const std::string& reason);
  /// Why a task is not worth trying, or empty.
  std::string against(const Task& task) const;

 private:
  std::map<std::string, std::vector<std::string>> reasons_;
};

}  // namespace nodegauge::run
