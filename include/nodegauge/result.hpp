#pragma once

#include <filesystem>
#include <optional>
#include <string_view>
#include <vector>

#include <nodegauge/facts.hpp>
#include <nodegauge/node.hpp>
#include <nodegauge/verdict.hpp>

namespace nodegauge {

/// A result file in memory.
struct RunResult {
  Facts document;              ///< Its JSON, as docs/format.md describes it.
  std::filesystem::path file;  ///< Where it was loaded from or a run saved it, if anywhere.
  bool cut_off = false;        ///< That file ended early.

  Node node() const;
  /// Bytes or items per second, or else seconds. Empty if that case gave no figure.
  std::optional<double> figure(std::string_view case_id) const;
};

/// Reads a result, or any Google Benchmark JSON, with all of its fields. One that is cut off gives
/// what stood before the cut, as an incomplete run. Throws `UsageError` with the reason.
RunResult load_result(const std::filesystem::path& file);

/// Replaces `file` in one step, so that a crash leaves the old or the new. Throws `Error`, and
/// `UsageError` if `file` holds anything but a result of nodegauge.
void save_result(const RunResult& result, const std::filesystem::path& file);

/// As `judge`, but without a figure it returns a verdict whose `coverage` says so. Throws
/// `UsageError` for bad options, and for a document that is no result.
Verdict judge_results(const std::vector<RunResult>& results, const JudgeOptions& options = {});

}  // namespace nodegauge
