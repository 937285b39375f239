#pragma once

#include <vector>

#include "watch/task.hpp"

namespace nodegauge::watch {

/// A folder may hold the timelines of several jobs, or of one job's steps. This groups those that
/// ran side by side under one job id, the newest first, and drops copies.
std::vector<std::vector<Task>> sort_into_jobs(std::vector<Task> tasks);

}  // namespace nodegauge::watch
