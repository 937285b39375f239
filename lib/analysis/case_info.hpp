#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>

#include "analysis/case_title.hpp"
#include "schema/case_id.hpp"

namespace nodegauge::analysis {

/// What a case id says, and how its figures are judged.
struct CaseInfo {
  explicit CaseInfo(std::string text);

  CaseId id;
  Kind kind;
  Tolerance tolerance;
  Component component;  ///< The part that it tests.
  std::string pool;     ///< The id with `*` for each of its interchangeable parts.

  std::optional<int> gpu;
  std::optional<int> other_gpu;
  std::optional<int> numa;
  int count = 1;  ///< Of GPUs, readers, workers or cores.
  double bytes = 0;
  std::string path;  ///< The label.
  std::string port;
  std::string memory;  ///< "pinned".
  std::string place;   ///< "local", "remote" or a number.
  std::string peer;    ///< The other node, where the figure belongs to two.

  bool plain = true;      ///< It is not a variant.
  bool headline = false;  ///< One of the few that reports show.
  bool judged = true;     ///< Its figure says something about the node.

  // Numbers that `Fleet` gives, to spare comparing texts.
  std::uint32_t order = 0;       ///< By id.
  std::uint32_t vote = 0;        ///< Cases that see the same part in the same way have the same.
  std::uint32_t conditions = 0;  ///< Within a run, cases with the same have equal conditions.

  bool is(const Family& family) const { return id.family() == family; }
  bool involves(int index) const { return gpu == index || other_gpu == index; }
  /// A large copy from or to pinned memory, which only the GPU's link should limit.
  bool fills_link() const { return fills_link_; }
  /// It runs inside a GPU or between two, where the host has no part.
  bool stays_on_gpus() const {
    return is_load() || kind == Kind::gpu_memory || kind == Kind::peer_copy ||
           kind == Kind::collective;
  }
  /// Arithmetic that fills a GPU, with its clock, power and heat as evidence.
  bool is_load() const { return kind == Kind::gpu_compute || kind == Kind::gpu_tensor; }
  /// Its figure depends on the speed of the host's CPUs.
  bool needs_cpu() const { return !stays_on_gpus() && !fills_link(); }

  /// One of the sizes that another tool went through.
  bool is_in_a_sweep() const { return id.family().steady_from_bytes > 0 && bytes > 0; }

  /// What `vote` numbers.
  std::string vote_key() const;

 private:
  /// Returns whether the part is one of several that are references for each other.
  bool read(const CaseId::Part& part);
  bool is_copy() const;
  bool is_large() const;
  void allow_for_size();
  void allow_for_writes();

  bool fills_link_ = false;
};

/// The time that a GPU takes to wake or start, which scatters more than any other.
inline bool is_of_waking(const CaseInfo& info) {
  return info.kind == Kind::wake || info.kind == Kind::cold_start;
}

/// A smaller copy is too short to reach the rate of its link.
inline constexpr double large_copy_bytes = 16 << 20;
/// The size that every profile copies.
inline constexpr std::uint64_t headline_bytes = 64 << 20;

/// "24.5 GB/s", "13.6 TFLOP/s" or "112 us".
std::string format_figure(const Family& family, double value, Unit unit);

}  // namespace nodegauge::analysis
