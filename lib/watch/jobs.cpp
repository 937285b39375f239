#include "watch/jobs.hpp"

#include <algorithm>
#include <set>

#include "base/clock.hpp"

namespace nodegauge::watch {
namespace {

double start_of(const Task& task) {
  return static_cast<double>(parse_date(task.started).value_or(0));
}

bool ran_beside(const Task& earlier, const Task& later) {
  // Starts are in whole seconds, so tasks that a scheduler started together can be one apart.
  const double rounding = earlier.job.empty() ? 0 : 1;
  const double shared = start_of(earlier) + earlier.tally.seconds - start_of(later);
  return earlier.job == later.job &&
         (start_of(later) - start_of(earlier) <= rounding ||
          shared >= std::min(earlier.tally.seconds, later.tally.seconds) / 2);
}

}  // namespace

std::vector<std::vector<Task>> sort_into_jobs(std::vector<Task> tasks) {
  std::ranges::stable_sort(tasks, std::greater{}, start_of);
  std::vector<std::vector<Task>> jobs;
  std::set<std::pair<std::string, std::string>> seen;
  for (Task& task : tasks) {
    if (!seen.emplace(task.node, task.result.run_id).second) continue;
    auto job = std::ranges::find_if(
        jobs, [&](const std::vector<Task>& known) { return ran_beside(task, known.front()); });
    if (job == jobs.end()) job = jobs.emplace(job);
    job->push_back(std::move(task));
  }
  for (std::vector<Task>& job : jobs) std::ranges::stable_sort(job, {}, &Task::file);
  return jobs;
}

}  // namespace nodegauge::watch
