#pragma once

#include <span>
#include <vector>

// Each of these needs at least one value.

namespace nodegauge {

/// The value below which `share` of the values lie, interpolated between neighbours.
double quantile(std::vector<double> values, double share);

double median(std::vector<double> values);

double mean(std::span<const double> values);

/// The median absolute deviation, scaled to estimate a normal distribution's standard deviation.
double robust_deviation(std::vector<double> values);

struct FittedLine {
  double intercept = 0;
  double slope = 0;
};

/// The line with the least squared relative error, so that small and large `y` count alike. Needs
/// two different `x`, and positive `y`.
FittedLine fit_relative(std::span<const double> x, std::span<const double> y);

}  // namespace nodegauge
