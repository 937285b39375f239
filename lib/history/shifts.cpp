#include "history/shifts.hpp"

#include <algorithm>
#include <cmath>
#include <limits>

#include "base/statistics.hpp"

namespace nodegauge::history {
namespace {

/// What one more level must save, in squared standard deviations. Chance gives that about once in
/// 30,000 sequences, and a node has about a hundred.
constexpr double price_of_a_level = 21;
/// A ramp is at least this many runs long, and must fit by this much better than steps do. Set on
/// the simulated year of docs/figures.md.
constexpr std::size_t shortest_ramp = 6;
constexpr double price_of_a_ramp = 10;

/// Sums over any range of values, in units of the noise.
class Sums {
 public:
  Sums(const std::vector<double>& values, double noise) : sums_(values.size() + 1) {
    for (std::size_t i = 0; i < values.size(); ++i) {
      const double y = (values[i] - values.front()) / noise;
      sums_[i + 1] = {sums_[i].y + y, sums_[i].yy + y * y,
                      sums_[i].iy + static_cast<double>(i) * y};
    }
  }

  /// The squared error of one level.
  double flat(std::size_t from, std::size_t to) const {
    const double sum = sums_[to].y - sums_[from].y;
    return sums_[to].yy - sums_[from].yy - sum * sum / static_cast<double>(to - from);
  }

  /// That of one level up to the value `top`, another from the value `foot`, and a line between.
  double ramp(std::size_t from, std::size_t top, std::size_t foot, std::size_t to) const {
    // A regression on x, which is 0 up to `top` and 1 from `foot` on.
    const auto length = static_cast<double>(foot - top);
    const auto low = static_cast<double>(to - foot);
    const auto count = static_cast<double>(to - from);
    const double x = (length - 1) / 2 + low;
    const double xx = (length - 1) * (2 * length - 1) / (6 * length) + low;
    const double xy = (sums_[foot].iy - sums_[top].iy -
                       static_cast<double>(top) * (sums_[foot].y - sums_[top].y)) /
                          length +
                      sums_[to].y - sums_[foot].y;
    const double shared = xy - x * (sums_[to].y - sums_[from].y) / count;
    return flat(from, to) - shared * shared / (xx - x * x / count);
  }

 private:
  struct Sum {
    double y = 0;
    double yy = 0;
    double iy = 0;
  };
  std::vector<Sum> sums_;
};

void smooth_blips(std::vector<double>& values, double noise) {
  constexpr double deviations = 3;
  for (std::size_t i = 1; i + 1 < values.size(); ++i) {
    const auto [low, high] = std::minmax({values[i - 1], values[i + 1]});
    if (values[i] < low - deviations * noise || values[i] > high + deviations * noise)
      values[i] = std::clamp(values[i], low, high);
  }
}

/// Where each level starts, and the end: the cheapest partition, by dynamic programming.
std::vector<std::size_t> partition(const Sums& sums, std::size_t count) {
  if (sums.flat(0, count) <= price_of_a_level) return {0, count};
  std::vector<double> cost(count + 1, std::numeric_limits<double>::infinity());
  std::vector<std::size_t> start(count + 1);
  cost[0] = 0;
  for (std::size_t to = 1; to <= count; ++to) {
    for (std::size_t from = 0; from < to; ++from) {
      const double total = cost[from] + sums.flat(from, to) + price_of_a_level;
      if (total >= cost[to]) continue;
      cost[to] = total;
      start[to] = from;
    }
  }
  std::vector<std::size_t> bounds{count};
  while (bounds.back() > 0) bounds.push_back(start[bounds.back()]);
  std::ranges::reverse(bounds);
  return bounds;
}

class Levels {
 public:
  Levels(const std::vector<double>& values, double noise)
      : values_(values), sums_(values, noise), bounds_(partition(sums_, values.size())) {}

  /// Steps in one direction, one after another, may be a single drift.
  std::vector<Shift> shifts() const {
    std::vector<Shift> found;
    for (std::size_t first = 1; first + 1 < bounds_.size();) {
      std::size_t last = first;
      while (last + 2 < bounds_.size() && falls(last + 1) == falls(first)) ++last;
      std::optional<Shift> drift = drift_over(first, last);
      // A drift may also end in a step.
      while (!drift && last > first) drift = drift_over(first, --last);
      found.push_back(drift.value_or(step_at(first)));
      first = last + 1;
    }
    return found;
  }

  /// The start of the first later level that is nearer to the one before a loss.
  std::optional<std::size_t> undoing(const Shift& loss) const {
    for (std::size_t i = 1; i + 1 < bounds_.size(); ++i) {
      if (bounds_[i] > loss.end &&
          level(bounds_[i], bounds_[i + 1]) > (loss.before + loss.after) / 2)
        return bounds_[i];
    }
    return std::nullopt;
  }

 private:
  double level(std::size_t from, std::size_t to) const {
    return median({values_.begin() + static_cast<std::ptrdiff_t>(from),
                   values_.begin() + static_cast<std::ptrdiff_t>(to)});
  }
  bool falls(std::size_t bound) const { return step_at(bound).size() < 0; }

  Shift step_at(std::size_t bound) const {
    const std::size_t from = bounds_[bound - 1];
    const std::size_t at = bounds_[bound];
    const std::size_t to = bounds_[bound + 1];
    Shift step{
        .at = at, .end = at, .before = level(from, at), .after = level(at, to), .lasted = to - at};
    for (std::size_t i = 0; i < step.misfit.size(); ++i) {
      const std::size_t other = at + i - 1;
      step.misfit.at(i) = other == from || other == to
                              ? sums_.flat(from, to)
                              : sums_.flat(from, other) + sums_.flat(other, to);
    }
    return step;
  }

  std::optional<Shift> drift_over(std::size_t first, std::size_t last) const {
    const std::size_t from = bounds_[first - 1];
    const std::size_t to = bounds_[last + 1];
    double best = price_of_a_level * static_cast<double>(last - first) - price_of_a_ramp;
    for (std::size_t i = first - 1; i <= last; ++i) best += sums_.flat(bounds_[i], bounds_[i + 1]);
    std::optional<Shift> drift;
    const std::size_t stride = 1 + (to - from) / 100;
    for (std::size_t top = from; top + shortest_ramp < to; top += stride) {
      for (std::size_t back = 0; top + shortest_ramp + back < to; back += stride) {
        const double misfit = sums_.ramp(from, top, to - 1 - back, to);
        if (misfit >= best) continue;
        best = misfit;
        drift = Shift{.drift = true, .at = top + 1, .end = to - 1 - back, .lasted = to - top - 1};
      }
    }
    if (!drift) return drift;
    constexpr std::size_t fewest = 3;
    drift->before = level(from, std::max(drift->at, from + fewest));
    drift->after = level(std::min(drift->end, to - fewest), to);
    return drift;
  }

  const std::vector<double>& values_;
  Sums sums_;
  std::vector<std::size_t> bounds_;
};

}  // namespace

std::vector<Shift> find_shifts(std::vector<double> values, const ShiftLimits& limits) {
  constexpr std::size_t enough = 3;
  if (values.size() < 2) return {};
  if (const auto [low, high] = std::ranges::minmax(values); high - low < limits.least) return {};
  smooth_blips(values, limits.noise);
  const Levels levels(values, limits.noise);
  std::vector<Shift> kept;
  for (Shift& shift : levels.shifts()) {
    const bool brief = shift.lasted < enough || shift.at < enough;
    if (std::abs(shift.size()) < (brief ? limits.least_if_brief : limits.least)) continue;
    if (shift.size() < 0) shift.undone = levels.undoing(shift);
    const auto is_undone_by_it = [&](const Shift& loss) {
      return loss.undone >= shift.at && loss.undone <= shift.end;
    };
    if (shift.size() < 0 || std::ranges::none_of(kept, is_undone_by_it)) kept.push_back(shift);
  }
  return kept;
}

}  // namespace nodegauge::history
