#pragma once

#include <filesystem>
#include <vector>

#include "run/child.hpp"
#include "run/schedule.hpp"

// Users' own programs, whose `main` is `benchmark_main`.

namespace nodegauge::run {

/// Its absolute path. Throws `UsageError` unless it is a file that can be run.
std::filesystem::path require_program(const std::filesystem::path& program);

/// Asks each program for its own benchmarks, and gives a task for each. One that hangs or is killed
/// meanwhile is recorded in `result`. Throws `UsageError` for one of another kind.
std::vector<Task> plan_programs(const std::vector<std::filesystem::path>& programs,
                                const Limits& limits, results::Result& result);

}  // namespace nodegauge::run
