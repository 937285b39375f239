#pragma once

#include <cstdint>
#include <string>
#include <vector>

#include <nodegauge/verdict.hpp>

#include "analysis/rule_context.hpp"

// What results say nothing about, so that silence does not pass for health.

namespace nodegauge::analysis {

/// Collects `Verdict::unchecked`, and holds each text once however many nodes share it.
class UncheckedList {
 public:
  explicit UncheckedList(const Fleet& fleet) : fleet_(fleet), of_nodes_(fleet.nodes.size()) {}

  /// Before any rule has taken gaps from `context`. Threads may add different nodes at once.
  void add(std::size_t node, const RuleContext& context);

  /// Those whose results are much older than their peers'.
  void add_old_nodes();

  /// What was tried and gave no figure comes first, and what no case loads last.
  std::vector<Unchecked> folded() const;

  struct Entry {
    int rank;
    std::string what;
    std::string reason;

    auto operator<=>(const Entry&) const = default;
  };

 private:
  const Fleet& fleet_;
  results::Interned<Entry> entries_;
  std::vector<std::vector<std::uint32_t>> of_nodes_;
};

/// Whether any run has readings of a GPU's standing state.
bool state_was_read(const FleetNode& node, const Gpu& gpu);

/// What a case checks, without its part or its point on a curve: "storage sequential".
std::string check_title(const CaseInfo& info);

/// A case that checks its own result, so that any figure is a pass.
inline bool checks_itself(const CaseInfo& info) { return info.is(family::memory_check); }

}  // namespace nodegauge::analysis
