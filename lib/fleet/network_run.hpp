#pragma once

#include <functional>

#include "fleet/fleet_run.hpp"
#include "fleet/network_tests.hpp"

namespace nodegauge::fleet {

struct NetworkPlan {
  bool all_pairs = false;
  bool in_allocation = false;
  NetworkOptions options;
};

/// Measures in pairs the nodes that `run` has found a result for, each type by itself, and saves
/// their results in the folder. Those that it could not go into `run.not_paired`.
void network_run(const Plan& plan, const NetworkPlan& network, Launcher& launcher, Folder& folder,
                 const Names& nodes, const Pace& pace, FleetRun& run,
                 const std::function<void(const std::string&)>& announce);

/// The step that starts the ranks on some nodes.
Command rank_command(Plan plan, const Names& nodes);

}  // namespace nodegauge::fleet
