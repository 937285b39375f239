#pragma once

#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include <nodegauge/error.hpp>
#include <nodegauge/facts.hpp>
#include <nodegauge/node.hpp>

#include "results/origin.hpp"
#include "schema/health.hpp"

namespace nodegauge::results {

/// The version of the result file that this release writes, and the newest that it reads.
inline constexpr int result_format = 1;

/// One entry under `cases`.
struct CaseRecord {
  std::string id;  ///< A case id, or the name of a suite that could not run at all.
  Status status = Status::ok;
  std::optional<int> method;  ///< Only figures of equal methods compare.
  std::string error;
  std::string reason;
  Facts params;
  Facts evidence;
};

/// A result file as it is written. docs/format.md describes it.
struct Result {
  std::string version;
  std::string profile;
  std::string run_id;
  std::string started;
  bool complete = false;
  Node node;
  Health health;
  std::vector<CaseRecord> cases;

  Facts context;            ///< Google Benchmark's `context`.
  std::vector<Facts> rows;  ///< Google Benchmark's `benchmarks`.
  Origin origin;

  const CaseRecord* find(std::string_view id) const;
  /// Adds an entry, or replaces the one with its id.
  void record(CaseRecord entry);
  /// Takes in the cases, rows and health of `part`, and its context if this has none.
  void merge(const Result& part);
};

/// A result with no cases yet, for a run that starts now.
Result start_result(std::string_view profile);

Value to_value(const Result& result);
Result result_from(const Value& document);

CaseRecord case_from(std::string id, const Value& value);

}  // namespace nodegauge::results
