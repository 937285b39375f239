#pragma once

#include <set>

#include "watch/tree.hpp"

namespace nodegauge::watch {

/// Decides from sample to sample whether what happens on one GPU is the job's doing.
class Ownership {
 public:
  /// `host_numbering`: the driver's process numbers are those of /proc.
  explicit Ownership(bool host_numbering) : host_numbering_(host_numbering) {}

  /// Sets `ours`, `others`, `strangers`, `held_bytes` and `owner_cpus`.
  void decide(GpuSample& gpu, const ProcessTree& tree, const CpuSet& job_cpus, const Kin& kin);

 private:
  bool host_numbering_;
  bool others_before_ = false;
  std::set<pid_t> unseen_before_;
};

}  // namespace nodegauge::watch
