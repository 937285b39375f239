#pragma once

#include <optional>
#include <string>
#include <vector>

#include "watch/task.hpp"

namespace nodegauge::watch {

inline constexpr int fewest_samples = 3;
inline constexpr double fed_from = 0.75;  ///< Share of time with a kernel running.
/// The same. Making a context or a buffer shows as a blip.
inline constexpr double no_work_below = 0.01;

/// A rank with its GPU, or whichever of the two is known.
struct Worker {
  const Task* task = nullptr;
  const RankTally* rank = nullptr;
  const GpuTally* gpu = nullptr;
  std::optional<GpuIndex> index;
  double busy = 0;  ///< Of its GPU, or else the mean of its task's.
  std::optional<double> sm_active;
  const HostLoad* host = nullptr;  ///< Its whole task, while that GPU was idle.

  std::optional<int> number() const { return rank != nullptr ? rank->number : std::nullopt; }
  /// "rank 1", "process 4242", "gpu:0" or "the job".
  std::string name() const;

  /// How many processes load for it. Below one half there are none.
  double loaders() const { return rank != nullptr ? rank->loader_count.or_zero() : 0; }
  /// Shares of its loaders' time.
  double loaders_on_cpu() const;
  double loaders_in_io() const;
  double loaders_on_timer() const;
  /// All of those together. A loader that is ahead of its rank waits for it, and has none.
  double loaders_occupied() const;

  /// Shares of the GPU's idle time, for the process that drives it. CUDA spins while it waits for
  /// the GPU, so as much CPU time as the GPU was busy is not work.
  double trainer_on_cpu() const;
  double trainer_in_io() const;
  double trainer_on_timer() const;

  /// Its kernels leave most multiprocessors idle and use no tensor cores, as NCCL's do.
  bool runs_light_kernels() const;
  /// Whether its GPU's busy time may hide a long wait in such kernels.
  bool may_wait_in_kernels() const { return sm_active.value_or(0) < fed_from; }
};

/// Whether a GPU did enough work, for long enough, to say how well it was fed.
bool was_at_work(const GpuTally& gpu);

/// Those of a task that were seen for long enough.
std::vector<Worker> workers_of(const Task& task);

/// One of a task's GPUs, without a rank.
Worker on_gpu_at(const Task& task, std::size_t place);

/// A task as one worker, for where it has no other.
Worker whole_of(const Task& task);

}  // namespace nodegauge::watch
