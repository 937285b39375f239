#pragma once

#include <map>
#include <optional>
#include <vector>

#include "analysis/assessment.hpp"

// A provider says what one reference expects of a figure, or nothing where it does not apply.
// docs/references.md has them in words.

namespace nodegauge::analysis {

/// What a reference says of one figure.
struct Expectation {
  const Basis* basis;
  double speed;
  // The shares of that speed below which the figure is a warning, and a failure. Where a low figure
  // can be normal they are 0: the reference is only noted, and a rule finds the loss. A rule of
  // thumb never gives a failure.
  double warn = 0;
  double fail = 0;
};

/// One node's figures.
struct NodeFigures {
  const Fleet& fleet;
  const std::vector<Assessment>& readings;
  std::map<std::size_t, std::vector<double>> sibling_speeds;  ///< By pool.
  mutable std::map<const Gpu*, double> copy_rates;

  /// `copy_rate`, worked out once: each pair of GPUs asks for it.
  double copies_of(const Gpu& gpu) const;
};

using Provider = std::optional<Expectation>(const NodeFigures&, const Assessment&);

// others.cpp
Provider from_peers, from_baseline, from_past, from_siblings;
// gpu.cpp
Provider from_clock, from_multiprocessors, from_tensor_cores, from_memory_bus, from_warm_gpu,
    from_usual_start;
// links.cpp
Provider from_link, from_any_host_link, from_peer_path, from_all_reduce, from_published_sweep;
// scaling.cpp
Provider from_one_gpu, from_nominal_step;
// host.cpp
Provider from_rated_clock, from_memory_channels;
// network.cpp
Provider from_line_rate, from_host_loopback, from_slowest_adapter;
// storage.cpp
Provider from_read_path, from_slowest_disk, from_feed_stages;

/// Memory that could not be placed may be the same memory under two names.
bool has_siblings(const Assessment& reading);

/// What is left of `rate` once a copy of this size has paid its latency, as a share.
double beside_latency(const Assessment& copy, double rate);

/// The clock that a CPU's maker promises with all cores at work.
std::optional<double> rated_mhz(const Cpu& cpu);

/// A file system that hands each read to a helper program or to a guest's host.
bool is_slow_by_nature(const Mount& mount);

/// Seconds: longer than any disk seeks. A guess.
inline constexpr double longest_seek = 0.04;

extern const Basis peers_basis, siblings_basis, full_clock_basis;

/// The least that any working machine gives.
inline Expectation at_least(double speed) {
  static constexpr Basis basis{Reference::ceiling, "the least expected", "a rule of thumb", true};
  return {&basis, speed, 1};
}

}  // namespace nodegauge::analysis
