#include "watch/worker.hpp"

#include <fmt/format.h>

#include <algorithm>

namespace nodegauge::watch {
namespace {

double of_loaders(const Worker& worker, double count) {
  return worker.loaders() < 0.5 ? 0 : std::clamp(count / worker.loaders(), 0.0, 1.0);
}

double of_idle_time(const Worker& worker, double share) {
  constexpr double too_little_to_tell = 0.1;
  const double idle = 1 - worker.busy;
  return idle < too_little_to_tell ? 0 : std::clamp(share / idle, 0.0, 1.0);
}

}  // namespace

std::string Worker::name() const {
  if (number()) return fmt::format("rank {}", *number());
  if (rank != nullptr) return fmt::format("process {}", rank->process);
  return index ? fmt::format("gpu:{}", index->value) : "the job";
}

double Worker::loaders_on_cpu() const {
  if (rank == nullptr) return 0;
  const OccupationTally& all = rank->loaders;
  return of_loaders(*this,
                    std::max(all.cpus.or_zero() + all.queued.or_zero(), all.running.or_zero()));
}

double Worker::loaders_in_io() const {
  return rank == nullptr ? 0 : of_loaders(*this, rank->loaders.in_io.or_zero());
}

double Worker::loaders_on_timer() const {
  return rank == nullptr ? 0 : of_loaders(*this, rank->loaders.on_timer.or_zero());
}

double Worker::loaders_occupied() const {
  // Children that it does not wait for are not what feeds it. Its other threads may well be busy.
  constexpr double mostly = 0.75;
  if (rank != nullptr && of_idle_time(*this, rank->trainer.running.or_zero() +
                                                 rank->trainer.in_io.or_zero() - busy) >= mostly)
    return 0;
  return std::min(1.0, loaders_on_cpu() + loaders_in_io() + loaders_on_timer());
}

double Worker::trainer_on_cpu() const {
  if (rank == nullptr) return 0;
  return of_idle_time(*this, rank->trainer.cpus.or_zero() + rank->trainer.queued.or_zero() - busy);
}

double Worker::trainer_in_io() const {
  return rank == nullptr ? 0 : of_idle_time(*this, rank->trainer.in_io.or_zero());
}

double Worker::trainer_on_timer() const {
  // Some programs nap, and do not spin, while they wait for the GPU or for a child.
  if (rank == nullptr || loaders() >= 0.5) return 0;
  const double unspun = std::max(0.0, busy - rank->trainer.cpus.or_zero());
  return of_idle_time(*this, rank->trainer.on_timer.or_zero() - unspun);
}

bool Worker::runs_light_kernels() const {
  // NCCL takes up to 32 of an H100's 132 multiprocessors. Both limits are guesses.
  constexpr double few_multiprocessors = 0.3;
  constexpr double no_tensor_work = 0.02;
  return sm_active && *sm_active < few_multiprocessors * busy &&
         (gpu == nullptr || gpu->in_use.tensor_active.or_zero() < no_tensor_work);
}

bool was_at_work(const GpuTally& gpu) {
  return gpu.busy_while_held.value() >= no_work_below && gpu.in_use.samples >= fewest_samples;
}

Worker on_gpu_at(const Task& task, std::size_t place) {
  const GpuTally& gpu = task.tally.gpus[place];
  return {.task = &task,
          .gpu = &gpu,
          .index = task.gpus[place].facts.index,
          .busy = gpu.in_use.busy.or_zero(),
          .sm_active = gpu.in_use.sm_active.value(),
          .host = &gpu.in_use.while_idle};
}

Worker whole_of(const Task& task) { return {.task = &task, .host = &task.tally.host}; }

std::vector<Worker> workers_of(const Task& task) {
  std::vector<Worker> on_gpus;
  Mean busy;
  for (std::size_t place = 0; place < task.tally.gpus.size(); ++place) {
    if (!was_at_work(task.tally.gpus[place])) continue;
    busy.add(on_gpus.emplace_back(on_gpu_at(task, place)).busy, 1);
  }
  std::vector<Worker> workers;
  for (const RankTally& rank : task.tally.ranks) {
    if (rank.samples < fewest_samples) continue;
    const auto own = std::ranges::find(on_gpus, rank.gpu, &Worker::index);
    if (own != on_gpus.end() || (!rank.gpu && on_gpus.size() == 1)) {
      workers.push_back(own != on_gpus.end() ? *own : on_gpus.front());
    } else if (!rank.gpu) {
      workers.push_back({.task = &task,
                         .busy = busy.or_zero(),
                         .host = on_gpus.empty() ? &task.tally.host : on_gpus.front().host});
    } else {
      continue;
    }
    workers.back().rank = &rank;
  }
  if (std::ranges::count(workers, nullptr, &Worker::gpu) > 0) return workers;
  // One process may drive several GPUs. One that is shared is likely another task's.
  const RankTally* only = workers.size() == 1 ? workers.front().rank : nullptr;
  const bool has_ranks = !workers.empty();
  for (Worker& worker : on_gpus) {
    if (std::ranges::count(workers, worker.index, &Worker::index) > 0 ||
        (has_ranks && worker.gpu->shared))
      continue;
    worker.rank = only;
    workers.push_back(worker);
  }
  return workers;
}

}  // namespace nodegauge::watch
