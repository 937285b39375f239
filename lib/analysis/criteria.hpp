#pragma once

#include <map>
#include <memory>
#include <optional>
#include <set>
#include <string>
#include <string_view>
#include <vector>

#include <nodegauge/verdict.hpp>

#include "analysis/baseline.hpp"
#include "analysis/parts.hpp"
#include "analysis/purchase.hpp"

// What a user tells the comparison beyond the results. docs/references.md and docs/causes.md define
// the files.

namespace nodegauge::analysis {

/// One line of an accept file.
struct Acceptance {
  std::set<std::string> nodes;  ///< Empty for all.
  std::string cause;            ///< Empty for all.
  std::string component;        ///< Empty for all.

  bool covers(const Finding& finding) const;
};

struct Criteria {
  Baseline baseline;
  std::map<std::string, std::string> types;  ///< By node.
  std::vector<Acceptance> accepted;
  std::shared_ptr<const PartTable> parts;  ///< Null for those that are shipped.
  std::optional<Purchase> purchase;
  std::filesystem::path baseline_file;
  bool all_listed_are_due = false;  ///< A node of `types` without a run is missed.
};

// Each throws `UsageError` with the number of the line at fault.
std::map<std::string, std::string> parse_types(std::string_view text);
std::vector<Acceptance> parse_accepted(std::string_view text);

Criteria read_criteria(const JudgeOptions& options);

}  // namespace nodegauge::analysis
