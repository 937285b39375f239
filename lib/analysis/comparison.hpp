#pragma once

#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include <nodegauge/verdict.hpp>

#include "analysis/pairs.hpp"

namespace nodegauge::analysis {

/// One headline figure of one node, for reports.
struct Headline {
  const Series* series;
  double value;
  float ratio;  ///< To its peers, baseline or siblings, or to a ceiling that it missed; else 0.
  std::optional<Severity> severity;  ///< Of the finding that lists it.
  const Basis* basis;                ///< Of the reference that judged it, or null.
};

/// A verdict, with all that it was drawn from.
struct Comparison {
  Verdict verdict;
  Fleet fleet;
  SeriesTable table;
  std::vector<std::vector<Headline>> headlines;  ///< For each node.
  std::vector<Assessment> lone_readings;         ///< Where there is one node: all of its figures.
  std::vector<NodePair> pairs;
  std::filesystem::path unmatched_baseline;  ///< One that was given, and judged nothing.

  /// Whether there was any figure to judge.
  bool has_figures() const { return verdict.coverage.judged + verdict.coverage.no_reference > 0; }
};

Comparison compare(results::Runs runs, const Criteria& criteria = {});

/// Throws `UsageError`, with the likeliest reason, unless there was a figure.
void require_figures(const Comparison& comparison);

/// Throws `UsageError` for an `unmatched_baseline`.
void require_baseline(const Comparison& comparison);

/// Adds a finding that no file shows, in its place, unless `criteria` accept it.
void add_finding(Verdict& verdict, Finding finding, const Criteria& criteria = {});

std::string_view to_string(Severity severity);

inline const std::vector<std::string> fail_on_choices{"fail", "warn", "never"};

/// Whether a severity is at or above `fail_on`, which is one of `fail_on_choices`.
bool reaches(Severity severity, std::string_view fail_on);

/// 1 if that of a finding is, and otherwise 0.
int exit_status(const Verdict& verdict, std::string_view fail_on);

}  // namespace nodegauge::analysis
