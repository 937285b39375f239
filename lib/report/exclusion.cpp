#include "report/exclusion.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <set>

#include "analysis/causes/table.hpp"
#include "analysis/host_list.hpp"
#include "analysis/vertex_cover.hpp"
#include "base/text.hpp"
#include "report/screen.hpp"

namespace nodegauge::report {

std::string Exclusion::hosts() const {
  std::vector<std::string> all = failed;
  all.insert(all.end(), for_paths.begin(), for_paths.end());
  return analysis::fold_hosts(all);
}

std::string Exclusion::purpose() const {
  if (for_paths.empty()) return "To keep jobs off the failed nodes";
  return fmt::format(
      "To keep jobs off {}every bad path ({} {} not shown to be at fault, but {} that avoid{} "
      "them)",
      failed.empty() ? "" : "the failed nodes and ",
      failed.empty() ? (for_paths.size() == 1 ? "this node" : "these nodes")
                     : analysis::fold_hosts(for_paths),
      for_paths.size() == 1 ? "is" : "are", fewest ? "the fewest" : "a few",
      for_paths.size() == 1 ? "s" : "");
}

Exclusion exclusion_for(const Verdict& verdict) {
  // A name from a stray file in the folder must not end up in a command that gets pasted.
  std::set<std::string> failed;
  for (const Finding& finding : verdict.findings) {
    if (finding.severity == Severity::fail && is_label(finding.node)) failed.insert(finding.node);
  }
  std::vector<std::pair<std::string, std::string>> paths;
  for (const Finding& finding : verdict.findings) {
    if (is_label(finding.node) && is_label(finding.peer) && !failed.contains(finding.node) &&
        !failed.contains(finding.peer) && finding.cause != analysis::cause::network_unusable.id)
      paths.emplace_back(finding.node, finding.peer);
  }
  analysis::Cover cover = analysis::smallest_cover(paths);
  return {{failed.begin(), failed.end()}, std::move(cover.nodes), cover.proven};
}

std::string exclusion_text(const Verdict& verdict) {
  const Exclusion exclusion = exclusion_for(verdict);
  if (const std::string hosts = exclusion.hosts(); !hosts.empty())
    return wrapped("", exclusion.purpose() + ":") + "--exclude=" + hosts + "\n";
  return std::ranges::count(verdict.findings, Severity::fail, &Finding::severity) > 0
             ? "The failed nodes have no host names to exclude.\n"
             : "No node to exclude.\n";
}

}  // namespace nodegauge::report
