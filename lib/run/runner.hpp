#pragma once

#include <functional>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include <nodegauge/run.hpp>

#include "analysis/criteria.hpp"
#include "run/child.hpp"
#include "run/schedule.hpp"

// A run of several suites, in children. This process opens no driver and no measured path.

namespace nodegauge::run {

struct Request {
  std::vector<const suites::Suite*> suites;
  suites::Options options;
  std::vector<std::string> arguments;  ///< The flags that gave `options`, for the children.
  std::vector<std::filesystem::path> programs;  ///< The user's own.
  std::optional<Seconds> time_limit;
  Seconds patience{20};
  bool with_gpus = true;  ///< If not, no child opens the driver to describe them.
  /// If given, the cases that look suspect by these are measured again.
  const analysis::Criteria* criteria = nullptr;
};

/// Throws `UsageError`.
Request request_for(const RunOptions& options);

/// What is under way from just before a measured path is first touched.
inline constexpr std::string_view opening_paths = "opening the paths";

/// Hears of a run as it goes. Any of these may be empty.
struct RunCallbacks {
  /// The node's name is known and nothing has been measured: the time to refuse the run.
  std::function<void(const results::Result&)> prepare;
  /// The result has changed.
  std::function<void(const results::Result&)> save;
  /// `share` of the estimated time has been spent, and `what` is under way.
  std::function<void(double share, const std::string& what)> progress;
  std::function<void(const std::string&)> notice;
  /// Whether to stop. Once true, it must stay so.
  std::function<bool()> cancelled;
};

/// Throws `UsageError` for a bad path or GPU list. Whatever goes wrong on the node is in the
/// result.
results::Result run_suites(const Request& request, const RunCallbacks& callbacks);

/// What `run_suites` would do, from the node's facts alone.
struct Forecast {
  results::Result result;  ///< The node, and what would be skipped or left out.
  std::vector<Task> tasks;
  StartUp start_up;
};
Forecast forecast(const Request& request);

}  // namespace nodegauge::run
