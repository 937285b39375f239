#include <algorithm>
#include <map>
#include <set>

#include "analysis/advice/topics.hpp"
#include "analysis/causes/table.hpp"
#include "analysis/disturbance.hpp"

namespace nodegauge::analysis::advice {
namespace {

bool is_of_use(const CaseInfo& info) {
  return (info.kind == Kind::feed && info.plain) || info.is(family::pinning) ||
         info.is(family::step) || info.is(family::checkpoint) ||
         (info.kind == Kind::host_copy && info.plain && !info.is(family::duplex) &&
          (info.memory == word::pinned || info.memory == word::pageable));
}

bool can_slow(const Finding& fault, const Sample& sample) {
  const CaseInfo& info = *sample.info;
  // The copies of a misplaced job are what shows the gain of binding.
  if (fault.cause == cause::numa_misplaced.id && info.fills_link() &&
      sample.figure.text(evidence::placement) == word::verified) {
    return false;
  }
  const Component blamed = *Component::parse(fault.component);
  if (blamed.is(id_key::path)) return blamed == info.component;
  if (blamed.is(id_key::gpu)) return !info.gpu || blamed == Component(id_key::gpu, *info.gpu);
  return fault.cause != cause::unexplained.id ||
         std::ranges::any_of(fault.cases,
                             [&](const auto& id) { return CaseId(id).suite() == info.id.suite(); });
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

AdviceInputs find_inputs(const Comparison& comparison, const NodeType& type, TypeAdvice& advice) {
  std::map<std::string_view, std::vector<const Finding*>> faults;
  for (const Finding& finding : comparison.verdict.findings) {
    if (finding.severity != Severity::info && find_cause(finding.cause)->spoils_advice)
      faults[finding.node].push_back(&finding);
  }
  AdviceInputs inputs;

  std::set<const Finding*> applied;
  for (const std::size_t place : type.nodes) {
    const FleetNode& node = *inputs.nodes.emplace_back(&comparison.fleet.nodes[place]);
    const std::vector<const Finding*>& own = faults[node.name];
    for (const CaseResult& figure : latest_figures(node)) {
      const CaseInfo* info = &comparison.fleet.info(figure);
      if (!is_of_use(*info)) continue;
      const Sample sample{&node, figure, info};
      const auto fault =
          std::ranges::find_if(own, [&](const Finding* each) { return can_slow(*each, sample); });
      if (fault == own.end()) {
        inputs.samples.push_back(sample);
      } else if (applied.insert(*fault).second) {
        advice.set_aside.push_back(**fault);
      }
    }
  }
  advice.crowded = prefer_undisturbed(inputs.samples);
  return inputs;
}

}  // namespace nodegauge::analysis::advice
