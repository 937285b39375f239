#pragma once

#include <map>
#include <optional>
#include <string>

#include "base/clock.hpp"
#include "watch/tree.hpp"

namespace nodegauge::watch {

/// Finds what processes outside a job take of the CPUs that it may use.
class Neighbours {
 public:
  /// In CPUs, since the call before. Empty where that is not known.
  std::optional<double> measure(const Sample& sample, const ProcessTree& tree, const Kin& kin);

  /// "stress (process 4242)": the busiest of them that /proc has shown, or nothing.
  const std::string& busiest() const { return busiest_; }

 private:
  void look_at_processes(const CpuSet& cpus, const ProcessTree& tree, const Kin& kin);

  std::map<int, double> user_seconds_;  ///< By CPU.
  std::map<pid_t, double> first_look_;  ///< CPU seconds, until the second look.
  std::optional<Instant> looked_;
  std::optional<double> kin_cpus_;
  std::string busiest_;
};

}  // namespace nodegauge::watch
