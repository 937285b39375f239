#include "report/batches.hpp"

#include <algorithm>
#include <map>
#include <set>
#include <tuple>

#include "analysis/causes/table.hpp"
#include "schema/case_id.hpp"

namespace nodegauge::report {

std::vector<Batch> batches_of(const std::vector<Finding>& findings, Likeness likeness) {
  const auto key_of = [&](const Finding& finding) {
    const bool vague = finding.cause == analysis::cause::unexplained.id && !finding.cases.empty();
    const bool strict = likeness == Likeness::severity_and_status;
    return std::tuple(finding.cause,
                      vague ? CaseId(finding.cases.front()).family().kind : Kind::other,
                      finding.peer.empty(), strict ? finding.status : "",
                      strict ? finding.severity : std::min(finding.severity, Severity::warn));
  };
  std::map<decltype(key_of({})), std::size_t> places;
  std::vector<std::pair<std::size_t, Batch>> counted;
  for (const Finding& finding : findings) {
    const auto [place, added] = places.try_emplace(key_of(finding), counted.size());
    if (added) counted.emplace_back();
    counted[place->second].second.push_back(&finding);
  }
  for (auto& [reach, batch] : counted) reach = nodes_of(batch).size();
  std::ranges::stable_sort(counted, std::greater(), [](const auto& entry) {
    return std::pair(entry.second.front()->severity > Severity::info, entry.first);
  });
  std::vector<Batch> batches;
  batches.reserve(counted.size());
  for (auto& [reach, batch] : counted) batches.push_back(std::move(batch));
  return batches;
}

std::vector<std::string> nodes_of(const Batch& batch) {
  std::set<std::string> nodes;
  for (const Finding* finding : batch) {
    nodes.insert(finding->node);
    if (!finding->peer.empty()) nodes.insert(finding->peer);
  }
  return {nodes.begin(), nodes.end()};
}

}  // namespace nodegauge::report
