#pragma once

#include <filesystem>
#include <memory>

#include <nodegauge/node.hpp>

struct hwloc_topology;

namespace nodegauge::node {

/// A machine as hwloc sees it, including the parts that this job may not use.
class Topology {
 public:
  /// This machine, or the one in HWLOC_XMLFILE when that is set.
  Topology();
  /// The machine that `lstopo FILE.xml` described. Throws `UsageError`.
  explicit Topology(const std::filesystem::path& xml);

  /// False for a described machine, on which nothing can be bound.
  bool is_this_machine() const;

  /// CPUs, NUMA nodes, every installed GPU, and the job's CPUs and NUMA nodes.
  const Node& describe() const { return node_; }

  /// One hardware thread of each core among `cpus`, then the second of each, and so on.
  std::vector<int> cores_first(const CpuSet& cpus) const;

  /// The total size of the last-level caches that serve `cpus`.
  std::uint64_t cache_bytes(const CpuSet& cpus) const;

  hwloc_topology* handle() const { return handle_.get(); }

 private:
  void load(const std::filesystem::path& xml);

  std::shared_ptr<hwloc_topology> handle_;
  Node node_;
};

/// "nvlink" or "pcie": how a GPU, named by its driver or by the PCI database, reaches this CPU.
std::string host_link_of(const Cpu& cpu, const std::string& gpu_model);

}  // namespace nodegauge::node
