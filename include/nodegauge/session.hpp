#pragma once

#include <memory>

#include <nodegauge/node.hpp>

namespace nodegauge {

namespace measure {
class SessionState;
}

struct SessionOptions {
  /// Measure GPUs on which another process is computing, instead of skipping them.
  bool force = false;
};

/// Keeps what is slow to set up from one measurement to the next (the topology, GPU contexts,
/// buffers, workers and scratch files) and releases it all when destroyed. It opens the NVIDIA
/// driver only when a call needs it. Use a session from one thread at a time.
class Session {
 public:
  explicit Session(SessionOptions options = {});
  Session(const Session&) = delete;
  Session& operator=(const Session&) = delete;
  ~Session();

  /// This node and the job's share of it, without mounts. Creates no CUDA context.
  const Node& node();

  /// For the library's own use.
  measure::SessionState& state() { return *state_; }

 private:
  std::unique_ptr<measure::SessionState> state_;
};

/// While this is set, every `measure_*` call of the process ends early, as "interrupted" or with
/// what it has. Any thread may call it, and so may a signal handler.
void set_interrupted(bool interrupted);

}  // namespace nodegauge
