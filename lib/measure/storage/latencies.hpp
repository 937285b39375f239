#pragma once

#include <array>
#include <bit>
#include <cstdint>
#include <optional>

#include "base/clock.hpp"

namespace nodegauge::measure::storage {

/// A histogram of times with 32 buckets to each power of two, so a percentile is within 2%.
class Latencies {
 public:
  void add(Clock::duration time) {
    const auto ns = static_cast<std::uint64_t>(std::chrono::nanoseconds(time).count());
    const int shift = std::max(0, static_cast<int>(std::bit_width(ns)) - 1 - fraction_bits);
    const std::size_t bucket = (static_cast<std::size_t>(shift) << fraction_bits) + (ns >> shift);
    ++counts_[std::min(bucket, counts_.size() - 1)];
  }

  void merge(const Latencies& other);

  /// The time in seconds that `share` of the entries did not exceed. Empty if they are too few for
  /// one to lie beyond it.
  std::optional<double> percentile(double share) const;

 private:
  static constexpr int fraction_bits = 5;
  std::array<std::uint64_t, (36 << fraction_bits)> counts_{};  ///< Up to 18 minutes.
};

}  // namespace nodegauge::measure::storage
