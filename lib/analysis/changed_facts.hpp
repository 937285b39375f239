#pragma once

#include <string>
#include <vector>

#include "analysis/fleet.hpp"

namespace nodegauge::analysis {

/// A fact that a node stated otherwise in a later run.
struct FactChange {
  Component part;
  std::string name;  ///< "driver", "card".
  std::string from;
  std::string to;

  bool operator==(const FactChange&) const = default;
};

namespace fact {
inline constexpr std::string_view card = "card";  ///< Its value is the UUID.
}

/// Those that both runs know. Where another tool's output says little, the node's other runs of
/// that time add to it.
std::vector<FactChange> changed_facts(const FleetNode& node, const Run& before, const Run& after);

/// Without those of other parts, such as another GPU's firmware.
std::vector<FactChange> bearing_on(std::vector<FactChange> changes, const Component& part);

/// "driver from 550.90 to 570.86, VBIOS of 8 GPUs from 96.00.74 to 96.00.99".
std::string describe_changes(const std::vector<FactChange>& changes);

}  // namespace nodegauge::analysis
