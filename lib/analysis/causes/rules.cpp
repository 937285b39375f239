#include "analysis/causes/rules.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <array>
#include <map>

namespace nodegauge::analysis::rules {
namespace {

/// The same loss with the same cause on every GPU is one fault of the node.
void merge_across_gpus(Examination& exam) {
  std::map<std::string, std::vector<Finding>> by_cause;
  for (const Finding& finding : exam.findings) {
    // Two links that fail are two faults. A shared one is recognised by its own rule.
    if (finding.component.starts_with("gpu:") && finding.cause != "pcie_link_degraded") {
      by_cause[finding.cause].push_back(finding);
    }
  }
  // Another program's file names its GPUs only in its cases.
  std::set<int> indices;
  for (const Gpu* gpu : exam.gpus) indices.insert(gpu->index.value);
  if (!by_cause.empty() && indices.empty()) {
    for (const Reading& reading : exam.readings) {
      if (reading.info->gpu) indices.insert(*reading.info->gpu);
    }
  }
  for (auto& [cause, alike] : by_cause) {
    if (alike.size() < 2 || alike.size() != indices.size()) continue;
    std::ranges::stable_sort(alike, {}, &Finding::ratio);
    constexpr double like_loss = 0.7;
    if (cause == "unexplained" && *alike.front().ratio < like_loss * *alike.back().ratio) continue;

    Finding merged = alike.front();
    merged.evidence = fmt::format("{} GPUs show it; on {}, {}",
                                  alike.size() == 2 ? "both" : fmt::format("all {}", alike.size()),
                                  merged.component, merged.evidence);
    merged.component = "node";
    merged.pci.clear();
    merged.uuid.clear();
    for (std::size_t i = 1; i < alike.size(); ++i) {
      merged.severity = std::max(merged.severity, alike[i].severity);
      merged.cases.insert(merged.cases.end(), alike[i].cases.begin(), alike[i].cases.end());
    }
    std::erase_if(exam.findings, [&](const Finding& finding) {
      return finding.cause == merged.cause && finding.component.starts_with("gpu:");
    });
    exam.findings.push_back(std::move(merged));
  }
}

}  // namespace

void apply_all(Examination& exam) {
  static constexpr std::array in_order{
      // These need no loss.
      data_mismatch, gpu_missing, unfinished, gpu_memory_errors, storage_cached,
      // The hardware or the kernel said what held the case back.
      nvlink_down, pcie_link_degraded, pcie_slot_limited, gpu_power_brake, gpu_thermal,
      gpu_power_limit, gpu_clock_stuck, storage_slow_link, cpu_quota, cpu_frequency,
      persistence_off, slow_wake, idle_neighbour,
      // Others were at work, so nothing further can be concluded.
      gpu_shared, node_contended,
      // The pattern of the losses tells.
      numa_misplaced, host_memory_slow, pcie_shared_uplink, too_few_cores, host_bound_scaling,
      storage_slow_metadata, unexplained_on_a_gpu, peer_path_slow, unexplained};
  for (const auto rule : in_order) rule(exam);
  merge_across_gpus(exam);
}

}  // namespace nodegauge::analysis::rules
