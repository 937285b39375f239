#pragma once

#include <gtest/gtest.h>

#include <string>
#include <vector>

#include "verdict/judged.hpp"

namespace nodegauge::test {

inline void put(SimulatedNode& node, const std::string& pattern, double value,
                const Facts& evidence = {}) {
  for (SimulatedCase* each : node.matching(pattern)) {
    each->value = value;
    each->record.evidence.merge(evidence);
  }
}

inline void add_case(SimulatedNode& node, const std::string& id, Unit unit, double value,
                     const Facts& evidence = {}) {
  node.cases.push_back({{.id = id, .method = 1, .evidence = evidence}, unit, value});
}

/// A board of H100 with the figures that are published for one.
inline SimulatedNode hgx(int gpus = 8, const std::string& model = "NVIDIA H100 80GB HBM3") {
  SimulatedNode box("box", {.cpu = "Intel(R) Xeon(R) Platinum 8480+",
                            .gpu = model,
                            .gpus = gpus,
                            .pcie_gen = 5,
                            .cores = 112,
                            .nvlinks = 18});
  for (Gpu& gpu : box.node.gpus) {
    gpu.compute_capability = "9.0";
    gpu.multiprocessors = 132;
    gpu.max_sm_mhz = 1980;
    gpu.memory_bytes = 85'017'493'504;
    gpu.memory_bus_bits = 5120;
    gpu.max_memory_mhz = 2619;
    const std::string tensor = "compute/tensor/gpu:" + std::to_string(gpu.index.value);
    const Facts capped{{"sm_mhz", 1400}, {"watts", 399}, {"throttled", Facts{{"power_cap", 1}}}};
    add_case(box, tensor, Unit::items, 450e12, capped);
    add_case(box, tensor + "/engine:cublas", Unit::items, 620e12, capped);
  }
  put(box, "compute/sustained", 64e12, {{"sm_mhz", 1980}});
  put(box, "compute/memory", 2.6e12);
  put(box, "memcpy/device", 1.3e12);
  put(box, "host/memory", 230e9);
  if (gpus > 1) {
    put(box, "memcpy/peer", gpus == 8 ? 376e9 : 125e9);
    add_case(box, "scaling/all_reduce/gpus:" + std::to_string(gpus) + "/bytes:1073741824",
             Unit::bytes, gpus == 8 ? 468e9 : 300e9);
  }
  return box;
}

inline SimulatedNode host_only(const std::string& cpu, int cores) {
  return SimulatedNode("box", {.cpu = cpu, .gpus = 0, .numa_nodes = 1, .cores = cores});
}

inline void set_links(SimulatedNode& node, const std::vector<int>& links) {
  for (Gpu& gpu : node.node.gpus) gpu.nvlinks_active = links.at(gpu.index.value);
}

inline SimulatedNode without_copies(SimulatedNode node) {
  return node.drop("memcpy/peer").drop("scaling/all_reduce");
}

inline Finding only_finding(const SimulatedNode& node, const analysis::Criteria& criteria = {}) {
  const Verdict verdict = compared({node}, criteria).verdict;
  EXPECT_EQ(verdict.findings.size(), 1U) << judged({node}, criteria);
  return verdict.findings.empty() ? Finding() : verdict.findings.front();
}

}  // namespace nodegauge::test
