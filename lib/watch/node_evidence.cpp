#include "watch/node_evidence.hpp"

#include <algorithm>

#include "analysis/causes/table.hpp"
#include "base/text.hpp"

namespace nodegauge::watch {
namespace {

/// Whether a measured path is on the file system that the task read from.
bool holds_data(const Task& task, const analysis::FleetNode& node, std::string_view label) {
  const std::string& data = task.tally.files.mount.path;
  return std::ranges::any_of(node.runs, [&](const results::Run* run) {
    const Mount* mount = analysis::find_mount(*run, label);
    return mount != nullptr && mount->path == data;
  });
}

bool concerns(const Task& task, const analysis::FleetNode& node, const Finding& finding) {
  using namespace analysis::cause;
  // These are about the measuring, or about a moment or a placement that was not the job's.
  for (const analysis::Cause* other :
       {&node_contended, &gpu_shared, &stale, &no_result, &not_measured, &storage_cached,
        &cpu_quota, &numa_misplaced, &too_few_cores}) {
    if (finding.cause == other->id) return false;
  }
  const Component part = Component::parse(finding.component).value_or(Component());
  if (part.is(id_key::path)) {
    return task.tally.files.mount.path.empty() ||
           holds_data(task, node, split(finding.component, ':').back());
  }
  if (!part.is(id_key::gpu)) return true;
  for (std::size_t i = 0; i < task.gpus.size(); ++i) {
    if (task.owns(i) && part == Component(id_key::gpu, task.gpus[i].facts.index.value)) return true;
  }
  return false;
}

void add_evidence(const Task& task, const analysis::Comparison& comparison, NodeEvidence& found) {
  const analysis::FleetNode* node = comparison.fleet.find_node(task.node);
  if (node == nullptr) return;
  for (const Finding& finding : comparison.verdict.findings) {
    const auto is_same = [&](const Finding& known) {
      return known.cause == finding.cause && known.component == finding.component &&
             known.peer == finding.peer;
    };
    if (finding.node == task.node && concerns(task, *node, finding) &&
        std::ranges::none_of(found.findings, is_same))
      found.findings.push_back(finding);
  }
  std::optional<StorageRate> best;
  for (const results::CaseResult& figure : analysis::latest_figures(*node)) {
    const analysis::CaseInfo& info = comparison.fleet.info(figure);
    found.measured |= !info.is(family::job_load);
    if (info.is(family::checkpoint) && (!found.writes || figure.value() > found.writes->second))
      found.writes = {info.path, figure.value()};
    if (info.is(family::sequential) && figure.text(evidence::cache) != word::warm &&
        holds_data(task, *node, info.path) && (!best || figure.value() > best->bytes_per_second))
      best = {figure.value(), task.tally.files.mount.shared != false};
  }
  if (!found.storage) found.storage = best;
}

}  // namespace

NodeEvidence evidence_for(const Task& task, const analysis::Comparison* results) {
  NodeEvidence evidence;
  add_evidence(task, analysis::compare(results::runs_from(task.result)), evidence);
  if (results != nullptr) add_evidence(task, *results, evidence);
  std::ranges::stable_sort(evidence.findings, std::greater{}, &Finding::severity);
  evidence.state_read = std::ranges::any_of(
      task.result.health.before, [](const auto& part) { return part.second.answered(); });
  return evidence;
}

}  // namespace nodegauge::watch
