#pragma once

#include <functional>
#include <optional>
#include <string>
#include <vector>

#include "analysis/assessment.hpp"
#include "analysis/cause.hpp"

namespace nodegauge::analysis {

/// What a rule concludes.
struct Diagnosis {
  const Cause* cause = nullptr;  ///< The one whose rule this is, unless given.
  Component component;
  Severity severity = Severity::warn;
  const Assessment* lead = nullptr;  ///< The figure that shows the loss best.
  std::optional<double> ratio;       ///< The lead's own, unless given.
  const Basis* basis = nullptr;      ///< What a ratio that is given was taken against.
  std::string_view reference;  ///< On whose word: that of the basis or the loss, unless given.
  std::string evidence;
  std::string action;  ///< The cause's remedy, unless given.

  std::vector<std::string> cases;  ///< Beyond those of the readings that it explains.
};

using Which = std::function<bool(const Assessment&)>;

/// One node in front of the rules. Each rule looks at the losses that are still open, and a finding
/// closes those that it explains, so one fault gives one finding.
class RuleContext {
 public:
  RuleContext(const Fleet& whole, const SeriesTable& series, std::size_t place);

  const Fleet& fleet;
  const FleetNode& node;
  const NodeType& type;
  const SeriesTable& table;
  std::vector<const Gpu*> gpus;
  std::vector<CaseResult> cached;  ///< Reads that came from memory by accident.
  std::vector<Assessment> readings;
  std::vector<Assessment> with_peers;  ///< Those that belong to two nodes, for the fleet's rules.
  std::vector<CaseResult> gaps;  ///< Cases without a figure. A rule removes those that it explains.
  std::vector<CaseResult> shared_gaps;  ///< Those of tests on several nodes, which blame none.
  std::vector<Finding> findings;

  /// Applies every cause's rule, by rank.
  void apply_rules();

  /// Of the open losses that `which` takes, the one that shows best, or null.
  const Assessment* worst(const Which& which) const;

  const Assessment* find(const CaseId& id, const Assessment& beside) const {
    return find_reading(readings, id, beside);
  }

  /// Adds a finding. `explains` takes the readings that this fault can slow.
  void report(Diagnosis diagnosis, const Which& explains = {});

 private:
  void merge_across_gpus();

  const Cause* current_ = nullptr;
};

inline Component gpu_component(const Gpu& gpu) { return {id_key::gpu, gpu.index.value}; }

/// The cases that a fault of one GPU can slow.
Which on_gpu(int index);

inline bool is_steady_peer_copy(const Assessment& reading) {
  return reading.info->kind == Kind::peer_copy && reading.info->tolerance.quorum == 0;
}

/// The cases that a fault of the paths between GPUs can slow.
bool between_gpus(const Assessment& reading);

inline bool needs_cpu(const Assessment& reading) { return reading.info->needs_cpu(); }

}  // namespace nodegauge::analysis
