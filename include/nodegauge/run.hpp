#pragma once

#include <filesystem>
#include <functional>
#include <optional>
#include <string>
#include <vector>

#include <nodegauge/measurement.hpp>
#include <nodegauge/result.hpp>

namespace nodegauge {

/// docs/commands.md describes these as the flags of `nodegauge run`.
struct RunOptions {
  std::vector<std::string> suites;  ///< By default, all.
  /// What to measure: {"--profile=quick", "--gpus=0,1", "--path=/scratch"}. Without `--path` or
  /// `--dataset`, the suites that read files use the working directory. The flags that `--help`
  /// lists before "What to measure" do not belong here.
  std::vector<std::string> flags;
  std::optional<Seconds> time_limit;  ///< From 1 to 1,000,000 s, as is `patience`.
  Seconds patience{20};               ///< How long a step may make no progress.
  std::filesystem::path out;  ///< A file or a folder that is kept up to date. By default, none.
  JudgeOptions references;

  // Each may be empty, and is called on the caller's thread. One that throws cancels the run, and
  // `run_profile` throws the same once it has cleared up.

  /// `share` of the estimated time has been spent, and `what` is about to begin. The share never
  /// falls, and need not reach 1.
  std::function<void(double share, const std::string& what)> progress;
  /// Something to tell the user at once, such as where scratch files are written.
  std::function<void(const std::string&)> notice;
  /// Asked many times a second. After a true the run clears up, and returns what it has.
  std::function<bool()> cancelled;

  /// Programs whose `main` is `benchmark_main`. Their own benchmarks run after the suites.
  std::vector<std::filesystem::path> programs;
};

struct RunReport {
  RunResult result;
  Verdict verdict;
  /// If `out` failed during the run: why `result.file` is in the temporary folder instead.
  std::string save_trouble;
};

/// Measures this node and judges it, as `nodegauge run` does. Children do the measuring, so a hang
/// or a crash costs one case, and this process opens no driver. It prints nothing and handles no
/// signal. Throws `UsageError` for bad options, and `Error` if nodegauge's programs are not found.
RunReport run_profile(const RunOptions& options = {});

}  // namespace nodegauge
