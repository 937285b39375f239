#pragma once

#include <optional>

#include <nodegauge/node.hpp>

// What is near and far, within the job's share of a node.

namespace nodegauge::node {

/// The job's CPUs on a NUMA node. There may be none.
CpuSet job_cpus_on(const Node& node, NumaId numa);

/// The job's CPUs that are nearest to a NUMA node, or all of them when that is unknown.
CpuSet job_cpus_near(const Node& node, std::optional<NumaId> numa);

/// Where `numa:local` memory goes for a device on `numa`: that node or, if it has no memory, the
/// nearest that has. The job may not be allowed to use it.
std::optional<NumaId> local_memory(const Node& node, std::optional<NumaId> numa);

/// Where `numa:remote` memory goes: the farthest other node with memory. One that the job may use
/// is preferred among equals.
std::optional<NumaId> remote_memory(const Node& node, std::optional<NumaId> numa);

/// `local_memory`, if the job may use it.
std::optional<NumaId> usable_local_memory(const Node& node, std::optional<NumaId> numa);

bool job_may_use(const Node& node, NumaId numa);

}  // namespace nodegauge::node
