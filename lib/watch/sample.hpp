#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include <nodegauge/node.hpp>

#include "gpu/monitor.hpp"
#include "watch/rank_variables.hpp"
#include "watch/waits.hpp"

namespace nodegauge::watch {

/// Running totals of a process, or what a job added to them.
struct Counters {
  double cpu_seconds = 0;
  double read_bytes = 0;     ///< By read calls of any kind: from the cache and from pipes too.
  double storage_bytes = 0;  ///< Fetched from storage, for read calls and for mapped files.
  double written_bytes = 0;  ///< Bound for storage.
  double read_calls = 0;

  /// What the job took in. Read calls fetch whole pages, and mapped files need no call.
  double taken_bytes() const {
    constexpr double page = 4096;
    return storage_bytes - page * read_calls > read_bytes ? storage_bytes : read_bytes;
  }

  void add(const Counters& other, double factor = 1) {
    cpu_seconds += factor * other.cpu_seconds;
    read_bytes += factor * other.read_bytes;
    storage_bytes += factor * other.storage_bytes;
    written_bytes += factor * other.written_bytes;
    read_calls += factor * other.read_calls;
  }

  static void fields(auto& self, auto&& field) {
    field("cpu_seconds", self.cpu_seconds);
    field("read_bytes", self.read_bytes);
    field("storage_bytes", self.storage_bytes);
    field("written_bytes", self.written_bytes);
    field("read_calls", self.read_calls);
  }
};

/// A main thread's time on a CPU, and its time in the queue for one.
struct CpuTimes {
  double ran = 0;
  double queued = 0;
};

/// One process since the sample before.
struct ProcessSample {
  pid_t id = 0;
  pid_t parent = 0;
  std::string name;
  RankVariables rank;
  Counters used;                ///< With those of its children that came and went unseen.
  double own_seconds = 0;       ///< Of CPU time, without those.
  double lifetime_seconds = 0;  ///< The same since it started.
  CpuTimes main_thread;
  Wait wait = Wait::other;  ///< Of its main thread, at this moment.
};

/// How many of some processes were in each state, as shares of the time or at this moment.
struct Occupation {
  double cpus = 0;    ///< Over the time since the sample before,
  double queued = 0;  ///< as is this.
  double running = 0;
  double in_io = 0;
  double on_timer = 0;
};

/// A process that drives a GPU or has a rank, and its descendants, which are its loaders.
struct RankSample {
  std::optional<int> number;
  std::optional<int> world_size;
  pid_t process = 0;
  std::optional<std::size_t> gpu;  ///< A place in `Sample::gpus`.
  Counters used;
  Occupation trainer;
  int loader_count = 0;
  Occupation loaders;
};

/// The job's processes since the sample before.
struct HostSample {
  Counters used;
  bool reads_known = true;  ///< False if they are another user's, whose reads the kernel hides.
  int processes = 0;
  double runnable = 0;              ///< Threads on a CPU or queued for one, at this moment.
  double blocked = 0;               ///< Threads that wait for storage.
  CpuSet cpus;                      ///< Where the processes that did the work may run.
  std::optional<double> quota;      ///< In CPUs.
  std::optional<double> throttled;  ///< The share of cgroup periods in which the quota ran out.
  CpuTimes main_threads;
  std::optional<double> foreign_cpus;  ///< What others used of `cpus`.
  std::vector<ProcessSample> members;

  /// The most CPUs that the job could have kept busy.
  double capacity() const {
    const auto count = static_cast<double>(cpus.size());
    return quota && *quota < count ? *quota : count;
  }
};

/// What does not change about a GPU.
struct WatchedGpu {
  Gpu facts;
  CpuSet near_cpus;     ///< Those of its NUMA node. Empty when unknown.
  bool offered = true;  ///< It is known to be the job's, so leaving it unused is worth a word.

  static void fields(auto& self, auto&& field) {
    field("facts", self.facts);
    field("near_cpus", self.near_cpus);
    field("offered", self.offered);
  }
};

/// One GPU at one moment.
struct GpuSample {
  std::optional<double> busy;
  std::optional<double> memory_bytes;
  std::optional<double> sm_mhz;
  std::optional<double> memory_mhz;
  std::optional<double> pstate;
  std::optional<double> watts;
  std::optional<double> celsius;
  std::optional<double> pcie_gen;
  std::optional<double> pcie_width;
  std::optional<gpu::Throttling> throttling;
  std::optional<std::vector<gpu::GpuProcess>> processes;
  std::optional<double> sm_active;
  std::optional<double> tensor_active;

  bool ours = false;       ///< The job is on it.
  bool others = false;     ///< Something else is,
  bool strangers = false;  ///< and it is no other task of the same job.
  double held_bytes = 0;
  CpuSet owner_cpus;  ///< Where the job's processes that are on it may run.

  /// Those that the sampler reads.
  static void fields(auto& self, auto&& field) {
    field("busy", self.busy);
    field("memory_bytes", self.memory_bytes);
    field("sm_mhz", self.sm_mhz);
    field("memory_mhz", self.memory_mhz);
    field("pstate", self.pstate);
    field("watts", self.watts);
    field("celsius", self.celsius);
    field("pcie_gen", self.pcie_gen);
    field("pcie_width", self.pcie_width);
    field("throttling", self.throttling);
    field("processes", self.processes);
    field("sm_active", self.sm_active);
    field("tensor_active", self.tensor_active);
  }
};

struct LinkSample {
  std::string name;
  double received_bytes = 0;
  double sent_bytes = 0;

  static void fields(auto& self, auto&& field) {
    field("name", self.name);
    field("received_bytes", self.received_bytes);
    field("sent_bytes", self.sent_bytes);
  }
};

struct Sample {
  double seconds = 0;  ///< Since the sample before.
  HostSample host;
  std::vector<GpuSample> gpus;    ///< One for each watched GPU, or none if the driver was silent.
  std::vector<LinkSample> links;  ///< The whole node's traffic, not only the job's.
  std::vector<RankSample> ranks;
};

/// Below this share of time with a kernel running, a GPU is pausing.
inline constexpr double pause_below = 0.1;

}  // namespace nodegauge::watch
