#pragma once

#include <string>
#include <vector>

#include "watch/task.hpp"

namespace nodegauge::test {

/// Shares of the time, for each of some processes.
inline watch::Occupation computing(double share) { return {.cpus = share, .running = share}; }

/// An invented task on eight CPUs and like GPUs, sampled once a second. A test sets `now`, and then
/// lets time pass.
struct SimulatedJob {
  explicit SimulatedJob(int gpu_count = 1);

  /// Puts a rank with idle loaders on each GPU, which it keeps busy. It spins meanwhile.
  SimulatedJob& with_ranks(int first, int world_size, int loaders = 2);
  /// That rank's GPU is busy for only `busy` of the time, while its loaders do as given.
  SimulatedJob& starve(int place, double busy, const watch::Occupation& loaders);
  SimulatedJob& pass(int seconds);
  watch::Task task() const;

  static watch::HostSample host(watch::Counters used, double runnable, double blocked);

  std::string node = "n1";
  std::vector<watch::WatchedGpu> gpus;
  watch::Sample now{.seconds = 1, .host = host({}, 0, 0)};
  watch::Tally tally;
};

}  // namespace nodegauge::test
