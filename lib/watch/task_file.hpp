#pragma once

#include <filesystem>
#include <vector>

#include <nodegauge/verdict.hpp>

#include "watch/answer.hpp"

// A timeline's file, which docs/watch.md describes. It is a result file too.

namespace nodegauge::watch {

/// `explained` is of this task alone.
Facts document_of(const Explanation& explained, double sampler_cpu_seconds);

/// Throws `UsageError`.
Task task_from(const Value& document);

struct Inputs {
  std::vector<Task> tasks;
  std::vector<std::filesystem::path> others;  ///< The files that are no timelines.
  std::vector<UnreadFile> unread;
};

/// Sorts files, and those in folders. Throws `UsageError` for a path that does not exist.
Inputs load_tasks(const std::vector<std::filesystem::path>& paths);

}  // namespace nodegauge::watch
