#include "watch/verdict.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <set>

#include "analysis/assessment.hpp"
#include "analysis/causes/table.hpp"
#include "analysis/wiring.hpp"
#include "base/number_list.hpp"
#include "base/units.hpp"
#include "watch/holdup.hpp"

namespace nodegauge::watch {
namespace {

Remark unknown(const std::string& why) {
  return {.verdict = "unknown", .evidence = "not judged: " + why};
}

Remark judge_supply(const Worker& worker, std::size_t workers, const std::optional<Lag>& lag) {
  const Stretch& use = worker.gpu->in_use;
  const double job_seconds = worker.task->tally.seconds;
  std::string busy =
      fmt::format("busy {} of {}", analysis::percent(worker.busy), format_span(use.seconds));
  if (use.seconds < 0.75 * job_seconds) {
    busy += fmt::format(" (unused for the other {})", format_span(job_seconds - use.seconds));
  }
  if (worker.sm_active)
    busy += fmt::format(", its multiprocessors active {}", analysis::percent(*worker.sm_active));
  if (lag && std::ranges::count(lag->waiting, &worker) > 0) {
    return {.verdict = "waiting_for_rank",
            .evidence = fmt::format("waits for {}: {}", names_of(lag->slow), busy)};
  }
  if (worker.busy >= fed_from && worker.may_wait_in_kernels() && worker.rank != nullptr &&
      worker.rank->world_size > static_cast<int>(workers))
    return unknown(busy + ", which counts any wait for the ranks that were not watched");
  if (worker.busy >= fed_from && worker.runs_light_kernels())
    return {.verdict = "light_kernels", .evidence = "busy with little work: " + busy};
  if (worker.busy >= fed_from) return {.verdict = "well_fed", .evidence = "well fed: " + busy};

  if (worker.gpu->longest_pause > 0)
    busy += ", with pauses of up to " + format_span(worker.gpu->longest_pause);
  const Holdup held = holdup_of(worker);
  const auto starved = [&](const char* code, const char* words) {
    return Remark{.verdict = code,
                  .evidence = fmt::format("{}: {}; meanwhile {}", words, busy, held.evidence),
                  .action = held.action};
  };
  if (held.kind->limit == Limit::cpu) return starved("starved_by_cpu", "starved by CPU");
  if (held.kind->limit == Limit::io) return starved("starved_by_io", "starved by I/O");
  return starved("starved", "starved, by neither CPU nor storage");
}

/// What the rules of `run` make of its clock.
std::optional<Remark> judge_clocks(const Gpu& gpu, const std::vector<Finding>& findings) {
  using namespace analysis::cause;
  const std::string load = CaseId(family::job_load, {gpu.index.value}).text();
  for (const Finding& finding : findings) {
    const auto is_cause = [&](const analysis::Cause* each) { return each->id == finding.cause; };
    if (finding.severity == Severity::info || std::ranges::count(finding.cases, load) == 0 ||
        std::ranges::none_of(std::array{&gpu_thermal, &gpu_power_brake, &gpu_power_limit,
                                        &gpu_hardware_slowdown, &gpu_clock_stuck},
                             is_cause))
      continue;
    return Remark{.verdict = "throttled",
                  .evidence = fmt::format("its clock was held down ({})", finding.cause),
                  .action = finding.action};
  }
  return std::nullopt;
}

std::optional<Remark> judge_placement(const GpuTally& gpu, const WatchedGpu& watched) {
  if (gpu.far.or_zero() < 0.5) return std::nullopt;
  return Remark{.verdict = "far_cores",
                .evidence = fmt::format(
                    "the job's cores were far from it: CPUs {}, while {} are near",
                    format_number_list(gpu.far_cpus), format_number_list(watched.near_cpus)),
                .action = "`nodegauge advise` gives the binding and what it gains."};
}

/// Only the width is judged: a healthy link lowers its speed whenever it has little to carry.
std::optional<Remark> judge_link(const GpuTally& gpu, const Gpu& facts) {
  const auto possible = std::min({facts.pcie.card_width, facts.pcie.slot_width,
                                  std::optional(analysis::fewest_lanes(facts).value_or(16))});
  if (facts.host_link == "nvlink" || !(gpu.widest_link > 0 && gpu.widest_link < possible))
    return {};
  return Remark{.verdict = "narrow_link",
                .evidence = fmt::format("its PCIe link ran at x{:.0f} where x{} is possible",
                                        *gpu.widest_link, *possible),
                .action = "`nodegauge run --suite memcpy` measures the loss."};
}

/// Empty for a GPU that was at work.
std::optional<Remark> judge_use(const GpuTally& gpu) {
  if (gpu.silent_seconds > 0 && gpu.samples == 0) return unknown("the driver says nothing of it");
  if (was_lost(gpu)) {
    return Remark{.verdict = "gpu_lost",
                  .evidence = "the driver has not answered for it in the last " +
                              format_span(gpu.silent_seconds),
                  .action = "Tell the administrators."};
  }
  if (gpu.samples < fewest_samples) return unknown("too few samples");
  if (!gpu.held) {
    return Remark{.verdict = "never_used",
                  .evidence = "never used",
                  .action = "Ask for fewer GPUs, or check that the program finds them."};
  }
  if (!gpu.busy_while_held.value()) return unknown("the driver does not say how busy it is");
  if (gpu.busy_while_held.value() < no_work_below) {
    const auto bytes = static_cast<std::uint64_t>(std::clamp(gpu.most_held_bytes, 0.0, 1e18));
    return Remark{.verdict = "no_work",
                  .evidence = fmt::format("held {} for {} but did no work",
                                          bytes > 0 ? format_bytes(bytes) + " of memory" : "memory",
                                          format_span(gpu.held_seconds)),
                  .action = "Check that the computation is sent to the GPU."};
  }
  if (!was_at_work(gpu)) return unknown("in use too briefly");
  return std::nullopt;
}

std::vector<Remark> judge_gpu(const Task& task, std::size_t place,
                              const std::vector<Worker>& workers, const std::optional<Lag>& lag,
                              const std::vector<Finding>& findings) {
  const GpuTally& gpu = task.tally.gpus[place];
  const WatchedGpu& watched = task.gpus[place];
  if (const auto unused = judge_use(gpu)) return {*unused};

  const auto worker = std::ranges::find(workers, &gpu, &Worker::gpu);
  std::vector<Remark> remarks{worker != workers.end()
                                  ? judge_supply(*worker, workers.size(), lag)
                                  : judge_supply(on_gpu_at(task, place), 1, {})};
  if (const auto throttled = judge_clocks(watched.facts, findings)) {
    if (remarks[0].verdict == "well_fed" || remarks[0].verdict == "unknown") remarks.clear();
    remarks.push_back(*throttled);
  }
  for (const auto& remark : {judge_placement(gpu, watched), judge_link(gpu, watched.facts)}) {
    if (remark) remarks.push_back(*remark);
  }
  if (gpu.shared) {
    remarks.push_back(
        {.verdict = "shared",
         .evidence = fmt::format("another {} was on it too, and counts in its figures",
                                 gpu.in_use.with_strangers.value() > 0 ? "job" : "task")});
  }
  return remarks;
}

Remark judge_host(const Task& task) {
  if (task.tally.samples < fewest_samples) return unknown("too few samples");
  const auto [kind, evidence, action] = holdup_of(whole_of(task));
  if (kind->limit == Limit::cpu) return {{}, "cpu_bound", "bound by CPU: " + evidence, action};
  if (kind->limit == Limit::io) return {{}, "io_bound", "bound by I/O: " + evidence, action};
  return {{}, "waiting", "mostly waiting: " + evidence, action};
}

}  // namespace

bool was_lost(const GpuTally& gpu) {
  constexpr double lost_after = 3;  // Seconds.
  return gpu.samples > 0 && gpu.silent_seconds >= lost_after;
}

std::string names_of(const std::vector<const Worker*>& workers) {
  std::set<int> numbers;
  for (const Worker* worker : workers) {
    if (worker->number()) numbers.insert(*worker->number());
  }
  if (numbers.size() > 1) return "ranks " + format_number_list(numbers);
  return workers.size() == 1
             ? workers.front()->name()
             : fmt::format("{} and {} more", workers.front()->name(), workers.size() - 1);
}

std::string format_span(double seconds) {
  if (seconds < 9.95) return fmt::format("{:.1f} s", seconds);
  if (seconds < 180) return fmt::format("{:.0f} s", seconds);
  if (seconds < 7200) return fmt::format("{:.0f} min", seconds / 60);
  return fmt::format("{:.1f} h", seconds / 3600);
}

std::vector<Remark> judge(const Task& task, const std::vector<Worker>& workers,
                          const std::optional<Lag>& lag, const std::vector<Finding>& findings) {
  bool has_any = false;
  for (std::size_t i = 0; i < task.tally.gpus.size(); ++i) has_any |= task.owns(i);
  std::vector<Remark> remarks;
  for (std::size_t i = 0; i < task.tally.gpus.size(); ++i) {
    // Beside a GPU that is the job's, one that may be somebody else's is not worth a line.
    if (has_any && !task.owns(i)) continue;
    for (Remark& remark : judge_gpu(task, i, workers, lag, findings)) {
      remark.gpu = task.gpus[i].facts.index;
      remarks.push_back(std::move(remark));
    }
  }
  if (!task.tally.any_gpu_worked()) remarks.push_back(judge_host(task));
  return remarks;
}

}  // namespace nodegauge::watch
