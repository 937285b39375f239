#include "report/node_states.hpp"

#include <algorithm>
#include <array>

#include "analysis/causes/table.hpp"

namespace nodegauge::report {

std::string_view to_string(NodeState state) {
  static constexpr std::array names{"no_finding",   "not_judged", "partly_measured",
                                    "not_measured", "warn",       "fail"};
  return names.at(static_cast<std::size_t>(state));
}

NodeState state_by(const Finding& finding) {
  namespace cause = analysis::cause;
  if (!finding.peer.empty()) return NodeState::no_finding;
  if (finding.severity == Severity::fail) return NodeState::fail;
  if (finding.cause == cause::not_measured.id || finding.cause == cause::no_result.id)
    return finding.cases.empty() ? NodeState::not_measured : NodeState::partly_measured;
  if (finding.cause == cause::gpu_shared.id && finding.severity == Severity::info && !finding.ratio)
    return NodeState::partly_measured;
  // Without a case that failed, it was only cut short.
  if (finding.cause == cause::unfinished.id && finding.cases.empty())
    return NodeState::partly_measured;
  return finding.severity == Severity::warn ? NodeState::warn : NodeState::no_finding;
}

std::map<std::string_view, NodeState> node_states(const Verdict& verdict) {
  std::map<std::string_view, NodeState> states;
  for (const Group& group : verdict.groups) {
    for (const std::string& node : group.nodes) states[node] = NodeState::no_finding;
  }
  for (const std::string& node : verdict.unjudged) states[node] = NodeState::not_judged;
  for (const Finding& finding : verdict.findings) {
    if (finding.peer.empty())
      states[finding.node] = std::max(states[finding.node], state_by(finding));
  }
  return states;
}

}  // namespace nodegauge::report
