#pragma once

#include <map>

namespace nodegauge::measure::feed {

struct Knee {
  int cores = 0;
  bool at_least = false;  ///< The curve still rose at its last point, so more cores may do better.
};

/// The fewest cores that reach 90% of the best rate. `rates` has at least one entry.
Knee find_knee(const std::map<int, double>& rates);

}  // namespace nodegauge::measure::feed
