#pragma once

#include <map>
#include <string>
#include <vector>

#include "analysis/assessment.hpp"

namespace nodegauge::analysis {

/// A figure that belongs to two nodes: the one that recorded it, and its `CaseInfo::peer`.
struct PairReading {
  std::size_t node;  ///< A place in `Fleet::nodes`.
  Assessment reading;
};

/// The second stage of judging, after each node's own: all nodes in front of the fleet's rules.
class FleetContext {
 public:
  const Fleet& fleet;
  std::vector<PairReading> pairs;
  std::vector<Finding> findings;  ///< Those of the first stage are here already.
  std::map<std::string, std::string>
      absent;  ///< The type of each node that is listed and has no run.
};

}  // namespace nodegauge::analysis
