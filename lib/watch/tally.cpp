#include "watch/tally.hpp"

#include <algorithm>
#include <utility>

namespace nodegauge::watch {

void HostLoad::add(const Sample& sample, double share) {
  const HostSample& host = sample.host;
  const double weight = share * sample.seconds;
  cores.add(host.used.cpu_seconds / sample.seconds, weight);
  read_rate.add(host.used.read_bytes / sample.seconds, weight);
  storage_rate.add(host.used.storage_bytes / sample.seconds, weight);
  write_rate.add(host.used.written_bytes / sample.seconds, weight);
  if (host.processes == 0) return;  // The job has ended, and only its totals are left.
  capacity.add(host.capacity(), weight);
  quota.add(host.quota, weight);
  throttled.add(host.throttled, weight);
  runnable.add(host.runnable, weight);
  blocked.add(host.blocked, weight);
  any_runnable.add(host.runnable > 0, weight);
  any_blocked.add(host.blocked > 0, weight);
}

void HostLoad::add(const HostLoad& other) {
  for (Mean HostLoad::* field :
       {&HostLoad::cores, &HostLoad::capacity, &HostLoad::quota, &HostLoad::throttled,
        &HostLoad::runnable, &HostLoad::blocked, &HostLoad::any_runnable, &HostLoad::any_blocked,
        &HostLoad::read_rate, &HostLoad::storage_rate, &HostLoad::write_rate}) {
    (this->*field).add(other.*field);
  }
}

void Stretch::add(const Stretch& other) {
  seconds += other.seconds;
  samples += other.samples;
  busy.add(other.busy);
  while_idle.add(other.while_idle);
}

void GpuTally::add(const Sample& sample, const GpuSample& gpu, const CpuSet& near_cpus) {
  // A card that has fallen off the bus answers nothing, which is not the same as being unused.
  const bool silent = !gpu.busy && !gpu.processes;
  silent_seconds = silent ? silent_seconds + sample.seconds : 0;
  if (silent) return;
  ++samples;
  taken |= gpu.others;
  const std::optional<double> busy = gpu.ours ? gpu.busy : 0;
  worked |= busy > 0;
  if (worked && busy) {
    since_use.seconds += sample.seconds;
    ++since_use.samples;
    since_use.busy.add(busy, sample.seconds);
    since_use.while_idle.add(sample, 1 - *busy);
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

  if (!(busy >= pause_below)) return;
  const double weight = *busy * sample.seconds;
  sm_mhz.add(gpu.sm_mhz, weight);
  celsius.add(gpu.celsius, weight);
  widest_link = std::max(widest_link, gpu.pcie_width);
  if (!gpu.throttling) return;
  power_cap.add(gpu.throttling->power_cap, weight);
  thermal.add(gpu.throttling->thermal, weight);
  power_brake.add(gpu.throttling->power_brake, weight);
  hardware.add(gpu.throttling->hardware, weight);
}

void Tally::add(const Sample& sample, const std::vector<WatchedGpu>& watched) {
  seconds += sample.seconds;
  ++samples;
  used.add(sample.host.used);
  reads_known |= sample.host.reads_known;
  most_processes = std::max(most_processes, sample.host.processes);
  host.add(sample);
  gpus.resize(watched.size());
  for (std::size_t i = 0; i < sample.gpus.size(); ++i) {
    gpus[i].add(sample, sample.gpus[i], watched[i].near_cpus);
  }
  for (const LinkSample& link : sample.links) {
    auto total = std::ranges::find(links, link.name, &LinkSample::name);
    if (total == links.end()) total = links.insert(total, {.name = link.name});
    total->received_bytes += link.received_bytes;
    total->sent_bytes += link.sent_bytes;
  }
}

}  // namespace nodegauge::watch
