#pragma once

#include <map>
#include <string>
#include <vector>

#include "analysis/pairs.hpp"

namespace nodegauge::analysis {

/// The second stage of judging, after each node's own: all nodes in front of the fleet's rules.
class FleetContext {
 public:
  const Fleet& fleet;
  std::vector<PairTest> pairs;
  std::vector<Finding> findings;  ///< Those of the first stage are here already.
  std::map<std::string, std::string>
      absent;  ///< The type of each node that is listed and has no run.
  std::vector<Unchecked> unchecked;
};

}  // namespace nodegauge::analysis
