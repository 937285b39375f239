#pragma once

#include <cstdint>
#include <functional>
#include <string>
#include <vector>

#include "support/simulated_node.hpp"

// Weekly runs of invented nodes, with faults planted in them. No figure here was measured.

namespace nodegauge::test {

/// The start of a week's round, as a result has it.
std::string week_date(int week, int minutes = 0);
/// The week in which a time lies.
int week_of(std::int64_t time);

using Nodes = std::vector<SimulatedNode>;
using WeeklyEdit = std::function<void(int week, Nodes& nodes)>;

/// The runs of gpu001 and so on, with two GPUs each. `edit` gets each week's healthy ones.
Nodes weekly(int nodes, int weeks, const WeeklyEdit& edit);

struct PlantedLoss {
  int node = 0;
  std::string component;
  int week = 0;        ///< The first that shows it.
  bool drift = false;  ///< It grows for 20 weeks to twice a step's size.
};

/// Nodes of four GPUs, in four types. Their devices differ by 2%, and each run by `noise`.
struct SimulatedYear {
  SimulatedYear(int nodes, double noise, std::uint64_t seed);

  static constexpr int weeks = 52;
  static constexpr double step = 0.9;

  results::Runs runs;
  /// Every fourth node has a step of one part, and every twentieth a drift, with no evidence why.
  std::vector<PlantedLoss> planted;
};

/// What `history` made of some years.
struct HistoryRates {
  int steps = 0;
  int steps_found = 0;  ///< On the right part.
  int steps_dated = 0;  ///< And as a step in the right week.
  int drifts = 0;
  int drifts_found = 0;  ///< As a drift that began within five weeks of its start.
  int nodes = 0;
  int false_alarms = 0;  ///< Nodes with any other change.

  void add(SimulatedYear year);
};

}  // namespace nodegauge::test
