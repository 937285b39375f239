#pragma once

#include <map>
#include <string_view>

#include <nodegauge/verdict.hpp>

namespace nodegauge::report {

/// From best to worst.
enum class NodeState { no_finding, not_judged, partly_measured, not_measured, warn, fail };

/// "not_measured".
std::string_view to_string(NodeState state);

/// What one finding says of its node. One about a path between nodes says nothing.
NodeState state_by(const Finding& finding);

/// The worst for each node that a verdict names. It points into the verdict.
std::map<std::string_view, NodeState> node_states(const Verdict& verdict);

inline bool is_unmeasured(NodeState state) {
  return state == NodeState::partly_measured || state == NodeState::not_measured;
}

}  // namespace nodegauge::report
