#include "watch/answer.hpp"

#include <fmt/format.h>

#include <algorithm>

#include "analysis/host_list.hpp"
#include "base/units.hpp"
#include "watch/situation.hpp"

namespace nodegauge::watch {
namespace {

void add_once(std::vector<std::string>& lines, std::string line) {
  if (std::ranges::count(lines, line) == 0) lines.push_back(std::move(line));
}

/// Sets the job's reads or writes beside what its node's storage was measured to give.
void add_storage(const Situation& situation, Answer& answer) {
  const Task& task = *situation.limiting.task;
  const NodeEvidence& node = situation.job.task_of(situation.limiting).node;
  const HostLoad& load = *situation.limiting.host;
  if (load.write_rate.value() > read_rate_of(load)) {
    if (node.writes && situation.is_held_by(Limit::io)) {
      answer.evidence.push_back(fmt::format("a checkpoint to path:{} was measured at {}.",
                                            node.writes->first,
                                            format_si(node.writes->second, "B/s")));
    }
    return;
  }
  const std::string source = source_words(task);
  if (!node.storage || source.empty() || !task.tally.reads_known) return;
  auto line = std::ranges::find_if(
      answer.evidence, [&](const std::string& each) { return each.ends_with(source + "."); });
  if (line == answer.evidence.end()) {
    line = answer.evidence.insert(
        line, "it " + reading_words(task, read_rate_of(load), load.read_calls.or_zero()) + ".");
  }
  line->insert(line->size() - 1,
               fmt::format(", {} that gives {}", node.storage->shared ? "a file system" : "a disk",
                           format_si(node.storage->bytes_per_second, "B/s")));
}

void add_clock(const Situation& situation, Answer& answer) {
  const Task& task = *situation.limiting.task;
  if (!situation.limiting.index) return;
  const auto clock_in = [&](ListedFamily family) {
    const results::CaseRecord* entry =
        task.result.find(CaseId(family, {situation.limiting.index->value}).text());
    return entry != nullptr ? evidence::sm_mhz.in(entry->evidence) : std::nullopt;
  };
  const Gpu* gpu = task.result.node.find_gpu(*situation.limiting.index);
  const auto under_job = clock_in(family::job_load);
  const auto before = clock_in(family::sustained);
  if (!under_job || gpu == nullptr || !gpu->max_sm_mhz || (answer.cause != "gpu_bound" && !before))
    return;
  answer.evidence.push_back(fmt::format(
      "gpu:{} ran at {:.0f} of {} MHz{}.", gpu->index.value, *under_job, *gpu->max_sm_mhz,
      before ? fmt::format(", and at {:.0f} MHz under the pre-flight's load", *before) : ""));
}

void add_failure(const Situation& situation, Answer& answer) {
  for (const JudgedTask& judged : situation.job.tasks) {
    if (!judged.task->failure) continue;
    answer.evidence.insert(answer.evidence.begin(),
                           fmt::format("the job {} on {}, and this is about the time until then.",
                                       *judged.task->failure, judged.task->node));
    return;
  }
}

void add_other_findings(const Situation& situation, Answer& answer) {
  for (const JudgedTask& judged : situation.job.tasks) {
    for (const Finding& finding : judged.node.findings) {
      const std::string line = finding_words(situation, *judged.task, finding);
      if (finding.severity != Severity::info && std::ranges::count(answer.evidence, line) == 0)
        add_once(answer.also, line);
    }
  }
}

void add_unchecked(const Situation& situation, Answer& answer) {
  std::map<std::string, std::vector<std::string>> nodes_by_gap;
  std::set<std::string> nodes;
  for (const JudgedTask& judged : situation.job.tasks) {
    const Task& task = *judged.task;
    nodes.insert(task.node);
    const auto note = [&](const std::string& gap) { add_once(nodes_by_gap[gap], task.node); };
    if (!task.complete) note("the end of the job, which was still running or was killed");
    if (!judged.node.measured && !task.checked)
      note("the speed of the GPUs, their links and the storage, which `--check` measures");
    else if (!judged.node.storage && task.tally.files.seen > 0)
      note("the speed of the storage that it read");
    if (task.tally.any_gpu_worked() && !judged.node.state_read) note("the GPUs' error state");
    for (const results::CaseRecord& entry : task.result.cases) {
      if (entry.status != Status::skipped) continue;
      const CaseId id(entry.id);
      note(fmt::format("{}, as {}", id.family() == family::job_load ? "clocks" : id.family_name(),
                       entry.reason));
    }
  }
  for (const auto& [gap, where] : nodes_by_gap) {
    answer.unchecked.push_back(where.size() == nodes.size()
                                   ? gap
                                   : fmt::format("on {}, {}", analysis::fold_hosts(where), gap));
  }
  if (answer.cause == "gpu_bound" && situation.ranks_seen > 1 && !situation.limiting.sm_active)
    answer.unchecked.emplace_back("its GPUs' waits for each other, which count as busy");
  if (situation.misses_ranks() && answer.cause != "ranks_unseen") {
    answer.unchecked.push_back(fmt::format(
        "{} of its {} ranks", situation.world_size - situation.ranks_seen, situation.world_size));
  }
}

}  // namespace

const JudgedTask& Explanation::task_of(const Worker& worker) const {
  return *std::ranges::find(tasks, worker.task, &JudgedTask::task);
}

Explanation explain(const std::vector<Task>& tasks, const analysis::Comparison* results) {
  Explanation explained;
  for (const Task& task : tasks) {
    explained.tasks.push_back({&task, evidence_for(task, results)});
    std::ranges::copy(workers_of(task), std::back_inserter(explained.workers));
  }
  // Beside ranks on GPUs, one without is a launcher or a server.
  const auto is_off_gpus = [](const Worker& each) {
    return std::ranges::none_of(each.task->tally.gpus, was_at_work);
  };
  if (!std::ranges::all_of(explained.workers, is_off_gpus))
    std::erase_if(explained.workers, is_off_gpus);
  std::ranges::stable_sort(explained.workers, {}, &Worker::number);
  explained.lag = find_lag(explained.workers);
  for (JudgedTask& judged : explained.tasks)
    judged.remarks = judge(*judged.task, explained.workers, explained.lag, judged.node.findings);

  const Situation situation(explained);
  const auto node = blame_node(situation);
  Answer answer = node ? *node : blame_rest(situation);
  add_storage(situation, answer);
  add_clock(situation, answer);
  add_failure(situation, answer);
  add_other_findings(situation, answer);
  add_unchecked(situation, answer);
  explained.answer = std::move(answer);
  return explained;
}

}  // namespace nodegauge::watch
