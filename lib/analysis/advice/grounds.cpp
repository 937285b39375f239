#include <algorithm>
#include <map>
#include <set>
#include <unordered_map>

#include "analysis/advice/topics.hpp"
#include "analysis/conditions.hpp"
#include "base/case_id.hpp"

namespace nodegauge::analysis::advice {
namespace {

/// Causes that say how a type or a job behaves, or that slow none of the figures that advice uses.
bool is_harmless(const Finding& finding) {
  static const std::set<std::string_view> causes{
      "too_few_cores", "host_bound_scaling", "cpu_quota",      "idle_neighbour",
      "slow_wake",     "persistence_off",    "unfinished",     "gpu_missing",
      "nvlink_down",   "peer_path_slow",     "storage_cached", "storage_slow_metadata"};
  return finding.severity == Severity::info || causes.contains(finding.cause);
}

bool is_of_use(const CaseInfo& info) {
  return (info.kind == Kind::feed && info.plain) || info.family == "memcpy/pinning" ||
         info.family == "scaling/step" ||
         (info.kind == Kind::host_copy && info.plain && info.family != "memcpy/duplex" &&
          (info.memory == "pinned" || info.memory == "pageable"));
}

bool can_slow(const Finding& fault, const Sample& sample) {
  const CaseInfo& info = *sample.info;
  // The copies of a misplaced job are what shows the gain of binding.
  if (fault.cause == "numa_misplaced" && info.fills_link() &&
      sample.figure.text("placement") == "verified") {
    return false;
  }
  if (fault.component.starts_with("path:")) return fault.component == info.component();
  if (fault.component.starts_with("gpu:")) {
    return !info.gpu || fault.component == "gpu:" + std::to_string(*info.gpu);
  }
  return fault.cause != "unexplained" || std::ranges::any_of(fault.cases, [&](const auto& id) {
           return suite_of(id) == suite_of(info.id);
         });
}

/// Figures that others disturbed count only where no node has an undisturbed one. A feed curve
/// stays whole or goes whole. Returns whether any stayed.
bool prefer_undisturbed(std::vector<Sample>& samples) {
  using Key = std::pair<const FleetNode*, std::string_view>;
  const auto key_of = [](const Sample& sample) {
    return Key(sample.node,
               sample.info->kind == Kind::feed ? sample.info->path : sample.info->pool);
  };
  std::set<Key> crowded;
  for (const Sample& sample : samples) {
    if (crowd_of(sample.figure, *sample.info).counts()) crowded.insert(key_of(sample));
  }
  std::set<std::string_view> calm;
  for (const Sample& sample : samples) {
    if (!crowded.contains(key_of(sample))) calm.insert(key_of(sample).second);
  }
  std::erase_if(samples, [&](const Sample& sample) {
    return crowded.contains(key_of(sample)) && calm.contains(key_of(sample).second);
  });
  return std::ranges::any_of(crowded, [&](const Key& key) { return !calm.contains(key.second); });
}

}  // namespace

Grounds find_grounds(const Comparison& comparison, const NodeType& type, TypeAdvice& advice) {
  std::map<std::string_view, std::vector<const Finding*>> faults;
  for (const Finding& finding : comparison.verdict.findings) {
    if (!is_harmless(finding)) faults[finding.node].push_back(&finding);
  }
  Grounds grounds;
  std::unordered_map<results::Names::Id, const CaseInfo*> known;
  std::set<const Finding*> applied;
  for (const std::size_t place : type.nodes) {
    const FleetNode& node = *grounds.nodes.emplace_back(&comparison.fleet.nodes[place]);
    const std::vector<const Finding*>& own = faults[node.name];
    for (const Figure& figure : latest_figures(node)) {
      const CaseInfo*& info = known[figure.packed().id];
      if (info == nullptr) info = &grounds.cases.emplace_back(describe_case(figure.id()));
      if (!is_of_use(*info)) continue;
      const Sample sample{&node, figure, info};
      const auto fault =
          std::ranges::find_if(own, [&](const Finding* each) { return can_slow(*each, sample); });
      if (fault == own.end()) {
        grounds.samples.push_back(sample);
      } else if (applied.insert(*fault).second) {
        advice.set_aside.push_back(**fault);
      }
    }
  }
  advice.crowded = prefer_undisturbed(grounds.samples);
  return grounds;
}

}  // namespace nodegauge::analysis::advice
