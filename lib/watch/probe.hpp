#pragma once

#include <optional>
#include <string>
#include <vector>

#include "base/channel.hpp"
#include "base/process.hpp"
#include "results/node_json.hpp"
#include "watch/sample.hpp"

namespace nodegauge::watch {

struct ProbeRequest {
  bool with_state = false;  ///< Read the GPUs' standing state too, which takes far longer.

  static void fields(auto& self, auto&& field) { field("with_state", self.with_state); }
};

/// The child first sends the node with its GPUs or an error, and then samples on each request.
struct ProbeMessage {
  std::optional<Node> node;
  Health health;
  std::vector<WatchedGpu> gpus;
  std::vector<GpuSample> samples;
  std::optional<std::string> error;
  double cpu_seconds = 0;

  static void fields(auto& self, auto&& field) {
    field("node", self.node);
    field("health", self.health);
    field("gpus", self.gpus);
    field("samples", self.samples);
    field("error", self.error);
    field("cpu_seconds", self.cpu_seconds);
  }
};

/// Reads the GPUs through a child process, so that a driver that hangs or crashes takes only the
/// GPUs' figures with it.
class GpuProbe {
 public:
  /// `command` is a program that calls `serve_probe`.
  explicit GpuProbe(const std::vector<std::string>& command);

  /// A sample of each of `gpus()`, or none if the driver has not answered within `patience`.
  std::vector<GpuSample> read(Seconds patience, ProbeRequest request = {});

  /// Empty until the driver has started.
  const std::vector<WatchedGpu>& gpus() const { return gpus_; }
  const Node& node() const { return node_; }
  const Health& health() const { return health_; }
  /// Why there are no figures, or no more.
  std::optional<std::string> trouble() const;
  double cpu_seconds() const { return cpu_seconds_; }
  /// Ends the child. Returns its number if the kernel will not let it go.
  std::optional<pid_t> stop();

 private:
  std::optional<Channel<ProbeRequest, ProbeMessage>> channel_;
  std::optional<Process> child_;
  std::optional<Instant> asked_;
  Node node_;
  Health health_;
  std::vector<WatchedGpu> gpus_;
  std::optional<std::string> failure_;
  double cpu_seconds_ = 0;
};

/// The child's side: answers until its channel is closed.
void serve_probe();

/// The CPU time of this process so far.
double own_cpu_seconds();

/// Keeps this process out of the way of signals that a scheduler sends to all of a job.
void block_all_signals();

}  // namespace nodegauge::watch
