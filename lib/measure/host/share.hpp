#pragma once

#include <optional>
#include <vector>

#include <nodegauge/measurement.hpp>

#include "node/cgroup.hpp"
#include "node/topology.hpp"

// How a host case fits the job's share of a node, and what that share did to it.

namespace nodegauge::measure::host {

/// Throws `UsageError` unless `duration` is above zero and at most an hour.
void check_duration(Seconds duration);

/// One hardware thread of each of the job's cores on a NUMA node, thinned out evenly to what a CPU
/// quota keeps busy: throttled threads would pass for slow memory. Throws `Error` "not_in_job".
std::vector<int> copying_cpus(const node::Topology& topology, const Node& node, NumaId numa);

/// The size of source and destination together: four times `cache_bytes` and at least 256 MiB,
/// halved until it fits `budget`. Throws `Error` "too_little_memory" where a cache would be
/// measured.
std::uint64_t footprint(std::uint64_t cache_bytes, std::uint64_t budget);

/// What a case may take of a NUMA node's memory. Memory that is bound to a full node is not
/// refused: the kernel kills a process. Throws `Error` "numa_not_allowed".
std::uint64_t memory_budget(const node::Topology& topology, const Node& node, NumaId numa);

/// Measures, from its construction on, the share of cgroup periods in which the job was throttled.
class Throttling {
 public:
  /// 0 without a quota. Empty if there is one whose counts cannot be read.
  std::optional<double> share() const;

 private:
  std::optional<node::CpuPeriods> start_ = node::cpu_periods();
};

}  // namespace nodegauge::measure::host
