#include "report/exclusion.hpp"

#include <algorithm>

#include "analysis/host_list.hpp"
#include "base/text.hpp"

namespace nodegauge::report {

std::string excluded_hosts(const Verdict& verdict) {
  std::vector<std::string> failed;
  for (const Finding& finding : verdict.findings) {
    // A name from a stray file in the folder must not end up in a command that gets pasted.
    if (finding.severity == Severity::fail && is_label(finding.node))
      failed.push_back(finding.node);
  }
  return analysis::fold_hosts(failed);
}

std::string exclusion_text(const Verdict& verdict) {
  const std::string hosts = excluded_hosts(verdict);
  if (!hosts.empty()) return "To keep jobs off the failed nodes:\n--exclude=" + hosts + "\n";
  return std::ranges::count(verdict.findings, Severity::fail, &Finding::severity) > 0
             ? "The failed nodes have no host names to exclude.\n"
             : "No node to exclude.\n";
}

}  // namespace nodegauge::report
