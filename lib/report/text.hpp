#pragma once

#include <string>

#include "analysis/comparison.hpp"
#include "report/screen.hpp"

namespace nodegauge::report {

/// The headline, the findings, what was not checked, and the coverage.
std::string verdict_text(const Verdict& verdict, const TextStyle& style = {});

/// The verdict, then the node types and their figures side by side. One run of one node gives
/// `node_screen` instead.
std::string comparison_text(const analysis::Comparison& comparison, const TextStyle& style = {});

// The pieces of a verdict. Unless `style.all`, each keeps to `room` lines and one more, which says
// what is left out.

/// Each finding in full if they fit. Otherwise one batch a cause, and the least grave in one line.
std::string findings_text(const std::vector<Finding>& findings, std::ptrdiff_t room,
                          const TextStyle& style);
std::string unchecked_text(const Verdict& verdict, std::ptrdiff_t room, const TextStyle& style);

/// The findings of the runs before that are gone.
std::string fixed_text(const Verdict& verdict, const TextStyle& style);

/// The files that were not read in full, the counts of cases, and the date.
std::string coverage_text(const Verdict& verdict, const TextStyle& style);

/// For `painted`.
std::string_view colour_of(Severity severity);

}  // namespace nodegauge::report
