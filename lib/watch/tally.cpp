#include "watch/tally.hpp"

#include <algorithm>
#include <utility>

namespace nodegauge::watch {
namespace {

constexpr double loaded_from = 0.8;  ///< Share of time with a kernel running. A guess.

/// Never quite zero, so that a GPU that is always busy still has means.
double idle_weight(double busy) { return std::max(1 - busy, 0.02); }

}  // namespace

void HostLoad::add(const Sample& sample, double share) {
  const HostSample& host = sample.host;
  const double weight = share * sample.seconds;
  cores.add(host.used.cpu_seconds / sample.seconds, weight);
  read_rate.add(host.used.read_bytes / sample.seconds, weight);
  storage_rate.add(host.used.storage_bytes / sample.seconds, weight);
  write_rate.add(host.used.written_bytes / sample.seconds, weight);
  read_calls.add(host.used.read_calls / sample.seconds, weight);
  if (host.processes == 0) return;  // The job has ended, and only its totals are left.
  capacity.add(host.capacity(), weight);
  quota.add(host.quota, weight);
  throttled.add(host.throttled, weight);
  runnable.add(host.runnable, weight);
  blocked.add(host.blocked, weight);
  any_runnable.add(host.runnable > 0, weight);
  any_blocked.add(host.blocked > 0, weight);
  running.add(host.main_threads.ran / sample.seconds, weight);
  queued.add(host.main_threads.queued / sample.seconds, weight);
  foreign_cpus.add(host.foreign_cpus, weight);
}

void HostLoad::add(const HostLoad& other) {
  for (Mean HostLoad::* field :
       {&HostLoad::cores, &HostLoad::capacity, &HostLoad::quota, &HostLoad::throttled,
        &HostLoad::runnable, &HostLoad::blocked, &HostLoad::any_runnable, &HostLoad::any_blocked,
        &HostLoad::read_rate, &HostLoad::storage_rate, &HostLoad::write_rate, &HostLoad::read_calls,
        &HostLoad::running, &HostLoad::queued, &HostLoad::foreign_cpus}) {
    (this->*field).add(other.*field);
  }
}

void Stretch::add(const Stretch& other) {
  seconds += other.seconds;
  samples += other.samples;
  busy.add(other.busy);
  sm_active.add(other.sm_active);
  tensor_active.add(other.tensor_active);
  with_strangers.add(other.with_strangers);
  while_idle.add(other.while_idle);
}

void OccupationTally::add(const Occupation& sample, double weight) {
  cpus.add(sample.cpus, weight);
  queued.add(sample.queued, weight);
  running.add(sample.running, weight);
  in_io.add(sample.in_io, weight);
  on_timer.add(sample.on_timer, weight);
}

void GpuTally::add(const Sample& sample, const GpuSample& gpu, const CpuSet& near_cpus) {
  // A card that has fallen off the bus answers nothing, which is not the same as being unused.
  const bool silent = !gpu.busy && !gpu.processes;
  silent_seconds = silent ? silent_seconds + sample.seconds : 0;
  if (silent) return;
  ++samples;
  taken |= gpu.others;
  if (gpu.strangers && !gpu.ours) busy_with_strangers.add(gpu.busy, sample.seconds);
  if (!first_watts) first_watts = gpu.watts;
  watts_changed |= gpu.watts != first_watts;
  const std::optional<double> busy = gpu.ours ? gpu.busy : 0;
  // The sample in which work begins still has some of the start-up in it, such as its imports.
  const bool under_way = std::exchange(worked, worked || busy > 0);
  if (worked && busy) {
    since_use.seconds += sample.seconds;
    ++since_use.samples;
    since_use.busy.add(busy, sample.seconds);
    since_use.sm_active.add(gpu.ours ? gpu.sm_active : std::nullopt, sample.seconds);
    since_use.tensor_active.add(gpu.ours ? gpu.tensor_active : std::nullopt, sample.seconds);
    since_use.with_strangers.add(gpu.strangers, sample.seconds);
    if (under_way) since_use.while_idle.add(sample, idle_weight(*busy));
    pause = *busy < pause_below ? pause + sample.seconds : 0;
  }
  if (!gpu.ours) return;

  held = true;
  shared |= gpu.others;
  held_seconds += sample.seconds;
  most_held_bytes = std::max(most_held_bytes, gpu.held_bytes);
  busy_while_held.add(busy, sample.seconds);
  in_use.add(std::exchange(since_use, {}));
  longest_pause = std::max(longest_pause, pause);

  if (!near_cpus.empty() && !gpu.owner_cpus.empty()) {
    const bool is_far =
        std::ranges::none_of(gpu.owner_cpus, [&](int cpu) { return near_cpus.contains(cpu); });
    far.add(is_far, sample.seconds);
    if (is_far) far_cpus = gpu.owner_cpus;
  }

  if (busy >= pause_below) widest_link = std::max(widest_link, gpu.pcie_width);
  if (!(busy >= loaded_from)) return;
  ++load.samples;
  load.seconds += sample.seconds;
  load.sm_mhz.add(gpu.sm_mhz, sample.seconds);
  load.watts.add(gpu.watts, sample.seconds);
  load.celsius.add(gpu.celsius, sample.seconds);
  if (!gpu.throttling) return;
  load.power_cap.add(gpu.throttling->power_cap, sample.seconds);
  load.thermal.add(gpu.throttling->thermal, sample.seconds);
  load.power_brake.add(gpu.throttling->power_brake, sample.seconds);
  load.hardware.add(gpu.throttling->hardware, sample.seconds);
}

bool Tally::any_gpu_worked() const { return std::ranges::any_of(gpus, &GpuTally::worked); }

void Tally::add_ranks(const Sample& sample, const std::vector<WatchedGpu>& watched) {
  // Where the driver names no process, a rank goes by the mean of the job's GPUs.
  Mean any_busy;
  for (const GpuSample& gpu : sample.gpus) any_busy.add(gpu.ours ? gpu.busy : std::nullopt, 1);
  if (!watched.empty() && sample.gpus.empty()) return;
  for (const RankSample& rank : sample.ranks) {
    const auto gpu = rank.gpu ? std::optional(watched[*rank.gpu].facts.index) : std::nullopt;
    if (rank.gpu && !gpus[*rank.gpu].worked) continue;
    auto tally = std::ranges::find_if(ranks, [&](const RankTally& known) {
      return known.number == rank.number && (rank.number || known.gpu == gpu);
    });
    if (tally == ranks.end()) tally = ranks.insert(tally, {.number = rank.number});
    if (tally->gpu && !gpu) continue;  // It has let go of its GPU.
    if (tally->gpu != gpu) *tally = {.number = rank.number, .gpu = gpu};
    const double busy = rank.gpu ? sample.gpus[*rank.gpu].busy.value_or(0) : any_busy.or_zero();
    const double weight = sample.seconds * idle_weight(busy);
    tally->process = rank.process;
    tally->world_size = rank.world_size;
    ++tally->samples;
    tally->trainer.add(rank.trainer, weight);
    tally->loader_count.add(rank.loader_count, weight);
    tally->loaders.add(rank.loaders, weight);
    tally->read_rate.add(rank.used.taken_bytes() / sample.seconds, weight);
    tally->read_calls.add(rank.used.read_calls / sample.seconds, weight);
  }
}

void Tally::add(const Sample& sample, const std::vector<WatchedGpu>& watched) {
  seconds += sample.seconds;
  ++samples;
  used.add(sample.host.used);
  reads_known |= sample.host.reads_known;
  most_processes = std::max(most_processes, sample.host.processes);
  host.add(sample);
  gpus.resize(watched.size());
  const bool starting = !any_gpu_worked();
  for (std::size_t i = 0; i < sample.gpus.size(); ++i) {
    gpus[i].add(sample, sample.gpus[i], watched[i].near_cpus);
  }
  if (starting && any_gpu_worked()) {
    ranks.clear();
  } else {
    add_ranks(sample, watched);
  }
  for (const LinkSample& link : sample.links) {
    auto total = std::ranges::find(links, link.name, &LinkSample::name);
    if (total == links.end()) total = links.insert(total, {.name = link.name});
    total->received_bytes += link.received_bytes;
    total->sent_bytes += link.sent_bytes;
  }
}

}  // namespace nodegauge::watch
