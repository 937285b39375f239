#pragma once

#include <filesystem>
#include <map>
#include <memory>
#include <set>
#include <string>
#include <vector>

#include "base/process.hpp"

namespace nodegauge::fleet {

using Names = std::set<std::string>;

/// How long a job may be COMPLETING before it counts as over, and be waited for after a cancel.
constexpr Seconds clearing_up{15};

/// What the scheduler says of a node.
struct NodeState {
  enum class Kind { idle, busy, unavailable };
  Kind kind = Kind::idle;
  std::string words;  ///< Such as "drained".
  std::string partition;
  int gpus = 0;
};

enum class Phase {
  pending,
  running,
  succeeded,
  failed,
  lost,       ///< With its node.
  withdrawn,  ///< By a user or the scheduler, which is not the node's doing.
  preempted,
};

struct JobState {
  Phase phase = Phase::pending;
  std::string words;  ///< Why it is pending, or how it ended.
};

/// What is to run, and where.
struct Plan {
  std::string partition;
  Names nodes;                       ///< Empty for all of the partition or allocation.
  std::vector<std::string> program;  ///< What runs on each node.
  std::vector<std::string> extra;    ///< The user's arguments for sbatch or srun.
  int minutes = 0;                   ///< The time limit of each job.
  bool power_up = false;             ///< Nodes that are powered down count as idle.
  std::map<std::string, int>
      gpus;              ///< What the allocation holds on each node, where that is known.
  std::string job_name;  ///< The same on each call for a folder, and for no other job.
};

/// Runs one job on each node that it is told to, at most one at a time on a node.
class Launcher {
 public:
  virtual ~Launcher() = default;

  /// The plan's nodes as they are now. Throws `Error`.
  virtual std::map<std::string, NodeState> nodes() = 0;
  virtual Command command(const std::string& node, const NodeState& state,
                          const std::filesystem::path& log) const = 0;
  /// Throws `Error` if the job is refused: with the status `skipped` for a limit on submitted jobs,
  /// and `timed_out` if it may have been queued all the same.
  virtual void start(const std::string& node, const NodeState& state,
                     const std::filesystem::path& log) = 0;
  /// The latest job of each node, including any that an earlier call left running. One that ended
  /// long ago may be missing. Throws `Error`.
  virtual std::map<std::string, JobState> jobs() = 0;
  /// Withdraws that node's job unless it has started.
  virtual void withdraw(const std::string& node) = 0;
  /// Ends all of the plan's jobs, and gives them a moment to clear up. Throws `Error`.
  virtual void cancel_all() = 0;
};

/// A batch job for each node. Throws `UsageError` for arguments that would defeat the plan.
std::unique_ptr<Launcher> batch_launcher(const Plan& plan);

/// The arguments of sbatch or salloc that ask for all of such a node, unless the plan's own, which
/// follow them, say otherwise.
std::vector<std::string> whole_node_arguments(const Plan& plan, const NodeState& state);

/// A job step for each node of the allocation that this process is in.
std::unique_ptr<Launcher> step_launcher(const Plan& plan);

/// The srun command that runs `program` once on each of `nodes`, with all that the job has there.
Command step_command(const Plan& plan, const Names& nodes, const std::vector<std::string>& program);

}  // namespace nodegauge::fleet
