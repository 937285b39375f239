#include "analysis/past.hpp"

#include <algorithm>
#include <cmath>
#include <numbers>
#include <ranges>
#include <unordered_map>

#include "analysis/conditions.hpp"
#include "base/parallel.hpp"
#include "base/statistics.hpp"

namespace nodegauge::analysis {
namespace {

/// So many of the first runs count, and so many of the last. Were it the median of all, a loss
/// would vanish once it was older than half of them.
constexpr std::size_t runs_at_each_end = 8;

/// Another card is held to its peers, and not to the one that it replaced.
bool is_same_card(const CaseResult& first, const CaseResult& second, const CaseInfo& info) {
  if (!info.gpu) return true;
  const Gpu* one = first.run().node.find_gpu(GpuIndex(*info.gpu));
  const Gpu* other = second.run().node.find_gpu(GpuIndex(*info.gpu));
  return one == nullptr || other == nullptr || one->uuid == other->uuid;
}

/// The logarithm of the speed of some runs: their median or, if the first few were far faster than
/// the last, theirs. A loss must not become the norm only because few runs came before it.
double level_of(const std::vector<double>& logs, const CaseInfo& info) {
  constexpr double far_faster = 0.1;  // Five times the usual scatter between runs.
  const double middle = median(logs);
  if (info.tolerance.quorum > 0) return middle;
  const double least = std::max(far_faster, 2 * info.tolerance.warn_floor);
  const double latest = logs.back();
  const auto end = std::ranges::find_if(logs, [&](double log) { return log < latest + least; });
  return end == logs.begin() ? middle : std::max(middle, median({logs.begin(), end}));
}

/// For each slot of a node, with the spread of its own earlier figures where they are several.
std::vector<std::optional<Expected>> past_of(const Fleet& fleet, const FleetNode& node,
                                             const std::vector<Slot>& slots) {
  std::unordered_map<results::TextId, std::size_t> places;
  for (std::size_t i = 0; i < slots.size(); ++i) {
    if (slots[i].series != Slot::not_comparable) places[slots[i].in(node).shape().id] = i;
  }
  Likeness likeness(fleet);
  std::vector<std::optional<Expected>> past(slots.size());
  const auto take = [&](const auto& runs) {
    std::vector<std::vector<double>> logs(slots.size());
    std::size_t open = places.size();
    for (const Run* run : runs) {
      if (open == 0) break;
      for (const CaseResult& old : run->figures()) {
        const auto place = places.find(old.shape().id);
        if (place == places.end() || !old.ok() || logs[place->second].size() == runs_at_each_end)
          continue;
        const CaseResult now = slots[place->second].in(node);
        const CaseInfo& info = fleet.info(now);
        if (!is_earlier(*run, now.run()) || !likeness.same_conditions(old, now) ||
            !is_same_card(old, now, info) || is_cached_by_accident(old, info))
          continue;
        logs[place->second].push_back(std::log(old.speed()));
        open -= logs[place->second].size() == runs_at_each_end ? 1 : 0;
      }
    }
    for (std::size_t i = 0; i < slots.size(); ++i) {
      if (logs[i].empty()) continue;
      constexpr std::size_t enough_for_a_spread = 4;
      const Expected own{std::exp(level_of(logs[i], fleet.info(slots[i].in(node)))),
                         logs[i].size() < enough_for_a_spread ? 0 : robust_deviation(logs[i])};
      if (!past[i] || own.speed > past[i]->speed) past[i] = own;
    }
  };
  take(node.runs);
  if (node.runs.size() > runs_at_each_end + 1) take(node.runs | std::views::reverse);
  return past;
}

/// How far figures move between runs, apart from what they all do together. As with peers, a few
/// of them are taken to come with more that vary by 2%.
double spread_between_runs(const std::vector<double>& moves) {
  constexpr double assumed = 0.02 * std::numbers::sqrt2;
  constexpr double assumed_moves = 12;
  const double seen = robust_deviation(moves);
  const auto free = static_cast<double>(moves.size() - 1);
  return std::sqrt((free * seen * seen + assumed_moves * assumed * assumed) /
                   (free + assumed_moves));
}

}  // namespace

std::uint32_t Likeness::conditions(const CaseResult& figure) {
  const Run& run = figure.run();
  const CaseInfo& info = fleet_.info(figure);
  const auto [known, added] = known_.try_emplace({&run, info.conditions});
  if (added) known->second = texts_.add(conditions_of(run, info) + ";" + run.program).second;
  return known->second;
}

bool Likeness::same_conditions(const CaseResult& first, const CaseResult& second) {
  return first.unit() == second.unit() && first.shape().setup == second.shape().setup &&
         conditions(first) == conditions(second);
}

void attach_past(const Fleet& fleet, SeriesTable& table) {
  table.past.resize(fleet.nodes.size());
  if (std::ranges::all_of(fleet.nodes, [](const FleetNode& node) { return node.runs.size() == 1; }))
    return;
  parallel_for(fleet.nodes.size(), [&] {
    return [&](std::size_t node) {
      if (fleet.nodes[node].runs.size() > 1)
        table.past[node] = past_of(fleet, fleet.nodes[node], *table.slots[node]);
    };
  });
  const auto each_past = [&](const auto& visit) {
    for (std::size_t node = 0; node < fleet.nodes.size(); ++node) {
      for (std::size_t i = 0; i < table.past[node].size(); ++i) {
        const Slot& slot = (*table.slots[node])[i];
        if (table.past[node][i])
          visit(*table.past[node][i], table.series[slot.series].pool, slot.in(fleet.nodes[node]));
      }
    }
  };
  std::unordered_map<std::size_t, std::vector<double>> moves;
  each_past([&](const Expected& past, std::size_t pool, const CaseResult& now) {
    moves[pool].push_back(std::log(now.speed() / past.speed));
  });
  std::unordered_map<std::size_t, double> spreads;
  for (const auto& [pool, own] : moves) spreads[pool] = spread_between_runs(own);
  each_past([&](Expected& past, std::size_t pool, const CaseResult& /*now*/) {
    past.spread = std::max(past.spread, spreads[pool]);
  });
}

}  // namespace nodegauge::analysis
