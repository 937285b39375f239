#pragma once

#include <array>
#include <cstddef>
#include <optional>
#include <vector>

// Where a sequence of figures changes its level. Values are logarithms of speeds.

namespace nodegauge::history {

struct Shift {
  bool drift = false;   ///< It came little by little. Otherwise it is a step.
  std::size_t at = 0;   ///< The first value that shows it.
  std::size_t end = 0;  ///< The first at the new level. For a step, `at`.
  double before = 0;
  double after = 0;
  std::size_t lasted = 0;             ///< How many values the new level rests on.
  std::optional<std::size_t> undone;  ///< The first value after a loss that is back up.
  /// How badly a step fits one value earlier, at `at`, and one later. Those of several sequences
  /// add up.
  std::array<double, 3> misfit{};

  double size() const { return after - before; }
};

struct ShiftLimits {
  double noise;           ///< The standard deviation between runs.
  double least;           ///< The smallest shift that counts.
  double least_if_brief;  ///< The same where one of its sides has under three values.
};

/// A single value that its neighbours contradict is no shift. A rise that undoes a loss is part of
/// that loss.
std::vector<Shift> find_shifts(std::vector<double> values, const ShiftLimits& limits);

}  // namespace nodegauge::history
