#pragma once

#include <cstddef>
#include <map>
#include <string>
#include <string_view>

#include "results/result.hpp"
#include "results/rows.hpp"
#include "schema/case_id.hpp"
#include "schema/errors.hpp"

namespace nodegauge::importers {

/// Output with more figures, or more GPUs or ranks in one run, is refused.
inline constexpr std::size_t most_figures = 100'000;
inline constexpr std::size_t most_gpus = 256;
/// So is a file with more runs, tests or labelled tasks.
inline constexpr std::size_t most_runs = 20'000;

/// Throws `UsageError` if `count` is past `limit`.
void check_limit(std::size_t count, std::size_t limit, std::string_view things);

/// `text` with `_` for each character that a case id's value may not hold.
std::string id_word(std::string_view text);

using results::Sample;

/// A result that is being made from another tool's output. It is complete until told otherwise.
class Draft {
 public:
  explicit Draft(std::string_view tool);

  /// A case that comes again with equal params is a repetition. With others it gets its own id.
  void add(const CaseId& id, const Sample& sample, const Facts& params = {});
  /// A case without a figure. That outweighs any samples of it.
  void end(const CaseId& id, Status status, const ErrorCode& error, std::string reason);
  void caveat(std::string what, std::string reason);
  void set_date(std::optional<std::int64_t> seconds);

  results::Result& result() { return result_; }
  Node& node() { return result_.node; }
  results::Origin& origin() { return result_.origin; }

  /// Its `run_id` comes from the content, so the same output is always the same run.
  results::Result finish() &&;

 private:
  void drop_unlike_repeats();
  results::CaseRecord& record(const std::string& id);

  results::Result result_;
  std::map<std::string, std::size_t> places_;                      // In `result_.cases`.
  std::map<std::string, std::map<std::string, std::string>> ids_;  // By the id given, and params.
  std::map<std::string, std::vector<Sample>> samples_;
  std::size_t count_ = 0;
};

}  // namespace nodegauge::importers
