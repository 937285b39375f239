#pragma once

#include <algorithm>

#include "analysis/comparison.hpp"
#include "base/text.hpp"

namespace nodegauge::test {

/// "gpu3 port:mlx5_1 fail network_slow; ...". The machine that runs the tests may be contended.
inline std::string findings_in(const Verdict& verdict) {
  std::vector<std::string> lines;
  for (const Finding& f : verdict.findings) {
    if (f.cause == "node_contended") continue;
    lines.push_back(
        join({f.node, f.component, std::string(analysis::to_string(f.severity)), f.cause}, " "));
  }
  std::ranges::sort(lines);
  return join(lines, "; ");
}

}  // namespace nodegauge::test
