#pragma once

#include <cmath>
#include <optional>

namespace nodegauge::watch {

/// A weighted mean of the values that were known.
class Mean {
 public:
  using Stored = double;

  Mean() = default;
  explicit Mean(double value) : sum_(value), weight_(1) {}

  void add(std::optional<double> value, double weight) {
    if (!value) return;
    sum_ += *value * weight;
    weight_ += weight;
  }
  void add(const Mean& other) {
    sum_ += other.sum_;
    weight_ += other.weight_;
  }
  std::optional<double> value() const {
    return weight_ > 0 ? std::optional(sum_ / weight_) : std::nullopt;
  }
  double or_zero() const { return value().value_or(0); }

  /// Further digits would only make a file larger.
  std::optional<double> stored() const {
    const double scale = or_zero() >= 1e4 ? 1 : 1e3;
    return value() ? std::optional(std::round(or_zero() * scale) / scale) : std::nullopt;
  }

 private:
  double sum_ = 0;
  double weight_ = 0;
};

}  // namespace nodegauge::watch
