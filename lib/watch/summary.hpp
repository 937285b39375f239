#pragma once

#include <string>
#include <vector>

#include "watch/answer.hpp"

// An explanation in words.

namespace nodegauge::watch {

/// What `watch` ends with, for its one task: what it used, each GPU's verdict, and the answer.
std::vector<std::string> summary_lines(const Explanation& explained);

/// "The job: it has too few loaders." or "Cannot tell, because ...".
std::string headline_of(const Answer& answer);
Value to_value(const Answer& answer);

/// "8 ranks on n[1-2], watched for 17 min from 2026-01-15T10:00:00Z".
std::string scope_of(const Explanation& explained);

struct RankTable {
  std::vector<std::string> heads;
  std::vector<std::vector<std::string>> rows;  ///< Those that the others wait for come first.
};
RankTable rank_table(const Explanation& explained);

/// What `explain` prints. Unless `all`, it keeps to one screen.
std::string explanation_text(const Explanation& explained, bool all);
Value to_value(const Explanation& explained);

/// A line for each verdict. GPUs with the same one share a line, with the figures of the first.
std::vector<std::string> remark_lines(const std::vector<Remark>& remarks);

}  // namespace nodegauge::watch
