#include <fmt/format.h>

#include <algorithm>

#include "analysis/assessment.hpp"
#include "base/units.hpp"
#include "schema/errors.hpp"
#include "watch/situation.hpp"

namespace nodegauge::watch {
namespace {

using State = Situation::Kind;

constexpr const char* watch_every_task =
    "Watch every task (`srun nodegauge watch --out DIR/ -- ...`), then run `nodegauge explain "
    "DIR`.";

Answer cannot_tell(const char* cause, std::string because, std::string next_step) {
  return {.cause = cause, .summary = std::move(because), .next_step = std::move(next_step)};
}

std::string gpu_words(const Situation& situation, const Worker& worker) {
  return worker.index ? situation.place_of(*worker.task, fmt::format("gpu:{}", worker.index->value))
                      : "the average GPU";
}

std::string busy_words(const Situation& situation, const Worker& worker) {
  return fmt::format("{} was busy {} of the time{}", gpu_words(situation, worker),
                     analysis::percent(worker.busy),
                     worker.sm_active ? fmt::format(", with its multiprocessors active {}",
                                                    analysis::percent(*worker.sm_active))
                                      : "");
}

std::string unseen_ranks(const Situation& situation) {
  return fmt::format("only {} of its {} ranks {} watched", situation.ranks_seen,
                     situation.world_size, situation.ranks_seen == 1 ? "was" : "were");
}

std::optional<Answer> blame_tenants(const Situation& situation) {
  constexpr double for_long = 0.25;  // Of the job's time on the GPU.
  for (const Worker& worker : situation.job.workers) {
    if (worker.gpu == nullptr || worker.gpu->in_use.with_strangers.or_zero() < for_long) continue;
    const auto theirs = worker.gpu->busy_with_strangers.value();
    if (theirs ? *theirs < pause_below : worker.busy < fed_from)
      continue;  // They only hold memory.
    const std::string gpu = gpu_words(situation, worker);
    Answer answer = cannot_tell(
        "gpu_shared", fmt::format("another job was on {} too, and counts in its figures", gpu),
        "Ask for a GPU of your own; `nvidia-smi` lists who is on this one.");
    answer.node = worker.task->node;
    if (!theirs) return answer;
    answer.culprit = Culprit::other_users;
    answer.summary = "another job computes on " + gpu;
    answer.evidence = {
        fmt::format("It kept {} busy {} of the time without yours, and stayed for {} of your work.",
                    gpu, analysis::percent(*theirs),
                    analysis::percent(worker.gpu->in_use.with_strangers.or_zero()))};
    return answer;
  }
  return std::nullopt;
}

/// Large reads that are slow may be the storage's doing, and only its own rate can tell.
void weigh_storage(const Situation& situation, Answer& answer) {
  constexpr double most_of_it = 0.6;
  const Task& task = *situation.limiting.task;
  const std::optional<StorageRate>& gives = situation.job.task_of(situation.limiting).node.storage;
  double rate = 0;
  for (const JudgedTask& other : situation.job.tasks) {
    if (other.task->node == task.node) rate += read_rate_of(other.task->tally.host);
  }
  rate = std::max(rate, read_rate_of(*situation.limiting.host));
  if (!situation.holdup->is(holdup::storage) || situation.limiting.host->write_rate.value() > rate)
    return;
  if (!task.tally.reads_known) {
    answer.culprit = Culprit::unknown;
    answer.summary = "it waits for storage, and the kernel hides from this user how much it reads";
    answer.next_step = "Have the job's owner watch it.";
  } else if (!gives) {
    const std::string& folder = task.tally.files.mount.directory;
    answer.culprit = Culprit::unknown;
    answer.summary = "it waits for storage, and nothing here says what that storage should give";
    answer.next_step =
        fmt::format("Watch it again with `--check --dataset {}`.", folder.empty() ? "DIR" : folder);
  } else if (rate >= most_of_it * gives->bytes_per_second) {
    answer.summary = "it wants more than its storage gives";
    answer.next_step =
        "Read less for each sample (compress, resize or cache the data), or move it to faster "
        "storage.";
  } else {
    answer.summary = "it gets less from its storage than that can give";
  }
}

Answer blame_holdup(const Situation& situation) {
  const Holdup& held = *situation.holdup;
  Answer answer{
      .culprit = held.is(holdup::crowded) ? Culprit::other_users : Culprit::job,
      .cause = std::string(held.kind->id),
      .summary = std::string(held.kind->summary),
      .evidence = {situation.kind == State::starved
                       ? fmt::format("{}; meanwhile {}.", busy_words(situation, situation.limiting),
                                     held.evidence)
                       : held.evidence + "."},
      .next_step = held.action,
      .node = situation.limiting.task->node};
  weigh_storage(situation, answer);
  constexpr double nearly_all = 0.7;
  if (const GpuTally* gpu = situation.limiting.gpu;
      gpu != nullptr && situation.limiting.busy >= pause_below &&
      gpu->longest_pause >= nearly_all * (1 - situation.limiting.busy) * gpu->in_use.seconds) {
    answer.evidence.push_back(
        fmt::format("most of that idle time was one pause of {}, which may not come again.",
                    format_span(gpu->longest_pause)));
  }
  const bool may_wait_for_ranks = held.is(holdup::waiting) || held.is(holdup::host_code);
  if (may_wait_for_ranks && situation.misses_ranks() && !situation.job.lag) {
    answer.culprit = Culprit::unknown;
    answer.cause = "ranks_unseen";
    answer.summary = unseen_ranks(situation) + ", and it may be waiting for the others";
    answer.next_step = watch_every_task;
  }
  return answer;
}

Answer blame_lag(const Situation& situation, const Lag& lag) {
  Answer answer = lag.on_gpu || !situation.holdup
                      ? Answer{.culprit = Culprit::job,
                               .cause = "uneven_work",
                               .summary = "its GPU has more to do",
                               .evidence = {busy_words(situation, situation.limiting) + "."},
                               .next_step =
                                   "Even out the work: the batches' sizes and lengths, and what "
                                   "one rank does alone.",
                               .node = situation.limiting.task->node}
                      : blame_holdup(situation);
  answer.summary = fmt::format("the others wait for {}: {}", names_of(lag.slow), answer.summary);
  if (const RankTally* rank = situation.limiting.rank; rank != nullptr && rank->number) {
    answer.evidence.insert(
        answer.evidence.begin(),
        fmt::format("rank {} is process {} on {}.", *rank->number, rank->process, answer.node));
  }
  for (const Worker* worker : lag.slow) {
    if (worker->number()) answer.ranks.push_back(*worker->number());
  }
  std::ranges::sort(answer.ranks);

  const double busy = mean_of(lag.waiting, &Worker::busy);
  std::string others = names_of(lag.waiting) + ":";
  if (situation.kind != State::without_gpus)
    others += fmt::format(" GPUs busy {},", analysis::percent(busy));
  if (lag.waiting.front()->sm_active) {
    others += fmt::format(" multiprocessors active {},",
                          analysis::percent(mean_of(lag.waiting, &Worker::sm_active)));
  } else if (busy >= fed_from) {
    others += " which counts waiting in NCCL's kernels,";
  }
  if (lag.waiting.front()->loaders() >= 0.5) {
    others += fmt::format(" loaders idle {},",
                          analysis::percent(1 - mean_of(lag.waiting, &Worker::loaders_occupied)));
  }
  if (others.ends_with(',')) answer.evidence.push_back(others.substr(0, others.size() - 1) + ".");
  return answer;
}

/// A job that no GPU was seen to work for.
Answer blame_without_gpus(const Situation& situation) {
  const Task& task = *situation.limiting.task;
  Answer answer = blame_holdup(situation);
  const std::string& why_none = task.result.node.no_gpus.error;
  const bool has_none =
      task.result.node.gpus_installed.value_or(0) == 0 || why_none == errors::no_gpu;
  bool any_own = false;
  bool all_told = !task.gpu_trouble;
  for (std::size_t i = 0; i < task.gpus.size(); ++i) {
    const GpuTally& gpu = task.tally.gpus[i];
    any_own |= task.owns(i);
    all_told &= !task.owns(i) ||
                (gpu.samples >= fewest_samples && (!gpu.held || gpu.busy_while_held.value()));
  }
  const bool surely_none = has_none && task.gpus.empty() && !why_none.empty();
  if (!all_told && !surely_none) {
    Answer blind =
        cannot_tell("gpus_unseen",
                    task.gpu_trouble ? "its GPUs could not be watched: " + *task.gpu_trouble
                                     : "the driver does not say how busy its GPUs are",
                    "`nodegauge run --profile quick` tests the GPUs themselves.");
    blind.evidence = answer.evidence;
    return blind;
  }
  if (!any_own || answer.culprit == Culprit::other_users) return answer;
  const bool held = std::ranges::any_of(task.tally.gpus, &GpuTally::held);
  if (!held && !task.checked) {
    return {.cause = "gpu_unused",
            .summary = "it never opened a GPU, and whether CUDA starts here was not tested",
            .evidence = answer.evidence,
            .next_step =
                "`nodegauge preflight` tests that. If it passes, check that the program "
                "finds the GPUs and sends the model there."};
  }
  if (held && situation.is_held_by(Limit::io)) {
    answer.evidence.emplace_back("it holds memory on a GPU, which was hardly ever busy.");
    return answer;
  }
  return {.culprit = Culprit::job,
          .cause = "gpu_unused",
          .summary = "it gave its GPUs no work while it was watched",
          .evidence = answer.evidence,
          .next_step =
              "Check that it finds the GPUs and sends the model there, or watch it for longer.",
          .node = task.node};
}

Answer blame_busy(const Situation& situation) {
  const Worker& least = situation.limiting;
  const bool light = situation.kind == State::light;
  Answer answer{
      .culprit = Culprit::job,
      .cause = "gpu_bound",
      .summary = "nothing that was watched holds it back, so its time goes on its own GPU work",
      .evidence = {fmt::format("{}{}.", busy_words(situation, least),
                               situation.job.workers.size() > 1 ? ", and the others no less" : "")},
      .next_step =
          "To go faster, change that work: profile its kernels, and try mixed precision or larger "
          "batches."};
  if (situation.misses_ranks() && least.may_wait_in_kernels()) {
    answer.culprit = Culprit::unknown;
    answer.cause = "ranks_unseen";
    answer.summary =
        unseen_ranks(situation) + ", and a GPU that waits for the others counts as busy";
    answer.next_step = watch_every_task;
  } else if (light && situation.ranks_seen > 1) {
    const bool measured = situation.job.task_of(least).node.measured;
    answer.culprit = measured ? Culprit::job : Culprit::unknown;
    answer.cause = "communication";
    answer.summary = measured ? "its GPUs mostly exchange data, or run small kernels"
                              : "its GPUs mostly exchange data or run small kernels, and their "
                                "links were not measured";
    answer.next_step = measured
                           ? "Exchange less often: use larger batches, or accumulate gradients."
                           : "Measure them (`nodegauge run`, or `fleet --network`), and give the "
                             "results to `nodegauge explain`.";
  } else if (light) {
    answer.cause = "small_kernels";
    answer.summary = "its kernels are too small for this GPU";
    answer.next_step = "Use larger batches, or fuse kernels (`torch.compile`).";
  }
  return answer;
}

}  // namespace

Answer blame_rest(const Situation& situation) {
  if (situation.kind == State::too_short)
    return cannot_tell("too_short", "it was seen at work too briefly",
                       "Watch it for ten seconds or more.");
  if (auto answer = blame_tenants(situation)) return *answer;
  if (situation.job.lag) return blame_lag(situation, *situation.job.lag);
  if (situation.kind == State::without_gpus) return blame_without_gpus(situation);
  return situation.holdup ? blame_holdup(situation) : blame_busy(situation);
}

}  // namespace nodegauge::watch
