#pragma once

#include <optional>

#include "watch/answer.hpp"
#include "watch/holdup.hpp"

namespace nodegauge::watch {

/// Where a job's time goes, before anyone is blamed for it.
struct Situation {
  enum class Kind {
    too_short,
    without_gpus,  ///< No GPU was seen to work for it.
    starved,
    light,  ///< Its GPUs are busy with kernels that hardly use them.
    fed,
  };

  explicit Situation(const Explanation& explained);

  const Explanation& job;
  Kind kind = Kind::too_short;
  Worker limiting;               ///< The one that the job waits for, or else the least busy.
  std::optional<Holdup> holdup;  ///< Of that one, unless its GPU is the limit.
  int ranks_seen = 0;
  int world_size = 0;

  bool misses_ranks() const { return ranks_seen < world_size; }
  bool is_held_by(Limit limit) const { return holdup && holdup->kind->limit == limit; }
  /// "gpu:1", with its node if the job has several.
  std::string place_of(const Task& task, const std::string& part) const;
};

/// The node, if a finding on it accounts for the situation.
std::optional<Answer> blame_node(const Situation& situation);
/// Otherwise the job, other users, or nobody.
Answer blame_rest(const Situation& situation);

/// "FAIL gpu_xid on gpu:1: ...".
std::string finding_words(const Situation& situation, const Task& task, const Finding& finding);

}  // namespace nodegauge::watch
