#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "analysis/comparison.hpp"

// What a job should ask for on each node type. docs/clusters.md has the formulas.

namespace nodegauge::analysis {

/// Work that could move from the CPU to a GPU.
struct Offload {
  std::uint64_t bytes_in = 0;
  std::uint64_t bytes_back = 0;
  double cpu_seconds = 0;
};

struct AdviceRequest {
  std::optional<int> min_cores_per_gpu;
  std::optional<Offload> offload;
  std::optional<std::uint64_t> checkpoint_bytes;
};

/// Where the rate of one input pipeline stops growing with its cores.
struct Knee {
  std::string path;        ///< The label.
  bool host_only = false;  ///< No GPU took part.
  bool synthetic = false;  ///< The CPU cost is not the user's own.
  bool cached = false;     ///< The files came from the node's memory.
  std::optional<double> cpu_ns_per_byte;

  int cores = 0;
  bool at_least = false;  ///< The rate still grew at the most cores that were tried.
  double bytes_per_second = 0;
  std::string limited_by;  ///< At the most cores: "cpu", "storage", "gpu", or empty.
};

struct CoreAdvice {
  enum class Basis { knee, fair_share, site_minimum };

  std::vector<Knee> knees;  ///< The request follows the first.
  std::optional<int> node_cores;
  std::optional<int> socket_cores;
  bool has_threads = false;  ///< A core is several CPUs.
  std::optional<int> fair_share;
  std::optional<int> request;
  Basis basis = Basis::knee;
};

struct Binding {
  int gpu = 0;
  std::string pci;
  int cpu_node = 0;
  int memory_node = 0;
  /// The rate of pinned copies from this memory, over that from the farthest.
  std::optional<double> h2d_gain;
  std::optional<double> d2h_gain;
};

struct BindingAdvice {
  bool one_numa_node = false;
  std::vector<Binding> gpus;
  /// The rate of steps on `step_gpus` GPUs with bound workers, over that with unbound ones.
  std::optional<double> step_gain;
  int step_gpus = 0;
  std::optional<bool> pays;
};

/// For copies to the GPU.
struct PinningAdvice {
  std::uint64_t bytes = 0;  ///< The largest size that was measured both ways, and its rates.
  double pinned_bytes_per_second = 0;
  double pageable_bytes_per_second = 0;
  std::optional<std::uint64_t> pays_from;  ///< At this measured size and at each larger one.
  std::optional<std::uint64_t> not_at;     ///< The largest measured size at which it does not pay.
  std::optional<double> seconds_per_gib;   ///< To allocate and free.
  std::optional<double> copies_to_repay;   ///< Of a buffer of `bytes`.
};

struct BreakEven {
  std::string memory;  ///< "pinned" or "pageable".
  double copy_seconds = 0;
  std::optional<double> speed_up;  ///< None if the copies alone take as long as the CPU does.
};

/// How long a checkpoint takes to be durable.
struct CheckpointTime {
  std::string path;  ///< The label.
  int writers = 0;
  double bytes_per_second = 0;
  double seconds = 0;
  bool shared = false;  ///< Other nodes that write at the same time may slow it.
};

/// Where none is given, advice is for a checkpoint of this size.
inline constexpr std::uint64_t usual_checkpoint_bytes = std::uint64_t{10} << 30U;

/// What a job script asks for, for one GPU.
struct JobRequest {
  int cores = 0;
  bool near_gpu = false;     ///< The scheduler should choose cores beside the GPU.
  bool has_threads = false;  ///< A core is several of the scheduler's CPUs.
};

/// Advice that the results cannot support.
struct Omission {
  std::string topic;
  std::string reason;
  std::string command;  ///< What would measure it.
};

struct TypeAdvice {
  Group group;
  int gpus = 0;
  std::vector<Finding> set_aside;  ///< The faults whose figures were not used.
  bool crowded = false;            ///< Some figures exist only from nodes that others were using.

  CoreAdvice cores;
  BindingAdvice binding;
  std::optional<PinningAdvice> pinning;
  std::vector<BreakEven> break_even;
  std::vector<CheckpointTime> checkpoints;
  std::optional<JobRequest> job;
  std::vector<Omission> left_out;
};

/// For a job that may land on any of the types.
struct CommonAdvice {
  int largest_fit = 0;            ///< The least fair share.
  std::string tightest;           ///< The type that has it.
  std::optional<JobRequest> job;  ///< None if the site's minimum does not fit.
};

struct Advice {
  AdviceRequest request;
  std::vector<TypeAdvice> types;       ///< Those with a result of nodegauge's own.
  std::optional<CommonAdvice> common;  ///< Where several types have a fair share.
  std::string scheduler;               ///< The one that most results were taken under, or empty.
};

Advice advise(const Comparison& comparison, const AdviceRequest& request = {});

}  // namespace nodegauge::analysis
