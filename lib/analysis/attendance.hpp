#pragma once

#include <cstdint>
#include <vector>

#include "analysis/fleet.hpp"

// The nodes that did not report with the others.

namespace nodegauge::analysis {

struct StaleNode {
  std::size_t node;             ///< A place in `Fleet::nodes`.
  std::int64_t others;          ///< When others were last measured.
  bool missed_a_round = false;  ///< Those are measured again and again. Otherwise it is only older.
};

std::vector<StaleNode> stale_nodes(const Fleet& fleet);

/// "its newest result is of 2026-01-08, 7 days before others'".
std::string describe_staleness(const Fleet& fleet, const StaleNode& stale);

/// For a node that `fleet` could not measure.
Finding left_out_finding(const std::string& node, const std::string& reason);

}  // namespace nodegauge::analysis
