#include "watch/situation.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <set>

namespace nodegauge::watch {
namespace {

/// Of workers that all wait, one that shows why says more than one that does not.
const Worker& most_telling(const std::vector<Worker>& workers) {
  return *std::ranges::min_element(workers, {}, [](const Worker& each) {
    const bool starved = each.busy < fed_from;
    return std::tuple(!starved, starved && holdup_of(each).is(holdup::waiting), each.busy);
  });
}

}  // namespace

Situation::Situation(const Explanation& explained) : job(explained) {
  std::set<int> numbers;
  for (const Worker& worker : job.workers) {
    if (!worker.number()) continue;
    numbers.insert(*worker.number());
    world_size = std::max(world_size, worker.rank->world_size.value_or(0));
  }
  // A rank that launches the others has no number of its own.
  ranks_seen = static_cast<int>(std::max(numbers.size(), job.workers.size()));

  const Task& longest = *std::ranges::max(job.tasks, {}, [](const JudgedTask& each) {
                           return each.task->tally.samples;
                         }).task;
  limiting = job.lag               ? *job.lag->slow.front()
             : job.workers.empty() ? whole_of(longest)
                                   : most_telling(job.workers);
  const std::vector<GpuTally>& gpus = limiting.task->tally.gpus;
  if (std::ranges::none_of(gpus, was_at_work)) {
    const bool brief = std::ranges::any_of(
        gpus, [](const GpuTally& gpu) { return gpu.busy_while_held.value() >= no_work_below; });
    if (longest.tally.samples < fewest_samples || brief) return;
    kind = Kind::without_gpus;
  } else if (limiting.busy < fed_from) {
    kind = Kind::starved;
  } else {
    const bool light = !job.lag && std::ranges::all_of(job.workers, &Worker::runs_light_kernels);
    kind = light ? Kind::light : Kind::fed;
    return;
  }
  holdup = holdup_of(limiting);
}

std::string Situation::place_of(const Task& task, const std::string& part) const {
  const bool one_node = std::ranges::all_of(
      job.tasks, [&](const JudgedTask& each) { return each.task->node == task.node; });
  if (part == Component().text()) return task.node;
  return one_node ? part : fmt::format("{} {}", task.node, part);
}

}  // namespace nodegauge::watch
