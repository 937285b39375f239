#include "watch/replay.hpp"

#include <fmt/format.h>

#include <algorithm>

namespace nodegauge::watch {
namespace {

/// One moment of one part.
struct Point {
  const Value& part;
  std::size_t place;

  std::optional<double> operator[](const char* name) const {
    const Value::List& series = part[name].list();
    return place < series.size() ? series[place].number() : std::nullopt;
  }
};

HostSample host_at(const Point& point, double seconds) {
  const auto over_time = [&](const char* rate) { return point[rate].value_or(0) * seconds; };
  HostSample host{
      .used = {over_time("cpus_used"), over_time("read_bytes_per_second"),
               over_time("storage_bytes_per_second"), over_time("written_bytes_per_second")},
      .reads_known = point["read_bytes_per_second"].has_value(),
      .processes =
          static_cast<int>(std::ceil(std::clamp(point["processes"].value_or(0), 0.0, 1e6))),
      .runnable = point["threads_runnable"].value_or(0),
      .blocked = point["threads_blocked"].value_or(0),
      .quota = point["cpus_allowed"],
      .throttled = point["quota_throttled"]};
  // Only their number was kept.
  constexpr int most_cpus = 8192;
  for (int cpu = 0; cpu < most_cpus && cpu < host.quota; ++cpu) host.cpus.insert(cpu);
  return host;
}

GpuSample gpu_at(const Point& point) {
  GpuSample gpu{.busy = point["busy"],
                .sm_mhz = point["sm_mhz"],
                .watts = point["watts"],
                .celsius = point["celsius"],
                .pcie_width = point["pcie_width"],
                .ours = point["job_present"] > 0};
  if (point["thermal"]) {
    gpu.throttling = {point["power_cap"] >= 0.5, point["thermal"] >= 0.5,
                      point["power_brake"] >= 0.5, point["hardware_slowdown"] >= 0.5};
  }
  return gpu;
}

}  // namespace

Tally replay(const Facts& timeline, const std::vector<WatchedGpu>& gpus) {
  Tally tally{.gpus = std::vector<GpuTally>(gpus.size())};
  const Value::List& ends = timeline["seconds"].list();
  for (std::size_t place = 0; place < ends.size(); ++place) {
    Sample sample{.seconds = ends[place].number().value_or(0) - tally.seconds};
    if (sample.seconds <= 0) continue;
    sample.host = host_at({timeline["job"], place}, sample.seconds);
    for (const WatchedGpu& gpu : gpus) {
      const Point point{timeline[fmt::format("gpu:{}", gpu.facts.index.value)], place};
      if (point["job_present"]) sample.gpus.push_back(gpu_at(point));
    }
    if (sample.gpus.size() != gpus.size()) sample.gpus.clear();
    tally.add(sample, gpus);
  }
  return tally;
}

}  // namespace nodegauge::watch
