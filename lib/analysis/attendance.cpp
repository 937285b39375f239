#include "analysis/attendance.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <numeric>
#include <ranges>

#include "analysis/causes/table.hpp"
#include "analysis/usual_facts.hpp"
#include "base/clock.hpp"

namespace nodegauge::analysis {
namespace {

/// Runs that are closer than this are one round, as when a suspect is measured again.
constexpr std::int64_t shortest_interval = seconds_per_day / 2;

/// When most of some nodes were last measured, and how long after the round before. 0 if unknown.
struct Rhythm {
  std::int64_t last = 0;
  std::int64_t interval = 0;
};

Rhythm rhythm_of(const Fleet& fleet, const std::vector<std::size_t>& nodes) {
  std::vector<double> lasts;
  std::vector<double> intervals;
  for (const std::size_t node : nodes) {
    const std::vector<const Run*>& runs = fleet.nodes[node].runs;
    const std::int64_t last = runs.back()->started_seconds;
    if (last == 0) continue;
    lasts.push_back(static_cast<double>(last));
    for (const Run* run : runs | std::views::reverse) {
      if (run->started_seconds == 0 || last - run->started_seconds < shortest_interval) continue;
      intervals.push_back(static_cast<double>(last - run->started_seconds));
      break;
    }
  }
  if (lasts.empty()) return {};
  const bool repeated = 2 * intervals.size() > lasts.size();
  return {static_cast<std::int64_t>(upper_median(lasts)),
          repeated ? static_cast<std::int64_t>(upper_median(intervals)) : 0};
}

/// Those of some nodes that were measured a round or more after most of them.
std::vector<std::size_t> ahead_of(const Fleet& fleet, std::vector<std::size_t> nodes,
                                  std::int64_t last, std::int64_t round) {
  std::erase_if(nodes, [&](std::size_t node) {
    return fleet.nodes[node].runs.back()->started_seconds < last + round;
  });
  return nodes;
}

}  // namespace

std::vector<StaleNode> stale_nodes(const Fleet& fleet) {
  // A queue can spread one round over days. Both are guesses.
  constexpr std::int64_t older_without_rounds = 6 * seconds_per_day;
  constexpr double share_for_another_type = 0.9;
  std::vector<std::size_t> all(fleet.nodes.size());
  std::iota(all.begin(), all.end(), 0);
  const Rhythm of_fleet = rhythm_of(fleet, all);
  std::vector<StaleNode> stale;
  for (const NodeType& type : fleet.types) {
    const Rhythm of_type = rhythm_of(fleet, type.nodes);
    const std::vector<std::size_t> ahead =
        ahead_of(fleet, type.nodes, of_type.last,
                 of_type.interval > 0 ? of_type.interval * 9 / 10 : older_without_rounds);
    const Rhythm of_ahead = rhythm_of(fleet, ahead);
    // Fewer may only have been measured again after a repair.
    const bool was_a_round =
        of_ahead.interval > 0 && ahead.size() > 1 && 5 * ahead.size() >= type.nodes.size();
    for (const std::size_t node : type.nodes) {
      const std::int64_t own = fleet.nodes[node].runs.back()->started_seconds;
      if (own == 0) continue;
      const std::int64_t behind = of_type.last - own;
      if (of_type.interval > 0 ? behind >= std::max(shortest_interval, of_type.interval / 2)
                               : behind >= older_without_rounds) {
        stale.push_back({node, of_type.last, of_type.interval > 0});
      } else if (of_fleet.interval > 0 &&
                 static_cast<double>(of_fleet.last - own) >=
                     share_for_another_type *
                         static_cast<double>(std::max(of_fleet.interval, of_type.interval))) {
        stale.push_back({node, of_fleet.last, true});
      } else if (!ahead.empty() && !std::ranges::binary_search(ahead, node)) {
        stale.push_back({node, of_ahead.last, was_a_round});
      }
    }
  }
  return stale;
}

std::string describe_staleness(const Fleet& fleet, const StaleNode& stale) {
  const std::int64_t own = fleet.nodes[stale.node].runs.back()->started_seconds;
  const std::int64_t days = (stale.others - own + seconds_per_day / 2) / seconds_per_day;
  return fmt::format("its newest result is of {}, {} day{} before others'", format_utc(own, "%F"),
                     days, days == 1 ? "" : "s");
}

Finding left_out_finding(const std::string& node, const std::string& reason) {
  return {.node = node,
          .component = Component().text(),
          .severity = Severity::warn,
          .cause = std::string(cause::not_measured.id),
          .evidence = fmt::format("Slurm ran no job on it to its end: {}.", reason),
          .action = reason == results::powered_down
                        ? "`fleet --power-up` has Slurm boot it."
                        : "Once that is out of the way, the same `fleet` command measures it."};
}

}  // namespace nodegauge::analysis
