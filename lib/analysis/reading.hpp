#pragma once

#include <optional>
#include <string>
#include <vector>

#include "analysis/series.hpp"

namespace nodegauge::analysis {

enum class Reference { none, peers, baseline, siblings, ceiling };

/// A figure, set against what it should be.
struct Reading {
  Figure figure;
  const Series* series;
  const CaseInfo* info;
  const Gpu* gpu = nullptr;

  /// The reference that shows the worst loss or, without one, the first that there is.
  Reference reference = Reference::none;
  double ratio = 1;  ///< Measured over expected speed.
  std::optional<Severity> loss;

  bool explained = false;         ///< A finding accounts for it.
  std::optional<Severity> shown;  ///< Of the finding that lists it.

  const Run& run() const { return figure.run(); }
  double expected_speed() const { return figure.speed() / ratio; }
  /// It has a loss that still needs a cause.
  bool open() const { return loss && !explained; }
};

/// Of a link's line rate, what healthy pinned copies reach.
inline constexpr double healthy_link_share = 0.8;

/// Below this share of N times one GPU's rate, N GPUs scale badly.
inline constexpr double poor_scaling = 0.75;

/// One node's comparable figures, in order of case id.
std::vector<Reading> take_readings(const Fleet& fleet, const SeriesTable& table, std::size_t node);

/// The reading of a case in the same run as `beside`, or null.
const Reading* find_reading(const std::vector<Reading>& readings, const std::string& id,
                            const Reading& beside);

/// `info.id` with another value for one key.
std::string id_with(const CaseInfo& info, std::string_view key, std::string_view value);

/// A scaling case's rate over N times that of one GPU.
std::optional<double> scaling_efficiency(const std::vector<Reading>& readings,
                                         const Reading& reading);

/// Bytes per second of the link as it was trained during a copy.
std::optional<double> trained_line_rate(const Reading& reading);

/// "12.4 GB/s".
std::string shown(const Reading& reading);
std::string shown(const Reading& reading, double speed);

/// "h2d gpu:0 pinned local gave 3.09 GB/s, 25% of its peers' 12.3 GB/s".
std::string describe_loss(const Reading& reading);

std::string percent(double share);

}  // namespace nodegauge::analysis
