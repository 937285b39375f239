#pragma once

#include <map>
#include <set>
#include <string>
#include <unordered_map>

#include "node/cgroup.hpp"
#include "watch/processes.hpp"

namespace nodegauge::watch {

/// Which processes make up the job: one and its descendants, or those of a scheduler's job.
struct Target {
  pid_t process = 0;
  std::string job;
  /// `process` is our own wrapper around the job. It collects the totals of processes that end,
  /// and is not itself part of the job.
  bool wrapper = false;
};

/// Follows a job's processes. A worker that lives and ends between two samples still counts,
/// because the kernel adds its totals to the parent that waits for it.
class ProcessTree {
 public:
  /// What the processes have used so far is left out of all samples.
  explicit ProcessTree(Target target);

  HostSample sample();

  /// Whether any of the job's processes ran at the last sample.
  bool alive() const;
  bool contains(pid_t process) const { return members_.contains(process); }

 private:
  struct Member {
    ProcessStat stat;
    Counters totals;
    CpuTimes main_thread;
    int looks = 0;
    bool readable = false;
    ProcessSample latest;
  };

  void drop_ended();
  void admit_new();
  void count(HostSample& sample);
  void look_at_threads(HostSample& sample);
  void look_at_limits(HostSample& sample);
  bool is_wrapper(pid_t process) const { return target_.wrapper && process == target_.process; }

  Target target_;
  std::set<pid_t> shunned_;
  std::map<pid_t, Member> members_;
  /// How often each other process has been looked at.
  std::unordered_map<pid_t, int> outsiders_;
  Counters owed_;
  std::size_t turn_ = 0;
  std::optional<node::CpuPeriods> periods_;
  std::optional<double> quota_;
};

}  // namespace nodegauge::watch
