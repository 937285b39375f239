#pragma once

#include <functional>
#include <optional>
#include <string>
#include <vector>

#include "analysis/reading.hpp"

namespace nodegauge::analysis {

/// What a rule concludes.
struct Diagnosis {
  std::string cause;
  std::string component = "node";
  Severity severity = Severity::warn;
  const Reading* lead = nullptr;  ///< The figure that shows the loss best.
  std::optional<double> ratio;    ///< The lead's own, unless given.
  std::string evidence;
  std::string action;
  std::vector<std::string> cases;  ///< Beyond those of the readings that it explains.
};

using Which = std::function<bool(const Reading&)>;

/// One node in front of the rules. Each rule looks at the losses that are still open, and a finding
/// closes those that it explains, so one fault gives one finding.
class Examination {
 public:
  Examination(const Fleet& fleet, const SeriesTable& series, std::size_t place);

  const FleetNode& node;
  const NodeType& type;
  const SeriesTable& table;
  std::vector<const Gpu*> gpus;
  std::vector<Reading> readings;
  std::vector<Figure> cached;  ///< Reads that came from memory by accident.
  std::vector<Figure> gaps;    ///< Cases without a figure. A rule removes those that it explains.
  std::vector<Finding> findings;

  /// Of the open losses that `which` takes, the one that shows best, or null.
  const Reading* worst(const Which& which) const;

  const Reading* find(const std::string& id, const Reading& beside) const {
    return find_reading(readings, id, beside);
  }

  /// Adds a finding. `explains` takes the readings that this fault can slow.
  void report(Diagnosis diagnosis, const Which& explains = {});

 private:
  std::string history_of(const Reading& lead, double ratio) const;
};

std::string gpu_component(const Gpu& gpu);

/// The cases that a fault of one GPU can slow.
Which on_gpu(int index);

inline bool needs_cpu(const Reading& reading) { return reading.info->needs_cpu(); }

}  // namespace nodegauge::analysis
