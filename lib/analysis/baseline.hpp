#pragma once

#include <array>
#include <map>
#include <string>
#include <string_view>
#include <vector>

#include <nodegauge/measurement.hpp>

namespace nodegauge::analysis {

/// In the order of `Unit`.
inline constexpr std::array<std::string_view, 3> unit_names{"seconds", "bytes_per_second",
                                                            "items_per_second"};

inline std::string unit_name(Unit unit) {
  return std::string(unit_names.at(static_cast<std::size_t>(unit)));
}

/// The version of the baseline file that this release writes, and the newest that it reads.
inline constexpr int baseline_format = 1;

/// What most nodes of a type say about themselves. `usual_facts.hpp` has the names.
struct UsualFacts {
  std::map<std::string, double> numbers;
  std::map<std::string, std::map<std::string, int>> texts;  ///< How many nodes have each value.
};

struct BaselineFigure {
  std::string id;
  std::string like;  ///< The conditions that a figure must share to be compared with this one.
  Unit unit = Unit::none;
  double median = 0;
  double spread = 0;  ///< Between devices, as a share.
};

struct BaselineType {
  std::string name;
  std::string cpu_model;
  UsualFacts usual;
  std::vector<BaselineFigure> figures;
};

using Baseline = std::vector<BaselineType>;

/// Throws `UsageError`.
Baseline parse_baseline(std::string_view text);

std::string to_json(const Baseline& baseline);

}  // namespace nodegauge::analysis
