#pragma once

#include <cstddef>
#include <memory>
#include <optional>
#include <span>
#include <string_view>

#include "node/topology.hpp"

// The one way to bind threads and memory. On a described machine nothing is bound, and placement
// is unknown.

namespace nodegauge::node {

/// Keeps the calling thread on `cpus` while it lives, then restores what it had. Where the system
/// refuses, or `cpus` is empty, the thread stays as it was.
class ThreadScope {
 public:
  ThreadScope(const Topology& topology, const CpuSet& cpus);
  ThreadScope(const ThreadScope&) = delete;
  ThreadScope& operator=(const ThreadScope&) = delete;
  ~ThreadScope();

  bool bound() const { return earlier_.has_value(); }

 private:
  const Topology& topology_;
  std::optional<CpuSet> earlier_;
};

/// While it lives, what the calling thread allocates goes to one NUMA node: by memory policy and,
/// in case that is refused, by running on the node's CPUs. For memory that a driver allocates.
class AllocationScope {
 public:
  AllocationScope(const Topology& topology, std::optional<NumaId> numa);
  AllocationScope(const AllocationScope&) = delete;
  AllocationScope& operator=(const AllocationScope&) = delete;
  ~AllocationScope();

 private:
  struct Policy;
  ThreadScope thread_;
  std::unique_ptr<Policy> earlier_;
};

enum class Placement {
  verified,     ///< The kernel says that the pages are on the node.
  first_touch,  ///< They were first touched from its CPUs, and the kernel will not say more.
  unknown,
};

std::string_view to_string(Placement placement);

/// Asks the kernel where touched pages are. Throws `Error` "misplaced" if some are not on `numa`.
Placement check_placement(const Topology& topology, std::span<const std::byte> memory,
                          std::optional<NumaId> numa);

enum class Pages { normal, small, huge };

/// Anonymous memory, aligned to 2 MiB: mapped, bound to a NUMA node if one is given, touched, and
/// checked. Throws `Error` "allocation_refused" or "misplaced".
class HostMemory {
 public:
  HostMemory(const Topology& topology, std::size_t bytes, std::optional<NumaId> numa,
             Pages pages = Pages::normal);

  std::span<std::byte> bytes() const { return bytes_; }
  Placement placement() const { return placement_; }
  /// The share of it that the kernel has put on huge pages.
  std::optional<double> huge_share() const;

 private:
  std::shared_ptr<void> mapping_;
  std::span<std::byte> bytes_;
  Placement placement_ = Placement::unknown;
};

}  // namespace nodegauge::node
