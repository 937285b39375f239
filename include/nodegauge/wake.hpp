#pragma once

#include <memory>
#include <vector>

#include <nodegauge/measurement.hpp>
#include <nodegauge/session.hpp>

namespace nodegauge {

struct WakeRequest {
  std::vector<GpuIndex> gpus;
  Seconds idle{0};         ///< Up to an hour. All the GPUs idle together.
  int samples = 1;         ///< Each follows a gap of its own.
  bool keep_warm = false;  ///< A `KeepWarm` runs during the gap.
};

/// For each GPU, the time of a launch, a copy and a fixed piece of work after it has been idle,
/// with the state in which it was found.
std::vector<Measurement> measure_wake(Session& session, const WakeRequest& request);

/// For each GPU, the time from starting a process that sees only that GPU to its first finished
/// kernel. Call it before anything else in the session, since an open driver makes it warm. It
/// needs the program nodegauge-worker.
std::vector<Measurement> measure_cold_start(Session& session, const std::vector<GpuIndex>& gpus);

/// While it lives, a thread launches an empty kernel on each GPU at an interval, so that none steps
/// down to an idle state. That costs power, and needs no root. It may outlive the session.
class KeepWarm {
 public:
  /// Throws `Error` if a GPU cannot be used.
  KeepWarm(Session& session, const std::vector<GpuIndex>& gpus, Seconds interval = Seconds(0.05));
  KeepWarm(const KeepWarm&) = delete;
  KeepWarm& operator=(const KeepWarm&) = delete;
  ~KeepWarm();

  /// False once the driver has refused a launch, which ends the pinging.
  bool running() const;

 private:
  struct Pinger;
  std::unique_ptr<Pinger> pinger_;
};

}  // namespace nodegauge
