#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>

#include <nodegauge/measurement.hpp>

namespace nodegauge::analysis {

/// What a case exercises, in the order in which reports show figures.
enum class Kind {
  host_copy,
  gpu_compute,
  gpu_memory,
  peer_copy,
  scaling,
  host_memory,
  host_cores,
  bulk_read,
  file_read,
  feed,
  cold_start,
  wake,
  launch,
  relayed_copy,
  minor,    ///< Another case of one of our suites.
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
  /// For a noisy case: the share of the cases in its `CaseInfo::vote` that must be slow too.
  double quorum = 0;
};

/// What a case id says.
struct CaseInfo {
  std::string id;
  std::string family;  ///< "memcpy/h2d".
  std::string pool;    ///< The id with `*` for the numbers of its GPUs and NUMA nodes.
  std::string vote;    ///< Cases that see the same part in the same way have the same one.
  Kind kind = Kind::foreign;
  Tolerance tolerance{};

  std::optional<int> gpu;
  std::optional<int> other_gpu;
  std::optional<int> numa;
  int count = 1;  ///< Of GPUs, readers, workers or cores.
  double bytes = 0;
  std::string path;    ///< The label.
  std::string memory;  ///< "pinned".
  std::string place;   ///< "local", "remote" or a number.

  bool plain = true;      ///< It is not a variant.
  bool headline = false;  ///< One of the few that reports show.

  bool involves(int index) const { return gpu == index || other_gpu == index; }
  /// A large copy from or to pinned memory, which only the GPU's link should limit.
  bool fills_link() const;
  /// It runs inside a GPU or between two, where the host has no part.
  bool stays_on_gpus() const {
    return kind == Kind::gpu_compute || kind == Kind::gpu_memory || kind == Kind::peer_copy;
  }
  /// Its figure depends on the speed of the host's CPUs.
  bool needs_cpu() const { return !stays_on_gpus() && !fills_link(); }
  /// "gpu:3", "numa:1", "path:scratch" or "node".
  std::string component() const;
};

/// A smaller copy is too short to reach the rate of its link.
inline constexpr double large_copy_bytes = 16 << 20;

CaseInfo describe_case(std::string_view id);

/// "24.5 GB/s", "13.6 TFLOP/s" or "112 us".
std::string format_figure(const CaseInfo& info, double value, Unit unit);

/// A short name for a case id or a pool: "h2d pinned local".
std::string case_title(std::string_view id);

}  // namespace nodegauge::analysis
