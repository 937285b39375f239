#pragma once

#include <functional>
#include <optional>

#include <nodegauge/verdict.hpp>

#include "analysis/comparison.hpp"
#include "fleet/round.hpp"

namespace nodegauge::fleet {

struct FleetRun {
  /// Empty if no node wrote a result. It includes nodes whose job left no file.
  std::optional<analysis::Comparison> comparison;
  std::map<std::string, std::string> not_measured;  ///< With the reason.
  std::map<std::string, std::string> unfinished;    ///< With the end of the job's log.
  std::map<std::string, std::string> not_paired;    ///< With the reason.

  Names refused;  ///< Of those not measured, the ones whose job Slurm would not take.
  // What became of the suspects.
  Names confirmed;
  Names cleared;
  Names unconfirmed;  ///< A second run could not be made.
};

/// Those of `nodes` that have no complete result in the folder.
Names still_to_measure(Folder& folder, const Names& nodes);

/// Measures what is still to be measured, and then each suspect a second time. `announce` is told
/// as each round begins.
FleetRun fleet_run(Launcher& launcher, Folder& folder, const Names& nodes, const Pace& pace,
                   const analysis::Criteria& criteria,
                   const std::function<void(const std::string&)>& announce);

/// Judges the folder again, now with any tests between nodes that it holds.
void judge_with_network(FleetRun& run, Folder& folder, const Names& nodes,
                        const analysis::Criteria& criteria);

/// What follows the comparison: second runs, nodes that were not measured, and the nodes to avoid.
std::string fleet_run_text(const FleetRun& fleet_run);

std::string fold(const Names& nodes);

}  // namespace nodegauge::fleet
