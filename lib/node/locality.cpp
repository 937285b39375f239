#include "node/locality.hpp"

#include <algorithm>
#include <cstdlib>
#include <tuple>

namespace nodegauge::node {
namespace {

/// The NUMA nodes, nearest to `from` first. Without the firmware's distances, neighbours in
/// number are taken to be nearer.
std::vector<const NumaNode*> by_distance(const Node& node, NumaId from) {
  const auto origin = std::ranges::find(node.numa, from, &NumaNode::id);
  if (origin == node.numa.end()) return {};
  std::vector<const NumaNode*> nodes;
  nodes.reserve(node.numa.size());
  for (const NumaNode& numa : node.numa) nodes.push_back(&numa);
  std::ranges::stable_sort(nodes, {}, [&](const NumaNode* to) {
    const auto place = static_cast<std::size_t>(to - node.numa.data());
    const int distance = place < origin->distances.size() ? origin->distances[place] : 0;
    return std::tuple(to->id != from, distance, job_may_use(node, to->id),
                      std::abs(to->id.value - from.value));
  });
  return nodes;
}

std::vector<const NumaNode*> memory_by_distance(const Node& node, std::optional<NumaId> from) {
  if (!from) return {};
  auto nodes = by_distance(node, *from);
  std::erase_if(nodes, [](const NumaNode* numa) { return numa->memory_bytes == 0; });
  return nodes;
}

}  // namespace

CpuSet job_cpus_on(const Node& node, NumaId numa) {
  const auto found = std::ranges::find(node.numa, numa, &NumaNode::id);
  if (found == node.numa.end()) return {};
  CpuSet cpus = found->cpus;
  std::erase_if(cpus, [&](int cpu) { return !node.job.cpus.contains(cpu); });
  return cpus;
}

CpuSet job_cpus_near(const Node& node, std::optional<NumaId> numa) {
  if (numa) {
    for (const NumaNode* near : by_distance(node, *numa)) {
      if (CpuSet cpus = job_cpus_on(node, near->id); !cpus.empty()) return cpus;
    }
  }
  return node.job.cpus;
}

std::optional<NumaId> local_memory(const Node& node, std::optional<NumaId> numa) {
  const auto nodes = memory_by_distance(node, numa);
  if (nodes.empty()) return std::nullopt;
  return nodes.front()->id;
}

std::optional<NumaId> remote_memory(const Node& node, std::optional<NumaId> numa) {
  const auto nodes = memory_by_distance(node, numa);
  if (nodes.size() < 2) return std::nullopt;
  return nodes.back()->id;
}

std::optional<NumaId> usable_local_memory(const Node& node, std::optional<NumaId> numa) {
  const auto local = local_memory(node, numa);
  return local && job_may_use(node, *local) ? local : std::nullopt;
}

bool job_may_use(const Node& node, NumaId numa) {
  return std::ranges::find(node.job.numa, numa) != node.job.numa.end();
}

}  // namespace nodegauge::node
