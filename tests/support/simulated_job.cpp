#include "support/simulated_job.hpp"

namespace nodegauge::test {

SimulatedJob::SimulatedJob(int gpu_count) {
  for (int i = 0; i < gpu_count; ++i) {
    gpus.push_back({.facts = {.index = GpuIndex(i),
                              .max_sm_mhz = 1410,
                              .power_limit_watts = 400,
                              .default_power_limit_watts = 400,
                              .pcie = {.card_width = 16, .slot_width = 16}},
                    .near_cpus = {0, 1, 2, 3}});
    now.gpus.push_back(
        {.busy = 0, .sm_mhz = 1410, .pcie_width = 16, .throttling = gpu::Throttling{}});
  }
}

watch::HostSample SimulatedJob::host(watch::Counters used, double runnable, double blocked) {
  return {.used = used,
          .processes = 9,
          .runnable = runnable,
          .blocked = blocked,
          .cpus = {0, 1, 2, 3, 4, 5, 6, 7}};
}

SimulatedJob& SimulatedJob::with_ranks(int first, int world_size, int loaders) {
  for (std::size_t place = 0; place < gpus.size(); ++place) {
    const int number = first + static_cast<int>(place);
    now.ranks.push_back({.number = number,
                         .world_size = world_size,
                         .process = 100 + number,
                         .gpu = place,
                         .loader_count = loaders});
    now.gpus[place].ours = true;
    starve(static_cast<int>(place), 0.97, computing(0.2 * loaders));
  }
  return *this;
}

SimulatedJob& SimulatedJob::starve(int place, double busy, const watch::Occupation& loaders) {
  now.gpus.at(place).busy = busy;
  now.ranks.at(place).trainer = computing(busy);
  now.ranks[place].loaders = loaders;
  now.host = host({}, 0, 0);
  for (const watch::RankSample& rank : now.ranks) {
    now.host.used.cpu_seconds += rank.trainer.cpus + rank.loaders.cpus;
    now.host.runnable += rank.trainer.running + rank.loaders.running;
    now.host.blocked += rank.loaders.in_io;
  }
  return *this;
}

SimulatedJob& SimulatedJob::pass(int seconds) {
  for (int i = 0; i < seconds; ++i) tally.add(now, gpus);
  return *this;
}

watch::Task SimulatedJob::task() const {
  watch::Task made{.node = node, .started = "2026-01-15T10:00:00Z", .gpus = gpus, .tally = tally};
  made.result = watch::result_of(made, results::start_result(""));
  return made;
}

}  // namespace nodegauge::test
