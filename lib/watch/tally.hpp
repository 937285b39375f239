#pragma once

#include <optional>
#include <vector>

#include "watch/sample.hpp"

// Running sums over every sample. Verdicts come from these and not from the timeline, which gets
// coarser as a job goes on.

namespace nodegauge::watch {

/// A weighted mean of the values that were known.
class Mean {
 public:
  void add(std::optional<double> value, double weight) {
    if (!value) return;
    sum_ += *value * weight;
    weight_ += weight;
  }
  void add(const Mean& other) {
    sum_ += other.sum_;
    weight_ += other.weight_;
  }
  std::optional<double> value() const {
    return weight_ > 0 ? std::optional(sum_ / weight_) : std::nullopt;
  }
  double or_zero() const { return value().value_or(0); }

 private:
  double sum_ = 0;
  double weight_ = 0;
};

/// What the job's processes were doing over some stretches of time.
struct HostLoad {
  Mean cores;
  Mean capacity;
  Mean quota;
  Mean throttled;
  Mean runnable;
  Mean blocked;
  /// The shares of time with any such thread. One burst of many can swamp the means above.
  Mean any_runnable;
  Mean any_blocked;
  Mean read_rate;
  Mean storage_rate;
  Mean write_rate;

  /// Only `share` of the sample's time counts.
  void add(const Sample& sample, double share = 1);
  void add(const HostLoad& other);
};

/// How a GPU was used over some stretch of time.
struct Stretch {
  double seconds = 0;
  int samples = 0;
  Mean busy;
  HostLoad while_idle;

  void add(const Stretch& other);
};

struct GpuTally {
  int samples = 0;
  double silent_seconds = 0;  ///< Since the driver last had anything to say of it.
  bool held = false;          ///< The job was seen on it.
  bool worked = false;        ///< And it was seen computing then.
  bool shared = false;        ///< Another job was on it at the same time.
  bool taken = false;         ///< Another job was on it at some time.
  double held_seconds = 0;
  double most_held_bytes = 0;
  Mean busy_while_held;

  /// From the first work to the last moment with the job on it: start-up is not starvation.
  Stretch in_use;
  Stretch since_use;  ///< Joins `in_use` if the job comes back.
  double pause = 0;
  double longest_pause = 0;

  // Over the time in which it computed.
  Mean sm_mhz;
  Mean celsius;
  Mean power_cap;
  Mean thermal;
  Mean power_brake;
  Mean hardware;
  std::optional<double> widest_link;

  Mean far;  ///< The share of time in which none of its owners' CPUs was near it.
  CpuSet far_cpus;

  void add(const Sample& sample, const GpuSample& gpu, const CpuSet& near_cpus);
};

struct Tally {
  double seconds = 0;
  int samples = 0;
  Counters used;
  bool reads_known = false;
  int most_processes = 0;
  HostLoad host;
  std::vector<GpuTally> gpus;
  std::vector<LinkSample> links;

  void add(const Sample& sample, const std::vector<WatchedGpu>& watched);
};

}  // namespace nodegauge::watch
