#pragma once

#include <cstdint>
#include <optional>
#include <string>

// The limits that cgroups, v1 or v2, put on a process. Affinity shows none of them.

namespace nodegauge::node {

/// The tightest CPU quota up the hierarchy, in CPUs.
std::optional<double> cpu_quota(const std::string& process = "self");

/// The tightest memory limit up the hierarchy.
std::optional<std::uint64_t> memory_limit();

/// What this process could still allocate without swapping or meeting a limit.
std::optional<std::uint64_t> memory_available();

/// Counts, since it was made, of the cgroup with the tightest CPU quota.
struct CpuPeriods {
  double elapsed = 0;
  double throttled = 0;
};
std::optional<CpuPeriods> cpu_periods(const std::string& process = "self");

}  // namespace nodegauge::node
