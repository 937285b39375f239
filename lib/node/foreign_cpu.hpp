#pragma once

#include <optional>

namespace nodegauge::node {

/// Measures, from its construction on, the share of the node's CPUs that others use. Only time in
/// user mode counts, because the kernel's threads also work for us.
class ForeignCpu {
 public:
  /// Work of the calling process and its children is ours.
  ForeignCpu();

  /// Empty when too little time has passed for the kernel's coarse counters.
  std::optional<double> share() const;

 private:
  struct Ticks {
    double all = 0;
    double foreign = 0;
    double cpus = 0;
  };
  static std::optional<Ticks> read();

  std::optional<Ticks> start_;
};

}  // namespace nodegauge::node
