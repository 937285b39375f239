#include "support/simulated_year.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <cmath>
#include <map>
#include <set>

#include "base/clock.hpp"
#include "history/history.hpp"

namespace nodegauge::test {
namespace {

constexpr std::int64_t first_monday = 1'767'571'200;  // 2026-01-05.
constexpr std::int64_t seconds_per_week = 7 * seconds_per_day;

/// A loss, and the pattern of the cases that it slows.
std::pair<PlantedLoss, std::string> plant(int node, bool drift, std::mt19937_64& random) {
  const std::uint64_t part = random() % 3;
  const std::string component =
      part == 0 ? fmt::format("numa:{}", random() % 2) : fmt::format("gpu:{}", random() % 4);
  const int week = drift ? 8 + static_cast<int>(random() % 24)
                         : 1 + static_cast<int>(random() % (SimulatedYear::weeks - 1));
  return {{node, component, week, drift},
          component + (part == 0   ? " host/memory"
                       : part == 1 ? " memory:pinned"
                                   : " compute/sustained")};
}

double speed_in(const PlantedLoss& loss, int week) {
  constexpr double drift_weeks = 20;
  if (week < loss.week) return 1;
  return std::pow(SimulatedYear::step,
                  loss.drift ? 2 * std::min(1.0, (week - loss.week + 1) / drift_weeks) : 1);
}

}  // namespace

std::string week_date(int week, int minutes) {
  return format_utc(first_monday + week * seconds_per_week + std::int64_t{60} * minutes);
}

int week_of(std::int64_t time) {
  return static_cast<int>((time - first_monday) / seconds_per_week);
}

Nodes weekly(int nodes, int weeks, const WeeklyEdit& edit) {
  Nodes runs;
  for (int week = 0; week < weeks; ++week) {
    Nodes fleet = simulated_fleet(nodes, {.gpus = 2}, 0.004, week + 1);
    for (int minute = 0; SimulatedNode& node : fleet) node.started = week_date(week, minute++);
    edit(week, fleet);
    runs.insert(runs.end(), fleet.begin(), fleet.end());
  }
  return runs;
}

SimulatedYear::SimulatedYear(int nodes, double noise, std::uint64_t seed)
    : runs(results::runs_from(SimulatedNode("").result())) {
  std::mt19937_64 random = seeded(seed);
  const results::Run healthy = runs.runs.front();
  runs.runs.clear();
  for (int number = 0; number < nodes; ++number) {
    results::Run own = healthy;
    own.node.name = fmt::format("gpu{:03}", number);
    own.node.type = fmt::format("type{}", 4 * number / nodes);
    for (Gpu& gpu : own.node.gpus) gpu.uuid = fmt::format("GPU-{}-{}", number, gpu.index.value);
    std::string pattern;
    if (number % 4 == 0 || number % 20 == 1)
      std::tie(planted.emplace_back(), pattern) = plant(number, number % 4 != 0, random);
    std::vector<bool> slowed;
    for (results::PackedCase& each : own.cases) {
      each.value *= random_factor(0.02, random);
      slowed.push_back(!pattern.empty() && matches(results::CaseResult(own, each).id(), pattern));
    }
    for (int week = 0; week < weeks; ++week) {
      results::Run& run = runs.runs.emplace_back(own);
      run.run_id = run.started = week_date(week, number);
      run.started_seconds = *parse_date(run.started);
      for (std::size_t i = 0; i < run.cases.size(); ++i)
        run.cases[i].value *=
            random_factor(noise, random) * (slowed[i] ? speed_in(planted.back(), week) : 1);
    }
  }
}

void HistoryRates::add(SimulatedYear year) {
  const history::History traced = history::trace(std::move(year.runs));
  nodes += static_cast<int>(traced.fleet.nodes.size());
  std::set<const history::Change*> expected;
  for (const PlantedLoss& loss : year.planted) {
    ++(loss.drift ? drifts : steps);
    const auto found = std::ranges::find_if(traced.changes, [&](const history::Change& change) {
      return change.nodes == std::vector<std::size_t>{static_cast<std::size_t>(loss.node)} &&
             change.falls() && change.component.text() == loss.component;
    });
    if (found == traced.changes.end()) continue;
    expected.insert(&*found);
    const int off = std::abs(week_of(found->since) - loss.week);
    steps_found += loss.drift ? 0 : 1;
    steps_dated += !loss.drift && !found->drift && off == 0 ? 1 : 0;
    drifts_found += loss.drift && found->drift && off <= 5 ? 1 : 0;
  }
  std::set<std::size_t> alarmed;
  for (const history::Change& change : traced.changes) {
    if (!expected.contains(&change)) alarmed.insert(change.nodes.begin(), change.nodes.end());
  }
  false_alarms += static_cast<int>(alarmed.size());
}

}  // namespace nodegauge::test
