#include "watch/timeline.hpp"

#include <fmt/format.h>

namespace nodegauge::watch {
namespace {

using Readings = std::vector<std::pair<const char*, std::optional<double>>>;

Readings readings_of(const HostSample& host, double seconds) {
  const auto rate = [&](double bytes) {
    return host.reads_known ? std::optional(bytes / seconds) : std::nullopt;
  };
  return {{"cpus_used", host.used.cpu_seconds / seconds},
          {"cpus_allowed", host.processes > 0 ? std::optional(host.capacity()) : std::nullopt},
          {"quota_throttled", host.throttled},
          {"cpus_used_by_others", host.foreign_cpus},
          {"processes", host.processes},
          {"threads_runnable", host.runnable},
          {"threads_blocked", host.blocked},
          {"read_bytes_per_second", rate(host.used.read_bytes)},
          {"storage_bytes_per_second", rate(host.used.storage_bytes)},
          {"written_bytes_per_second", rate(host.used.written_bytes)}};
}

Readings readings_of(const GpuSample& gpu) {
  Readings readings{{"busy", gpu.busy},
                    {"sm_active", gpu.sm_active},
                    {"tensor_active", gpu.tensor_active},
                    {"memory_bytes", gpu.memory_bytes},
                    {"job_present", gpu.ours},
                    {"sm_mhz", gpu.sm_mhz},
                    {"memory_mhz", gpu.memory_mhz},
                    {"pstate", gpu.pstate},
                    {"watts", gpu.watts},
                    {"celsius", gpu.celsius},
                    {"pcie_gen", gpu.pcie_gen},
                    {"pcie_width", gpu.pcie_width}};
  if (const auto& held = gpu.throttling) {
    readings.insert(readings.end(), {{"power_cap", held->power_cap},
                                     {"thermal", held->thermal},
                                     {"power_brake", held->power_brake},
                                     {"hardware_slowdown", held->hardware}});
  }
  return readings;
}

}  // namespace

void Timeline::halve() {
  for (std::size_t i = 0; i < most_points / 2; ++i) ends_[i] = ends_[2 * i + 1];
  ends_.resize(most_points / 2);
  for (auto& [part, series] : parts_) {
    for (auto& [name, points] : series) {
      std::vector<Mean> merged(most_points / 2);
      for (std::size_t i = 0; i < points.size(); ++i) merged[i / 2].add(points[i]);
      points = std::move(merged);
    }
  }
  samples_per_point_ *= 2;
}

void Timeline::add(const Sample& sample, const std::vector<WatchedGpu>& gpus) {
  if (samples_++ % samples_per_point_ == 0) {
    if (ends_.size() == most_points) halve();
    ends_.push_back(ends_.empty() ? 0 : ends_.back());
  }
  ends_.back() += sample.seconds;
  const auto put = [&](const std::string& part, const Readings& readings) {
    Series& series = parts_[part];
    for (const auto& [name, value] : readings) {
      if (!value) continue;
      std::vector<Mean>& points = series[name];
      points.resize(ends_.size());
      points.back().add(value, sample.seconds);
    }
  };
  put("job", readings_of(sample.host, sample.seconds));
  for (std::size_t i = 0; i < sample.gpus.size(); ++i) {
    put(fmt::format("gpu:{}", gpus[i].facts.index.value), readings_of(sample.gpus[i]));
  }
  for (const RankSample& rank : sample.ranks) {
    if (!rank.number) continue;
    put(fmt::format("rank:{}", *rank.number),
        {{"trainer_cpus", rank.trainer.cpus},
         {"loaders", rank.loader_count},
         {"loader_cpus", std::max(0.0, rank.loaders.cpus)},
         {"loaders_occupied", rank.loaders.running + rank.loaders.in_io + rank.loaders.on_timer}});
  }
  for (const LinkSample& link : sample.links) {
    put("link:" + link.name, {{"received_bytes_per_second", link.received_bytes / sample.seconds},
                              {"sent_bytes_per_second", link.sent_bytes / sample.seconds}});
  }
}

Facts Timeline::to_facts() const {
  Value::List seconds;
  for (const double end : ends_) seconds.emplace_back(Mean(end).stored());
  Facts facts{{"seconds", std::move(seconds)}};
  for (const auto& [part, series] : parts_) {
    Facts columns;
    for (const auto& [name, points] : series) {
      Value::List values(ends_.size());
      for (std::size_t i = 0; i < points.size(); ++i) {
        values[i] = points[i].stored();
      }
      columns.set(name, std::move(values));
    }
    facts.set(part, std::move(columns));
  }
  return facts;
}

}  // namespace nodegauge::watch
