#pragma once

#include <cstdint>
#include <deque>
#include <map>
#include <optional>
#include <string>
#include <vector>

#include "analysis/case_info.hpp"
#include "analysis/fleet.hpp"

namespace nodegauge::analysis {

/// What a figure should be.
struct Norm {
  double speed = 0;   ///< As `Figure::speed`.
  double spread = 0;  ///< Between healthy devices, as a share.
};

/// The figures that the nodes of one type gave for one case under like conditions.
struct Series {
  const CaseInfo* info = nullptr;
  std::size_t type = 0;
  std::string like;
  Unit unit = Unit::none;
  std::size_t pool = 0;  ///< The same for the series that differ only in their GPU or NUMA node.

  std::size_t count = 0;
  Norm middle;                ///< Of this series alone, however few its figures.
  std::optional<Norm> peers;  ///< Where another node gave a figure to the pool.
  std::optional<Norm> baseline;

  /// A speed as a figure, or the reverse.
  double turned(double number) const { return unit == Unit::none ? 1 / number : number; }
};

/// How fast a shared file system is over one kind of connection, on nodes of any type.
struct Route {
  double bits_per_second = 0;
  bool rdma = false;
  double speed = 0;
};

/// The references that a fleet gives for its own figures.
struct SeriesTable {
  std::deque<CaseInfo> cases;
  std::vector<Series> series;
  /// For each node, the place in `series` of each of its `latest_figures`, or `not_comparable`.
  std::vector<std::vector<std::uint32_t>> places;
  /// By case id and setup.
  std::map<std::pair<std::string, std::string>, std::vector<Route>> routes;

  static constexpr std::uint32_t not_comparable = -1;
};

SeriesTable build_series(const Fleet& fleet);

Baseline make_baseline(const Fleet& fleet, const SeriesTable& table);

}  // namespace nodegauge::analysis
