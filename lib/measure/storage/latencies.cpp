#include "measure/storage/latencies.hpp"

#include <cmath>
#include <numeric>

namespace nodegauge::measure::storage {

void Latencies::merge(const Latencies& other) {
  for (std::size_t i = 0; i < counts_.size(); ++i) counts_[i] += other.counts_[i];
}

std::optional<double> Latencies::percentile(double share) const {
  const std::uint64_t total = std::accumulate(counts_.begin(), counts_.end(), std::uint64_t{0});
  const auto rank = static_cast<std::uint64_t>(std::ceil(share * static_cast<double>(total)));
  if (rank >= total) return std::nullopt;
  std::size_t bucket = 0;
  for (std::uint64_t seen = counts_[0]; seen < rank;) seen += counts_[++bucket];
  const int shift = std::max(0, static_cast<int>(bucket >> fraction_bits) - 1);
  const std::uint64_t least = (bucket - (static_cast<std::size_t>(shift) << fraction_bits))
                              << shift;
  const std::uint64_t middle = least + (std::uint64_t{1} << shift) / 2;
  return static_cast<double>(middle) / 1e9;
}

}  // namespace nodegauge::measure::storage
