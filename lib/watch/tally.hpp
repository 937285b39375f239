#pragma once

#include <optional>
#include <vector>

#include "watch/data_files.hpp"
#include "watch/mean.hpp"
#include "watch/sample.hpp"

// Running sums over every sample. Verdicts come from these and not from the timeline, which gets
// coarser as a job goes on. What `fields` lists is kept in a timeline's file, for `explain`.

namespace nodegauge::watch {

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
  Mean read_calls;  ///< A second.
  Mean running;     ///< Main threads on a CPU,
  Mean queued;      ///< and waiting for one.
  Mean foreign_cpus;

  /// Only `share` of the sample's time counts.
  void add(const Sample& sample, double share = 1);
  void add(const HostLoad& other);

  static void fields(auto& self, auto&& field) {
    field("cores", self.cores);
    field("capacity", self.capacity);
    field("quota", self.quota);
    field("throttled", self.throttled);
    field("runnable", self.runnable);
    field("blocked", self.blocked);
    field("any_runnable", self.any_runnable);
    field("any_blocked", self.any_blocked);
    field("read_rate", self.read_rate);
    field("storage_rate", self.storage_rate);
    field("write_rate", self.write_rate);
    field("read_calls", self.read_calls);
    field("running", self.running);
    field("queued", self.queued);
    field("foreign_cpus", self.foreign_cpus);
  }
};

/// How a GPU was used over some stretch of time.
struct Stretch {
  double seconds = 0;
  int samples = 0;
  Mean busy;
  Mean sm_active;
  Mean tensor_active;
  Mean with_strangers;  ///< The share of the time in which another job was on it too.
  HostLoad while_idle;

  void add(const Stretch& other);

  static void fields(auto& self, auto&& field) {
    field("seconds", self.seconds);
    field("samples", self.samples);
    field("busy", self.busy);
    field("sm_active", self.sm_active);
    field("tensor_active", self.tensor_active);
    field("with_strangers", self.with_strangers);
    field("while_idle", self.while_idle);
  }
};

/// A GPU's sensors while it was nearly always busy. With less to do, a healthy card may lower its
/// clock.
struct LoadTally {
  int samples = 0;
  double seconds = 0;
  Mean sm_mhz;
  Mean watts;
  Mean celsius;
  Mean power_cap;
  Mean thermal;
  Mean power_brake;
  Mean hardware;
};

struct GpuTally {
  int samples = 0;
  double silent_seconds = 0;  ///< Since the driver last had anything to say of it.
  bool held = false;          ///< The job was seen on it.
  bool worked = false;        ///< And it was seen computing then.
  bool shared = false;        ///< Another job or task was on it at the same time.
  bool taken = false;         ///< Another job or task was on it at some time.
  double held_seconds = 0;
  double most_held_bytes = 0;
  Mean busy_while_held;
  Mean busy_with_strangers;  ///< While only other jobs were on it.

  /// From the first work to the last moment with the job on it: start-up is not starvation.
  Stretch in_use;
  Stretch since_use;  ///< Joins `in_use` if the job comes back.
  double pause = 0;
  double longest_pause = 0;

  LoadTally load;
  std::optional<double> first_watts;
  bool watts_changed = false;
  std::optional<double> widest_link;

  Mean far;  ///< The share of time in which none of its owners' CPUs was near it.
  CpuSet far_cpus;

  void add(const Sample& sample, const GpuSample& gpu, const CpuSet& near_cpus);

  static void fields(auto& self, auto&& field) {
    field("samples", self.samples);
    field("silent_seconds", self.silent_seconds);
    field("held", self.held);
    field("worked", self.worked);
    field("shared", self.shared);
    field("taken", self.taken);
    field("held_seconds", self.held_seconds);
    field("most_held_bytes", self.most_held_bytes);
    field("busy_while_held", self.busy_while_held);
    field("busy_with_strangers", self.busy_with_strangers);
    field("in_use", self.in_use);
    field("longest_pause", self.longest_pause);
    field("widest_link", self.widest_link);
    field("far", self.far);
    field("far_cpus", self.far_cpus);
  }
};

/// The means of an `Occupation`.
struct OccupationTally {
  Mean cpus;
  Mean queued;
  Mean running;
  Mean in_io;
  Mean on_timer;

  void add(const Occupation& sample, double weight);

  static void fields(auto& self, auto&& field) {
    field("cpus", self.cpus);
    field("queued", self.queued);
    field("running", self.running);
    field("in_io", self.in_io);
    field("on_timer", self.on_timer);
  }
};

/// One rank since its GPU first worked. What it did while that GPU was idle counts the most.
struct RankTally {
  std::optional<int> number;
  std::optional<int> world_size;
  std::optional<GpuIndex> gpu;
  pid_t process = 0;  ///< The latest that led it.
  int samples = 0;
  OccupationTally trainer;
  Mean loader_count;
  OccupationTally loaders;
  Mean read_rate;
  Mean read_calls;

  static void fields(auto& self, auto&& field) {
    field("number", self.number);
    field("world_size", self.world_size);
    field("gpu", self.gpu);
    field("process", self.process);
    field("samples", self.samples);
    field("trainer", self.trainer);
    field("loader_count", self.loader_count);
    field("loaders", self.loaders);
    field("read_rate", self.read_rate);
    field("read_calls", self.read_calls);
  }
};

struct Tally {
  double seconds = 0;
  int samples = 0;
  Counters used;
  bool reads_known = false;
  int most_processes = 0;
  HostLoad host;
  std::vector<GpuTally> gpus;
  std::vector<RankTally> ranks;
  std::vector<LinkSample> links;
  DataFiles files;
  std::string busiest_neighbour;

  void add(const Sample& sample, const std::vector<WatchedGpu>& watched);
  bool any_gpu_worked() const;

  static void fields(auto& self, auto&& field) {
    field("seconds", self.seconds);
    field("samples", self.samples);
    field("used", self.used);
    field("reads_known", self.reads_known);
    field("most_processes", self.most_processes);
    field("host", self.host);
    field("gpus", self.gpus);
    field("ranks", self.ranks);
    field("links", self.links);
    field("files", self.files);
    field("busiest_neighbour", self.busiest_neighbour);
  }

 private:
  void add_ranks(const Sample& sample, const std::vector<WatchedGpu>& watched);
};

}  // namespace nodegauge::watch
