#pragma once

#include <cstdint>
#include <map>
#include <optional>
#include <string>
#include <vector>

#include "analysis/case_info.hpp"
#include "analysis/fleet.hpp"

namespace nodegauge::analysis {

/// What a figure should be.
struct Expected {
  double speed = 0;   ///< As `CaseResult::speed`.
  double spread = 0;  ///< Between healthy devices or runs, as a share.
};

/// The figures that the nodes of one type gave for one case under like conditions.
struct Series {
  const CaseInfo* info = nullptr;
  std::size_t type = 0;
  std::string like;
  Unit unit = Unit::none;
  std::size_t pool = 0;  ///< The same for the series that differ only in their GPU or NUMA node.

  std::size_t count = 0;
  Expected middle;                ///< Of this series alone, however few its figures.
  std::optional<Expected> peers;  ///< Where another node gave a figure to the pool.
  std::optional<Expected> baseline;

  /// A speed as a figure, or the reverse.
  double turned(double number) const { return unit == Unit::none ? 1 / number : number; }
};

/// How fast a shared file system is over one kind of connection, on nodes of any type.
struct Route {
  double bits_per_second = 0;
  bool rdma = false;
  double speed = 0;
};

/// Where one of a node's `latest_figures` lies, and what it is compared with.
struct Slot {
  std::uint32_t order;   ///< As `CaseInfo::order`.
  std::uint32_t run;     ///< A place in `FleetNode::runs`.
  std::uint32_t packed;  ///< A place in `Run::cases`.
  std::uint32_t series;  ///< A place in `SeriesTable::series`, or `not_comparable`.

  static constexpr std::uint32_t not_comparable = -1;

  CaseResult in(const FleetNode& node) const {
    return {*node.runs[run], node.runs[run]->cases[packed]};
  }
  auto operator<=>(const Slot&) const = default;
};

/// The references that a fleet gives for its own figures.
struct SeriesTable {
  std::vector<Series> series;
  /// Like nodes have the same slots, in order of case id. The values are places in `Fleet::nodes`.
  std::map<std::vector<Slot>, std::vector<std::size_t>> layouts;
  std::vector<const std::vector<Slot>*> slots;  ///< For each node.
  /// What each of those gave in earlier runs. Empty for a node with one run.
  std::vector<std::vector<std::optional<Expected>>> past;
  /// By case id and setup.
  std::map<std::pair<std::string, std::string>, std::vector<Route>> routes;
};

SeriesTable build_series(const Fleet& fleet);

Baseline make_baseline(const Fleet& fleet, const SeriesTable& table);

}  // namespace nodegauge::analysis
