#pragma once

#include <optional>
#include <vector>

#include "analysis/fleet.hpp"

// Whether a finding is new, was there before, or is gone.

namespace nodegauge::analysis {

/// As `Finding::status` has them.
namespace status {
inline constexpr std::string_view is_new = "new";
inline constexpr std::string_view persisting = "persisting";
inline constexpr std::string_view fixed = "fixed";
}  // namespace status

/// The fleet as it was before each node's last round: without the newest runs, as far back as they
/// repeat none of each other's cases. A node that was measured once stays as it is, as a peer.
/// Empty if all were. It points into `fleet`.
std::optional<Fleet> fleet_before(const Fleet& fleet);

/// Dates the findings of one node.
void date_findings(const FleetNode& node, std::vector<Finding>& findings);

/// Gives the findings of one node their status and history, and returns those of `earlier`, which
/// are from when it was `before`, that are gone.
std::vector<Finding> mark_findings(const Fleet& fleet, const FleetNode& node,
                                   const FleetNode& before, std::vector<Finding>& findings,
                                   std::vector<Finding> earlier);

}  // namespace nodegauge::analysis
