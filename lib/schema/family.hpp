#pragma once

#include <array>
#include <span>
#include <string_view>

#include <nodegauge/measurement.hpp>

#include "schema/id_key.hpp"
#include "schema/key.hpp"

namespace nodegauge {

/// What a case exercises, in the order in which reports show figures. Rules go by this, so a new
/// family meets the rules of its kind.
enum class Kind {
  host_copy,
  gpu_compute,
  gpu_tensor,
  gpu_memory,
  peer_copy,
  scaling,
  collective,  ///< Of nccl-tests.
  port,        ///< One port of a node, to itself.
  between_nodes,
  host_memory,
  host_cores,
  bulk_read,
  file_read,
  durable_write,
  feed,
  cold_start,
  wake,
  launch,
  relayed_copy,
  other,    ///< No rule names a cause for its loss but those that read its own evidence.
  foreign,  ///< A case of another program.
};

/// How far below its reference a figure may fall. Losses are shares of the expected speed.
struct Tolerance {
  /// The fleet's own spread sets the limits, between these floors and caps.
  double warn_floor;
  double fail_floor;
  double warn_cap;
  double fail_cap;
  /// The least loss that counts against the same node's other GPUs or NUMA nodes; 0 if none does.
  double sibling = 0;
  /// For a latency: the least extra time that counts.
  double seconds = 0;
  /// For a noisy case: the share of the cases that see the same part that must be slow too.
  double quorum = 0;
};

/// The classes of noise, which docs/causes.md has in words. `steady` comes from the simulated and
/// public fleets of docs/figures.md. The others, and each family's further limits, are guesses.
namespace noise {
inline constexpr double half = 0.5;
inline constexpr double majority = 0.51;

constexpr Tolerance steady(double sibling) { return {0.04, 0.05, 0.25, 0.30, sibling}; }
constexpr Tolerance of_host(double sibling) { return {0.08, 0.12, 0.25, 0.30, sibling}; }
constexpr Tolerance composite(double quorum) { return {0.14, 0.25, 0.30, 0.40, 0, 0, quorum}; }
constexpr Tolerance noisy(double quorum, double seconds = 0) {
  return {0.30, 0.45, 0.60, 0.75, 0, seconds, quorum};
}
}  // namespace noise

/// What two figures must share to be compared, besides the CPU and the parts that their id names.
enum class Conditions {
  parts,
  link,            ///< The rate that card and slot allow.
  visible_gpus,    ///< How many GPUs the job has.
  gpu_set,         ///< Which GPUs the job has, and its CPUs.
  cpus,            ///< The job's CPUs.
  cpus_if_several  ///< The same, from two workers on.
};

/// Where a family's plain cases are shown. Findings can name any case.
enum class Shown { in_findings, as_headline, as_first_headline };

/// The cases whose ids differ only in their values.
struct Family {
  std::string_view name;        ///< What an id starts with: "memcpy/h2d".
  std::array<IdKey, 4> keys{};  ///< In the order of an id. Variants follow.
  std::string_view title;       ///< In plain words. "GPU" at its end gives way to the GPU's name.
  Kind kind = Kind::other;
  Unit unit = Unit::none;         ///< With `none` the figure is a time, and less is better.
  std::string_view items = "/s";  ///< How a rate of items is written: "FLOP/s" or " files/s".
  Tolerance tolerance = noise::steady(0.10);
  Conditions conditions = Conditions::parts;
  Shown shown = Shown::as_headline;
  /// For a sweep whose sizes the user chose. Smaller ones mostly show latency, and are noisy.
  double steady_from_bytes = 0;

  constexpr bool operator==(const Family& other) const { return name == other.name; }
};

/// What one suite writes and the rules read.
struct SuiteSchema {
  /// Named as the suite. It stands for the families that only a later release knows.
  Family unknown;
  std::span<const Family> families;
  /// The evidence that is kept when results are loaded for judging.
  std::span<const KeyInfo> judged;
  bool imported = false;  ///< Another tool measures it.
};

template <class... Keys>
constexpr std::array<KeyInfo, sizeof...(Keys)> key_list(const Keys&... keys) {
  return {static_cast<const KeyInfo&>(keys)...};
}

}  // namespace nodegauge
