#pragma once

#include <filesystem>
#include <optional>
#include <string>
#include <vector>

#include "base/clock.hpp"
#include "results/result.hpp"
#include "watch/tree.hpp"

namespace nodegauge::watch {

struct Options {
  Target target;
  std::vector<std::string> command;  ///< The job's, for the record.
  /// Without one it is a second, and longer for a job so large that sampling would cost too much.
  std::optional<Seconds> interval;
  std::optional<Seconds> duration;
  bool live = false;
  std::filesystem::path out;
  std::vector<std::string> probe;        ///< A program that calls `serve_probe`.
  std::optional<results::Result> check;  ///< Of a pre-flight.
};

/// A name for this task's timeline, which no other has.
std::filesystem::path file_in(const std::filesystem::path& folder);

/// Samples the target until it ends, `duration` is over or a signal asks, and then prints the
/// summary. Throws `UsageError` if there is nothing to watch.
void record(const Options& options);

}  // namespace nodegauge::watch
