#include <fmt/format.h>

#include <algorithm>

#include "analysis/causes/table.hpp"
#include "watch/situation.hpp"

namespace nodegauge::watch {
namespace {

bool is_about(const Finding& finding, const Worker& worker) {
  const Component part = Component::parse(finding.component).value_or(Component());
  return !part.is(id_key::gpu) || !worker.index ||
         part == Component(id_key::gpu, worker.index->value);
}

/// The worker on whose GPU a loss slows the whole job, or null.
const Worker* slowed_by(const Situation& situation, const Task& task, const Finding& finding) {
  constexpr double matters_from = 0.5;  // Of the time.
  const std::optional<Lag>& lag = situation.job.lag;
  for (const Worker& worker : situation.job.workers) {
    const bool waits_for_data = lag && !lag->on_gpu &&
                                std::ranges::count(lag->waiting, &worker) > 0 && situation.holdup &&
                                !situation.holdup->is(holdup::waiting);
    if (worker.task == &task && is_about(finding, worker) && worker.busy >= matters_from &&
        !waits_for_data)
      return &worker;
  }
  return nullptr;
}

/// A fault in a part that it uses counts whatever the job does. A loss counts only in the part that
/// the job waits for.
bool accounts_for(const Situation& situation, const Task& task, const Finding& finding) {
  namespace area = analysis::area;
  constexpr double notable_loss = 0.85;
  const analysis::Cause& cause = *analysis::find_cause(finding.cause);
  const bool parallel = situation.world_size > 1 || situation.job.workers.size() > 1;
  const Component part = Component::parse(finding.component).value_or(Component());
  const std::string_view where = cause.area != area::any ? cause.area
                                 : part.is(id_key::gpu)  ? area::gpu
                                 : part.is(id_key::path) ? area::storage
                                 : part.is(id_key::port) ? area::network
                                                         : area::host;
  const bool fails = finding.severity == Severity::fail;
  if (finding.severity == Severity::info ||
      (!fails && !(finding.ratio < notable_loss) && where != area::network))
    return false;
  const auto is_on_it = [&](const Worker& each) {
    return each.task == &task && is_about(finding, each);
  };
  if (task.tally.any_gpu_worked() && !situation.job.workers.empty() &&
      std::ranges::none_of(situation.job.workers, is_on_it))
    return false;
  if (!finding.ratio && (where == area::gpu || where == area::links)) return true;

  const bool here = situation.limiting.task == &task;
  const bool waits = situation.holdup && situation.holdup->is(holdup::waiting);
  const bool may_wait_in_kernels = parallel && !situation.holdup;
  if (where == area::gpu) return slowed_by(situation, task, finding) != nullptr;
  if (where == area::storage) return here && situation.is_held_by(Limit::io);
  if (where == area::host) return here && situation.is_held_by(Limit::cpu);
  if (where == area::links) {
    // A host thread spins through a slow copy, which NVML does not count as busy.
    return may_wait_in_kernels || waits ||
           (here && situation.holdup && situation.holdup->is(holdup::host_code));
  }
  const bool spans_nodes = situation.misses_ranks() ||
                           std::ranges::any_of(situation.job.tasks, [&](const JudgedTask& other) {
                             return other.task->node != task.node;
                           });
  const bool peer_in_job = finding.peer.empty() ||
                           std::ranges::any_of(situation.job.tasks, [&](const JudgedTask& other) {
                             return other.task->node == finding.peer;
                           });
  return where == area::network && (fails || finding.ratio) && spans_nodes && peer_in_job &&
         (may_wait_in_kernels || waits);
}

std::string next_step_for(const Task& task, const Finding& finding) {
  using namespace analysis::cause;
  // A file server that is slow for this node is likely so for the next.
  for (const analysis::Cause* each :
       {&storage_slow, &storage_slow_file_system, &storage_slow_metadata}) {
    if (finding.cause == each->id && task.tally.files.mount.shared != false) return finding.action;
  }
  return fmt::format("Run elsewhere (`--exclude={}`). For the administrators: {}", task.node,
                     finding.action);
}

Answer for_finding(const Situation& situation, const Task& task, const Finding& finding) {
  const std::string place = situation.place_of(task, finding.component);
  Answer answer{.culprit = Culprit::node,
                .cause = finding.cause,
                .summary = finding.ratio ? fmt::format("{} gives {} of what it should", place,
                                                       analysis::percent(*finding.ratio))
                                         : place + " has a fault",
                .evidence = {finding_words(situation, task, finding)},
                .next_step = next_step_for(task, finding),
                .node = task.node};
  if (!finding.component.starts_with(id_key::gpu.name)) return answer;
  if (situation.kind == Situation::Kind::starved && !situation.holdup->is(holdup::waiting))
    answer.also = {fmt::format("while its GPU was idle, {}.", situation.holdup->evidence)};
  const Worker* worker = finding.ratio ? slowed_by(situation, task, finding) : nullptr;
  if (worker != nullptr && worker->gpu != nullptr && worker->number() &&
      std::max(situation.world_size, situation.ranks_seen) > 1) {
    answer.ranks = {*worker->number()};
    answer.evidence.push_back(
        fmt::format("{} is on that GPU, so the other ranks wait for it.", worker->name()));
  }
  return answer;
}

}  // namespace

std::string finding_words(const Situation& situation, const Task& task, const Finding& finding) {
  return fmt::format("{} on {}{}: {}", finding.cause, situation.place_of(task, finding.component),
                     finding.peer.empty() ? "" : " to " + finding.peer, finding.evidence);
}

std::optional<Answer> blame_node(const Situation& situation) {
  std::optional<Answer> answer;
  std::pair<Severity, double> worst{Severity::info, 0};
  for (const JudgedTask& judged : situation.job.tasks) {
    const Task& task = *judged.task;
    for (const Finding& finding : judged.node.findings) {
      const std::pair gravity{finding.severity, 1 - finding.ratio.value_or(0)};
      if (gravity <= worst || !accounts_for(situation, task, finding)) continue;
      worst = gravity;
      answer = for_finding(situation, task, finding);
    }
    for (std::size_t i = 0; i < task.gpus.size() && !answer; ++i) {
      if (!task.owns(i) || !was_lost(task.tally.gpus[i])) continue;
      const Finding lost{.component = Component(id_key::gpu, task.gpus[i].facts.index.value).text(),
                         .cause = "gpu_lost",
                         .evidence = "the driver stopped answering for it.",
                         .action = "`dmesg` and `nvidia-smi` say why."};
      return for_finding(situation, task, lost);
    }
  }
  return answer;
}

}  // namespace nodegauge::watch
