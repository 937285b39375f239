#include "measure/feed/knee.hpp"

#include <algorithm>

namespace nodegauge::measure::feed {

Knee find_knee(const std::map<int, double>& rates) {
  double best = 0;
  for (const auto& [cores, rate] : rates) best = std::max(best, rate);
  const auto knee =
      std::ranges::find_if(rates, [&](const auto& point) { return point.second >= 0.9 * best; });
  return {knee->first, std::next(knee) == rates.end()};
}

}  // namespace nodegauge::measure::feed
