#pragma once

#include <map>
#include <optional>
#include <string>
#include <vector>

#include "analysis/comparison.hpp"

// How each part of a lone node fared in each of its checks.

namespace nodegauge::report {

/// From best to worst.
enum class Outcome { pass, unchecked, info, warn, fail };

/// "pass" or "not checked".
std::string_view to_string(Outcome outcome);

/// One case, the standing state of one GPU, what was paid for, or a finding that has none of them.
struct Check {
  std::string title;
  Component part;
  std::optional<int> gpu;
  const analysis::CaseInfo* info = nullptr;   ///< Of a case.
  std::optional<results::CaseResult> figure;  ///< Of a case, even one that gave none.
  std::optional<analysis::Basis> basis;
  double share = 0;         ///< Of the speed that `basis` expects.
  bool state_read = false;  ///< It is a standing state, and that has readings.
  std::string claim;        ///< What `--expect` states, where that holds.
  Outcome outcome = Outcome::unchecked;
  std::string remark;   ///< The cause of its finding, or why it is not checked.
  bool listed = false;  ///< It is one of the few that a short report shows.

  bool measured() const { return figure && figure->ok(); }
  bool alarming() const { return outcome >= Outcome::warn; }
  /// The figure that `basis` expects.
  double expected() const {
    return figure->unit() == Unit::none ? figure->value() * share : figure->value() / share;
  }
  std::string format(double value) const {
    return analysis::format_figure(info->id.family(), value, figure->unit());
  }
};

struct NodeChecks {
  std::vector<Check> all;
  /// The parts that a warning or a failure is about. The whole node stands for its cores.
  std::map<Component, Outcome> blamed;

  /// The case that gave a figure, or null.
  const Check* find(const CaseId& id) const;
};

/// Whether a comparison is of one node that nodegauge measured or imported.
bool is_lone_node(const analysis::Comparison& comparison);

/// Of such a comparison, which must outlive them.
NodeChecks checks_of(const analysis::Comparison& comparison);

/// Of two points of one curve, whether `first` says more: a finding, a reference, and then the
/// best rate of reads or else the largest count.
bool tells_more(const Check& first, const Check& second);

}  // namespace nodegauge::report
