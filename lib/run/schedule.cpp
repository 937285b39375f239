#include "run/schedule.hpp"

#include <fmt/format.h>

#include <algorithm>

#include "base/case_id.hpp"

namespace nodegauge::run {
namespace {

/// What is blamed when a task hangs.
std::string part_of(const Task& task) {
  const std::string& id = task.ids.front();
  if (const auto path = id_part(id, "path")) return fmt::format("path:{}", *path);
  const auto gpu = id_part(id, "gpu");
  if (gpu && task.ids.size() == 1 && !id_part(id, "to")) return fmt::format("gpu:{}", *gpu);
  return std::string(family_of(id));
}

}  // namespace

std::vector<Task> plan_tasks(const std::vector<const suites::Suite*>& suites, const Node& node,
                             const suites::Options& options, bool by_rank) {
  std::vector<Task> tasks;
  for (const suites::Suite* suite : suites) {
    if (suite->needs_gpu && node.gpus.empty()) continue;
    for (suites::Group& group : suite->plan(node, options)) {
      if (group.ids.empty()) continue;
      tasks.push_back(
          {suite, std::move(group.ids), group.estimate, group.rank, group.before_driver});
    }
  }
  if (by_rank) std::ranges::stable_sort(tasks, {}, &Task::rank);
  return tasks;
}

Seconds total_estimate(const std::vector<Task>& tasks) {
  Seconds total{0};
  for (const Task& task : tasks) total += task.estimate;
  return total;
}

void Strikes::add(const Task& task, const std::string& reason) {
  reasons_[part_of(task)].push_back(reason);
}

std::string Strikes::against(const Task& task) const {
  const std::string part = part_of(task);
  const auto found = reasons_.find(part);
  // A mount that hangs stays hung. A GPU may hang on one kind of work only.
  const std::size_t allowed = part.starts_with("path:") ? 0 : 1;
  if (found == reasons_.end() || found->second.size() <= allowed) return {};
  return fmt::format("not tried, as {} had hung: {}", part, found->second.back());
}

}  // namespace nodegauge::run
