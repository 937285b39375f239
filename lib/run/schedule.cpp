#include "run/schedule.hpp"

#include <fmt/format.h>

#include <algorithm>

#include "schema/case_id.hpp"

namespace nodegauge::run {
namespace {

/// What is blamed when a task hangs.
std::string part_of(const Task& task) {
  const CaseId id(task.ids.front());
  if (const auto path = id[id_key::path]) return Component(id_key::path, *path).text();
  if (const auto port = id[id_key::port]; port && task.ids.size() == 1)
    return Component(id_key::port, *port).text();
  const auto gpu = id[id_key::gpu];
  if (gpu && task.ids.size() == 1 && !id[id_key::to]) return Component(id_key::gpu, *gpu).text();
  return std::string(id.family_name());
}

}  // namespace

std::vector<Task> plan_tasks(const std::vector<const suites::Suite*>& suites, const Node& node,
                             const suites::Options& options) {
  std::vector<Task> tasks;
  for (const suites::Suite* suite : suites) {
    if (suite->needs_gpu && node.gpus.empty()) continue;
    for (suites::Group& group : suite->plan(node, options)) {
      if (group.ids.empty()) continue;
      tasks.push_back({suite, std::move(group.ids), group.estimate, group.rank, group.before_driver,
                       group.new_workers, group.reopened, group.only_once});
    }
  }
  return tasks;
}

bool share_a_child(const Task& first, const Task& second) {
  return first.before_driver == second.before_driver && first.program == second.program &&
         (first.suite == second.suite || (first.suite->needs_gpu && second.suite->needs_gpu));
}

StartUp& StartUp::operator+=(const StartUp& more) {
  driver_starts += more.driver_starts;
  contexts += more.contexts;
  time += more.time;
  return *this;
}

StartUp start_up_of(const Task& task, bool new_child, std::size_t gpus, Seconds driver_start) {
  constexpr Seconds context{0.3};  // A guess, as finding out would take one.
  if (gpus == 0) return {};
  // A worker needs one GPU, or finds the driver loaded, so it pays about one GPU's share.
  StartUp cost{task.new_workers, task.new_workers,
               task.new_workers * (driver_start / gpus + context)};
  cost += {0, task.reopened, task.reopened * context};
  if (new_child && !task.before_driver &&
      (task.suite->needs_gpu || CaseId(task.ids[0])[id_key::gpu])) {
    const int contexts = task.suite->needs_gpu ? static_cast<int>(gpus) : 1;
    cost += {1, contexts, driver_start + contexts * context};
  }
  return cost;
}

Seconds total_estimate(const std::vector<Task>& tasks) {
  Seconds total{0};
  for (const Task& task : tasks) total += task.estimate;
  return total;
}

void HangTracker::add(const Task& task, const std::string& reason) {
  reasons_[part_of(task)].push_back(reason);
}

void HangTracker::add_fatal(const Task& task, const std::string& reason) {
  fatal_[part_of(task)].push_back(reason);
}

std::string HangTracker::against_sharing(const std::string& id) const {
  const std::string part = Component(id_key::gpu, CaseId(id)[id_key::gpu].value_or("")).text();
  for (const auto* counted : {&reasons_, &fatal_}) {
    const auto found = counted->find(part);
    if (found == counted->end() || found->second.size() < 2) continue;
    return fmt::format("not tried, as {} would stop the other GPUs' cases too: {}", part,
                       found->second.back());
  }
  return {};
}

std::string HangTracker::against(const Task& task) const {
  const std::string part = part_of(task);
  const auto found = reasons_.find(part);
  // A mount that hangs stays hung. A GPU may hang on one kind of work only.
  const std::size_t allowed = CaseId(task.ids.front())[id_key::path] ? 0 : 1;
  if (found == reasons_.end() || found->second.size() <= allowed) return {};
  return fmt::format("not tried, as {} had hung: {}", part, found->second.back());
}

}  // namespace nodegauge::run
