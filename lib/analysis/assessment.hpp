#pragma once

#include <optional>
#include <string>
#include <vector>

#include "analysis/basis.hpp"
#include "analysis/series.hpp"

namespace nodegauge::analysis {

/// What one reference makes of a figure.
struct Judgement {
  const Basis* basis = nullptr;
  double ratio = 1;  ///< Measured over expected speed.
  std::optional<Severity> loss;
};

/// A figure, set against what it should be.
struct Assessment {
  CaseResult figure;
  const Series* series;
  const CaseInfo* info;
  const Gpu* gpu = nullptr;
  const Expected* past = nullptr;

  /// The reference that shows the worst loss or, without one, the first that there is.
  Reference reference = Reference::none;
  const Basis* basis = nullptr;
  double ratio = 1;  ///< Measured over expected speed.
  std::optional<Severity> loss;
  /// The same among the references that need no peer, or the one that a rule went by.
  Judgement alone;

  bool explained = false;         ///< A finding accounts for it.
  std::optional<Severity> shown;  ///< Of the finding that lists it.

  const Run& run() const { return figure.run(); }
  double expected_speed() const { return figure.speed() / ratio; }
  /// It has a loss that still needs a cause.
  bool open() const { return loss && !explained; }
  /// It is, and would be on a node with nothing to compare with.
  bool open_alone() const { return open() && alone.loss; }
  /// The reference to show. Like parts that agree say less than the hardware's own figure does.
  Judgement telling() const;
};

/// Of a link's line rate, what healthy pinned copies reach: see tests/support/machines.cpp.
inline constexpr double healthy_link_share = 0.8;

/// Below this share of N times one GPU's rate, N GPUs scale badly. A guess.
inline constexpr double poor_scaling = 0.75;
/// Below this share, one stage of their work is what limits them. A guess.
inline constexpr double flat_stage = 0.85;
/// Below this share of what their wiring allows, that is reported even without a cause. A guess.
inline constexpr double unexplained_scaling = 0.6;

/// One node's comparable figures, in order of case id. The reads that came from memory by accident
/// go to `cached`.
std::vector<Assessment> assess(const Fleet& fleet, const SeriesTable& table, std::size_t node,
                               std::vector<CaseResult>& cached);

/// The reading of a case in the same run as `beside`, or null.
const Assessment* find_reading(const std::vector<Assessment>& readings, const CaseId& id,
                               const Assessment& beside);

/// A scaling case's rate over N times that of one GPU.
std::optional<double> scaling_efficiency(const std::vector<Assessment>& readings,
                                         const Assessment& reading);

/// Bytes per second of the link as it was trained during a copy.
std::optional<double> trained_line_rate(const Assessment& reading);

/// "12.4 GB/s".
std::string shown(const Assessment& reading);
std::string shown(const Assessment& reading, double speed);

/// "h2d gpu:0 pinned local gave 3.09 GB/s, 25% of its peers' 12.3 GB/s".
std::string describe_loss(const Assessment& reading);

std::string percent(double share);

}  // namespace nodegauge::analysis
