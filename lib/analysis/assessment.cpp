#include "analysis/assessment.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <map>

#include "analysis/references.hpp"
#include "base/units.hpp"

namespace nodegauge::analysis {
namespace {

/// A case that only an older run had is out of date once a newer run finds the same part well.
void forget_mended(const FleetNode& node, std::vector<Assessment>& readings) {
  const auto age = [&](const Assessment& r) {
    return node.runs.end() - std::ranges::find(node.runs, &r.run());
  };
  for (Assessment& old : readings) {
    if (!old.loss || &old.run() == node.runs.back()) continue;
    const CaseInfo& info = *old.info;
    bool mended = false;
    for (const Assessment& now : readings) {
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
void require_quorums(std::vector<Assessment>& readings) {
  std::map<std::uint32_t, std::pair<double, double>> votes;  // Slow, and all.
  for (const Assessment& reading : readings) {
    if (reading.loss && reading.info->tolerance.quorum > 0) votes[reading.info->vote];
  }
  for (const Assessment& reading : readings) {
    const auto vote = votes.find(reading.info->vote);
    if (vote == votes.end() || reading.reference == Reference::none) continue;
    vote->second.first += reading.loss ? 1 : 0;
    ++vote->second.second;
  }
  for (Assessment& reading : readings) {
    if (!reading.loss || reading.info->tolerance.quorum == 0) continue;
    const auto [slow, all] = votes[reading.info->vote];
    if (slow < reading.info->tolerance.quorum * all) reading.loss.reset();
  }
}

}  // namespace

Judgement Assessment::telling() const {
  const bool has_peers = reference == Reference::peers || reference == Reference::baseline;
  const bool by_rule = alone.loss && shown;
  const bool says_more = alone.basis != nullptr && !alone.basis->is_floor && !has_peers;
  return !loss && (by_rule || says_more) ? alone : Judgement{basis, ratio, loss};
}

std::vector<Assessment> assess(const Fleet& fleet, const SeriesTable& table, std::size_t node,
                               std::vector<CaseResult>& cached) {
  std::vector<Assessment> readings;
  readings.reserve(table.slots[node]->size());
  for (const Slot& slot : *table.slots[node]) {
    const CaseResult figure = slot.in(fleet.nodes[node]);
    if (slot.series == Slot::not_comparable) {
      cached.push_back(figure);
      continue;
    }
    const Series& series = table.series[slot.series];
    Assessment& reading = readings.emplace_back(Assessment{figure, &series, series.info});
    if (const auto& past = table.past[node]; !past.empty()) {
      if (const auto& own = past[&slot - table.slots[node]->data()]) reading.past = &*own;
    }
    if (series.info->gpu) reading.gpu = reading.run().node.find_gpu(GpuIndex(*series.info->gpu));
  }
  compare_to_references(fleet, readings);
  require_quorums(readings);
  forget_mended(fleet.nodes[node], readings);
  return readings;
}

const Assessment* find_reading(const std::vector<Assessment>& readings, const CaseId& id,
                               const Assessment& beside) {
  const auto found = std::ranges::lower_bound(
      readings, id.text(), {},
      [](const Assessment& r) -> const std::string& { return r.info->id.text(); });
  const bool matches = found != readings.end() && found->info->id.text() == id.text() &&
                       &found->run() == &beside.run() &&
                       found->figure.unit() == beside.figure.unit();
  return matches ? &*found : nullptr;
}

std::optional<double> scaling_efficiency(const std::vector<Assessment>& readings,
                                         const Assessment& reading) {
  const CaseInfo& info = *reading.info;
  if (info.is(family::all_reduce)) return std::nullopt;  // Its rate does not grow with N.
  const bool pair = info.is(family::gpu_pair);
  if (!pair && info.count < 2) return std::nullopt;
  if (const auto stated = reading.figure.number(evidence::efficiency); pair && stated > 0)
    return stated;
  const Assessment* one = find_reading(
      readings, pair ? CaseId(family::transfer_stage, {1}) : info.id.with(id_key::gpus, 1),
      reading);
  if (one == nullptr) return std::nullopt;
  return reading.figure.speed() / one->figure.speed() / (pair ? 2 : info.count);
}

std::optional<double> trained_line_rate(const Assessment& reading) {
  const auto whole = [&](JudgedKey<double> key) {
    return static_cast<int>(std::clamp(reading.figure.number(key).value_or(0), 0.0, 64.0));
  };
  return pcie_line_rate(whole(evidence::pcie_gen), whole(evidence::pcie_width));
}

std::string shown(const Assessment& reading) { return shown(reading, reading.figure.speed()); }

std::string shown(const Assessment& reading, double speed) {
  return format_figure(reading.info->id.family(), reading.series->turned(speed),
                       reading.figure.unit());
}

std::string describe_loss(const Assessment& reading) {
  const bool is_time = reading.figure.unit() == Unit::none;
  std::string text = fmt::format("{} {} {}", case_title(reading.info->id),
                                 is_time ? "took" : "gave", shown(reading));
  if (reading.figure.number(evidence::remeasured)) text += " when measured twice";
  if (reading.reference == Reference::none) return text;
  const std::string share =
      is_time ? fmt::format("{:.3g} times", 1 / reading.ratio) : percent(reading.ratio) + " of";
  const std::string_view whose =
      is_time && reading.basis->is_floor ? "the longest expected" : reading.basis->whose;
  return fmt::format("{}, {} {} {}", text, share, whose, shown(reading, reading.expected_speed()));
}

std::string percent(double share) { return fmt::format("{:.0f}%", 100 * share); }

}  // namespace nodegauge::analysis
