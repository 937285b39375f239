#pragma once

#include <optional>
#include <vector>

#include "node/links.hpp"
#include "watch/data_files.hpp"
#include "watch/neighbours.hpp"
#include "watch/ownership.hpp"
#include "watch/probe.hpp"
#include "watch/recorder.hpp"
#include "watch/task.hpp"
#include "watch/timeline.hpp"

namespace nodegauge::watch {

/// The scheduler's name for this node, or else its host name.
std::string node_name();

/// All that is sampled of one job.
class Recording {
 public:
  explicit Recording(const Options& options);

  const ProcessTree& tree() const { return tree_; }
  const Tally& tally() const { return tally_; }
  const std::vector<WatchedGpu>& gpus() const { return gpus_; }
  double cpu_seconds() const { return own_cpu_seconds() + probe_.cpu_seconds(); }

  /// Without `patience` the GPUs are left out.
  Sample take(std::optional<Seconds> patience);
  /// Reads the GPUs' standing state again, to see which errors have risen.
  void read_state(Seconds patience) { probe_.read(patience, {.with_state = true}); }

  Task task(bool complete) const;

  std::optional<pid_t> stop_probe() { return probe_.stop(); }

 private:
  void adopt_gpus();

  const Options& options_;
  results::Result begun_ = results::start_result("");
  ProcessTree tree_;
  std::string job_;
  Kin kin_;
  Instant last_ = Clock::now();
  node::LinkMeter links_;
  Neighbours neighbours_;
  FileSpotter files_;
  GpuProbe probe_;
  std::vector<WatchedGpu> gpus_;
  std::vector<Ownership> owners_;
  Tally tally_;
  Timeline timeline_;
};

}  // namespace nodegauge::watch
