#pragma once

#include <algorithm>
#include <string>
#include <vector>

#include "analysis/comparison.hpp"
#include "base/text.hpp"
#include "support/simulated_node.hpp"

namespace nodegauge::test {

inline analysis::Comparison compared(const std::vector<SimulatedNode>& nodes,
                                     const analysis::Criteria& criteria = {}) {
  std::vector<results::Result> results;
  results.reserve(nodes.size());
  for (const SimulatedNode& node : nodes) results.push_back(node.result());
  return analysis::compare(results::runs_from(results), criteria);
}

/// Every finding, as "gpu002 gpu:1 fail gpu_thermal; gpu003 ...".
inline std::string judged(const std::vector<SimulatedNode>& nodes,
                          const analysis::Criteria& criteria = {}) {
  std::vector<std::string> lines;
  const Verdict verdict = compared(nodes, criteria).verdict;
  lines.reserve(verdict.findings.size());
  for (const Finding& f : verdict.findings) {
    lines.push_back(
        join({f.node, f.component, std::string(analysis::to_string(f.severity)), f.cause}, " "));
  }
  std::ranges::sort(lines);
  return join(lines, "; ");
}

}  // namespace nodegauge::test
