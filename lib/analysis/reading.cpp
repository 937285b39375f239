#include "analysis/reading.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <cmath>
#include <map>
#include <unordered_map>

#include "analysis/usual_facts.hpp"
#include "base/case_id.hpp"
#include "base/units.hpp"

namespace nodegauge::analysis {
namespace {

/// How many times the spread between devices a loss must be.
constexpr double warn_deviations = 3.75;
constexpr double fail_deviations = 5;

/// The ratios below which a figure is a warning, and a failure.
struct Limits {
  double warn;
  double fail;
};

void weigh(Reading& reading, Reference reference, double expected, Limits limits) {
  const double ratio = reading.figure.speed() / expected;
  std::optional<Severity> loss;
  if (ratio < limits.warn) {
    const CaseInfo& info = *reading.info;
    const double work = reading.figure.unit() == Unit::bytes ? info.bytes : 1;
    if (work / reading.figure.speed() - work / expected >= info.tolerance.seconds) {
      loss = ratio < limits.fail ? Severity::fail : Severity::warn;
    }
  }
  if (reading.reference != Reference::none && loss <= reading.loss) return;
  reading.reference = reference;
  reading.ratio = ratio;
  reading.loss = loss;
}

void weigh(Reading& reading, Reference reference, const Norm& norm) {
  const Tolerance& allowed = reading.info->tolerance;
  // A case whose own samples scatter cannot show a loss smaller than that.
  const bool low = reading.figure.speed() < norm.speed * (1 - allowed.warn_floor);
  const double own = low ? reading.figure.number("spread").value_or(0) / 2 : 0;
  // A guest shares its CPUs and memory with others whom it cannot see.
  const bool of_host =
      reading.info->kind == Kind::host_memory || reading.info->kind == Kind::host_cores;
  const double unseen = of_host && reading.run().node.is_virtual == true ? 0.06 : 0;
  const double spread = std::max({norm.spread, own, unseen});
  const auto limit = [&](double deviations, double floor, double cap) {
    return std::clamp(std::exp(-deviations * spread), 1 - cap, 1 - floor);
  };
  weigh(reading, reference, norm.speed,
        {limit(warn_deviations, allowed.warn_floor, allowed.warn_cap),
         limit(fail_deviations, allowed.fail_floor, allowed.fail_cap)});
}

void weigh_siblings(std::vector<Reading>& readings) {
  std::unordered_map<std::size_t, std::vector<double>> speeds;
  for (const Reading& reading : readings) {
    if (reading.info->tolerance.sibling > 0) {
      speeds[reading.series->pool].push_back(reading.figure.speed());
    }
  }
  for (Reading& reading : readings) {
    double least = reading.info->tolerance.sibling;
    if (least == 0 || speeds[reading.series->pool].size() < 2) continue;
    // A slot that is a little slower in every node is built that way.
    if (reading.series->count > 1 || reading.series->baseline) least = 0.3;
    weigh(reading, Reference::siblings, upper_median(speeds[reading.series->pool]),
          {1 - least, 1 - 1.5 * least});
  }
}

void weigh_link(Reading& reading) {
  const bool shrunk = reading.figure.param("bytes").value_or(large_copy_bytes) < large_copy_bytes;
  if (shrunk || reading.gpu->mig == true || reading.gpu->host_link == "nvlink") return;
  auto line = allowed_line_rate(*reading.gpu);
  if (!line) line = trained_line_rate(reading);
  if (!line) return;
  // A guest is not always told the truth about its link.
  const double fail = reading.run().node.is_virtual == true ? 0 : 0.6;
  weigh(reading, Reference::ceiling, *line * healthy_link_share, {0.68, fail});
}

/// Where a low figure can be normal, the ceiling is only noted, and a rule finds the loss.
void weigh_ceiling(const std::vector<Reading>& readings, Reading& reading) {
  const CaseInfo& info = *reading.info;
  const double speed = reading.figure.speed();
  if (info.fills_link() && info.place == "local" && info.family != "memcpy/duplex") {
    if (reading.gpu != nullptr) weigh_link(reading);
  } else if (info.kind == Kind::gpu_compute && reading.gpu != nullptr) {
    const auto clock = reading.figure.number("sm_mhz");
    if (clock > 0 && reading.gpu->max_sm_mhz > 0) {
      weigh(reading, Reference::ceiling, speed * *reading.gpu->max_sm_mhz / *clock, {});
    }
  } else if (info.kind == Kind::scaling) {
    const auto efficiency = scaling_efficiency(readings, reading);
    const bool judged = info.plain && info.family == "scaling/step";
    if (efficiency) {
      weigh(reading, Reference::ceiling, speed / *efficiency, {judged ? poor_scaling : 0, 0});
    }
  } else if (info.kind == Kind::wake && reading.reference == Reference::none) {
    const Reading* warm = find_reading(readings, id_with(info, "idle_ms", "0"), reading);
    if (warm != nullptr && warm != &reading) {
      weigh(reading, Reference::ceiling, warm->figure.speed(), {});
    }
  }
}

/// A case that only an older run had is out of date once a newer run finds the same part well.
void forget_mended(const FleetNode& node, std::vector<Reading>& readings) {
  const auto age = [&](const Reading& r) {
    return node.runs.end() - std::ranges::find(node.runs, &r.run());
  };
  for (Reading& old : readings) {
    if (!old.loss || &old.run() == node.runs.back()) continue;
    const CaseInfo& info = *old.info;
    bool mended = false;
    for (const Reading& now : readings) {
      const bool same_part = now.info->kind == info.kind ||
                             (info.kind == Kind::relayed_copy && now.info->kind == Kind::host_copy);
      if (!same_part || !info.gpu || !now.info->gpu || !info.involves(*now.info->gpu)) continue;
      if (now.info->tolerance.quorum > 0 || now.reference == Reference::none ||
          age(now) >= age(old))
        continue;
      mended = !now.loss;
      if (!mended) break;
    }
    if (mended && info.tolerance.quorum > 0) old.loss.reset();
  }
}

/// One low figure among the noisy cases that see the same part is noise.
void require_quorums(std::vector<Reading>& readings) {
  std::map<std::string_view, std::pair<double, double>> votes;  // Slow, and all.
  for (const Reading& reading : readings) {
    if (reading.loss && reading.info->tolerance.quorum > 0) votes[reading.info->vote];
  }
  for (const Reading& reading : readings) {
    const auto vote = votes.find(reading.info->vote);
    if (vote == votes.end() || reading.reference == Reference::none) continue;
    vote->second.first += reading.loss ? 1 : 0;
    ++vote->second.second;
  }
  for (Reading& reading : readings) {
    if (!reading.loss || reading.info->tolerance.quorum == 0) continue;
    const auto [slow, all] = votes[reading.info->vote];
    if (slow < reading.info->tolerance.quorum * all) reading.loss.reset();
  }
}

}  // namespace

std::vector<Reading> take_readings(const Fleet& fleet, const SeriesTable& table, std::size_t node) {
  const std::vector<Figure> figures = latest_figures(fleet.nodes[node]);
  std::vector<Reading> readings;
  readings.reserve(figures.size());
  for (std::size_t i = 0; i < figures.size(); ++i) {
    if (table.places[node][i] == SeriesTable::not_comparable) continue;
    const Series& series = table.series[table.places[node][i]];
    Reading& reading = readings.emplace_back(Reading{figures[i], &series, series.info});
    if (series.info->gpu) reading.gpu = reading.run().node.find_gpu(GpuIndex(*series.info->gpu));
    if (series.peers) weigh(reading, Reference::peers, *series.peers);
    if (series.baseline) weigh(reading, Reference::baseline, *series.baseline);
  }
  std::ranges::sort(readings, {}, [](const Reading& r) { return std::string_view(r.info->id); });
  weigh_siblings(readings);
  for (Reading& reading : readings) weigh_ceiling(readings, reading);
  require_quorums(readings);
  forget_mended(fleet.nodes[node], readings);
  return readings;
}

const Reading* find_reading(const std::vector<Reading>& readings, const std::string& id,
                            const Reading& beside) {
  const auto found = std::ranges::lower_bound(
      readings, id, {}, [](const Reading& r) -> const std::string& { return r.info->id; });
  const bool matches = found != readings.end() && found->info->id == id &&
                       &found->run() == &beside.run() &&
                       found->figure.unit() == beside.figure.unit();
  return matches ? &*found : nullptr;
}

std::string id_with(const CaseInfo& info, std::string_view key, std::string_view value) {
  std::string id = info.id;
  const auto part = id_part(info.id, key);
  return part ? id.replace(part->data() - info.id.data(), part->size(), value) : id;
}

std::optional<double> scaling_efficiency(const std::vector<Reading>& readings,
                                         const Reading& reading) {
  const CaseInfo& info = *reading.info;
  if (info.family == "scaling/all_reduce") return std::nullopt;  // Its rate does not grow with N.
  const bool pair = info.family == "scaling/pair";
  if (!pair && info.count < 2) return std::nullopt;
  if (const auto stated = reading.figure.number("efficiency"); pair && stated > 0) return stated;
  const Reading* one = find_reading(
      readings, pair ? "scaling/transfer/gpus:1" : id_with(info, "gpus", "1"), reading);
  if (one == nullptr) return std::nullopt;
  return reading.figure.speed() / one->figure.speed() / (pair ? 2 : info.count);
}

std::optional<double> trained_line_rate(const Reading& reading) {
  const auto whole = [&](const char* name) {
    return static_cast<int>(std::clamp(reading.figure.number(name).value_or(0), 0.0, 64.0));
  };
  return pcie_line_rate(whole("pcie_gen"), whole("pcie_width"));
}

std::string shown(const Reading& reading) { return shown(reading, reading.figure.speed()); }

std::string shown(const Reading& reading, double speed) {
  return format_figure(*reading.info, reading.series->turned(speed), reading.figure.unit());
}

std::string describe_loss(const Reading& reading) {
  const bool is_time = reading.figure.unit() == Unit::none;
  std::string text = fmt::format("{} {} {}", case_title(reading.info->id),
                                 is_time ? "took" : "gave", shown(reading));
  if (reading.reference == Reference::none) return text;
  const char* whose = reading.reference == Reference::peers      ? "its peers'"
                      : reading.reference == Reference::baseline ? "the baseline's"
                      : reading.reference == Reference::siblings ? "its siblings'"
                      : reading.info->kind == Kind::host_copy    ? "a healthy link's"
                      : reading.info->kind == Kind::gpu_compute  ? "the full clock's"
                                                                 : "the ideal";
  const std::string share =
      is_time ? fmt::format("{:.3g} times", 1 / reading.ratio) : percent(reading.ratio) + " of";
  return fmt::format("{}, {} {} {}", text, share, whose, shown(reading, reading.expected_speed()));
}

std::string percent(double share) { return fmt::format("{:.0f}%", 100 * share); }

}  // namespace nodegauge::analysis
