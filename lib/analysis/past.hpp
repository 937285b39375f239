#pragma once

#include "analysis/series.hpp"

// A node's own earlier figures as its reference.

namespace nodegauge::analysis {

/// Fills `table.past`.
void attach_past(const Fleet& fleet, SeriesTable& table);

/// Tells which of one node's figures of a case were measured in the same way.
class Likeness {
 public:
  explicit Likeness(const Fleet& fleet) : fleet_(fleet) {}

  bool same_conditions(const CaseResult& first, const CaseResult& second);
  /// Equal for figures of one case and node that compare.
  std::uint32_t conditions(const CaseResult& figure);

 private:
  const Fleet& fleet_;
  results::Interned<std::string> texts_;
  std::map<std::pair<const Run*, std::uint32_t>, std::uint32_t> known_;
};

}  // namespace nodegauge::analysis
