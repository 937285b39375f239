#pragma once

#include <string>
#include <utility>
#include <vector>

namespace nodegauge::analysis {

struct Cover {
  std::vector<std::string> nodes;
  bool proven = true;  ///< None is smaller. A search that grows too long ends with its best.
};

/// The fewest nodes that hold one end of every path.
Cover smallest_cover(const std::vector<std::pair<std::string, std::string>>& paths);

}  // namespace nodegauge::analysis
