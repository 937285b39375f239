#pragma once

#include <filesystem>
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
  int new_workers;
  int reopened;
  bool only_once = false;
  // Of a user's own benchmark: where it is, and the name that Google Benchmark gives it.
  std::filesystem::path program;
  std::string benchmark;
};

/// Whether one child can take both. The GPU suites share one, since each start of the driver and
/// each context costs time. A suite that reads files never does: stuck on a mount, it could not be
/// killed, and would keep every GPU.
bool share_a_child(const Task& first, const Task& second);

/// What starting the driver and making contexts adds to a run.
struct StartUp {
  int driver_starts = 0;
  int contexts = 0;
  Seconds time{0};

  StartUp& operator+=(const StartUp& more);
};

/// The start-up that a task needs, on a node where reading the GPUs' facts took `driver_start`.
/// `new_child` says that no task before it in its process has paid for the rest.
StartUp start_up_of(const Task& task, bool new_child, std::size_t gpus, Seconds driver_start);

/// Every measurement of `suites` on that node.
std::vector<Task> plan_tasks(const std::vector<const suites::Suite*>& suites, const Node& node,
                             const suites::Options& options);

Seconds total_estimate(const std::vector<Task>& tasks);

/// Counts hangs, so that a dead mount or GPU costs one or two deadlines and not one for each case.
class HangTracker {
 public:
  void add(const Task& task, const std::string& reason);
  /// Why a task is not worth trying, or empty.
  std::string against(const Task& task) const;

  /// A task ended its process, by a crash or an error that spoils it.
  void add_fatal(const Task& task, const std::string& reason);
  /// Why a GPU's case should stay out of a measurement that it shares with other GPUs, or empty.
  std::string against_sharing(const std::string& id) const;

 private:
  std::map<std::string, std::vector<std::string>> reasons_;
  std::map<std::string, std::vector<std::string>> fatal_;
};

}  // namespace nodegauge::run
