#pragma once

#include <optional>

#include "base/text.hpp"
#include "commands.hpp"
#include "fleet/network_run.hpp"
#include "fleet/round.hpp"
#include "judging.hpp"
#include "suites/options.hpp"

namespace nodegauge::commands {

struct FleetSettings {
  fleet::Plan plan;
  fleet::Pace pace;
  std::string out;
  std::string storage = "apart";
  std::string pairs;  ///< What `--network` was given.
  fleet::NetworkPlan network;
  Judging judging;
  suites::Options measured;
  bool in_allocation = environment("SLURM_JOB_ID").has_value();
  bool dry_run = false;
  bool quiet = false;
};

/// Nothing after printing the help. The plan still lacks what depends on the folder. Throws
/// `UsageError`.
std::optional<FleetSettings> parse_fleet(const Arguments& arguments);

}  // namespace nodegauge::commands
