#include "base/statistics.hpp"

#include <algorithm>
#include <cmath>
#include <numeric>
#include <stdexcept>

namespace nodegauge {

double quantile(std::vector<double> values, double share) {
  if (values.empty()) throw std::logic_error("a quantile of no values");
  const double position = share * static_cast<double>(values.size() - 1);
  const auto below = values.begin() + static_cast<std::ptrdiff_t>(position);
  std::nth_element(values.begin(), below, values.end());
  if (below + 1 == values.end()) return *below;
  const double above = *std::min_element(below + 1, values.end());
  return std::lerp(*below, above, position - std::floor(position));
}

double median(std::vector<double> values) { return quantile(std::move(values), 0.5); }

double mean(std::span<const double> values) {
  return std::accumulate(values.begin(), values.end(), 0.0) / static_cast<double>(values.size());
}

double robust_deviation(std::vector<double> values) {
  constexpr double normal_scale = 1.4826;
  const double centre = median(values);
  for (double& value : values) value = std::abs(value - centre);
  return normal_scale * median(std::move(values));
}

FittedLine fit_relative(std::span<const double> x, std::span<const double> y) {
  const auto weighted_sum = [&](auto term) {
    double sum = 0;
    for (std::size_t i = 0; i < x.size(); ++i) sum += term(i) / (y[i] * y[i]);
    return sum;
  };
  const double weight = weighted_sum([](std::size_t) { return 1.0; });
  const double mid_x = weighted_sum([&](std::size_t i) { return x[i]; }) / weight;
  const double mid_y = weighted_sum([&](std::size_t i) { return y[i]; }) / weight;
  const double slope =
      weighted_sum([&](std::size_t i) { return (x[i] - mid_x) * (y[i] - mid_y); }) /
      weighted_sum([&](std::size_t i) { return (x[i] - mid_x) * (x[i] - mid_x); });
  return {mid_y - slope * mid_x, slope};
}

}  // namespace nodegauge
