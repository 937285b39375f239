#pragma once

#include <algorithm>
#include <array>
#include <string_view>

#include "analysis/cause.hpp"

namespace nodegauge::analysis {
namespace cause {

// Each is defined in this folder, beside its rule.
extern const Cause all_reduce_slow, cpu_frequency, cpu_quota, data_mismatch, fabric_not_ready,
    gpu_arithmetic_slow, gpu_clock_stuck, gpu_confidential, gpu_hardware_slowdown,
    gpu_memory_errors, gpu_memory_slow, gpu_missing, gpu_needs_recovery, gpu_power_brake,
    gpu_power_limit, gpu_shared, gpu_thermal, gpu_xid, gpudirect_slow, host_bound_scaling,
    host_memory_slow, idle_neighbour, nccl_on_sockets, nccl_setup, network_slow, network_unusable,
    no_result, node_contended, not_as_expected, not_measured, numa_misplaced, nvlink_down,
    nvlink_errors, path_slow, pcie_link_degraded, pcie_replays, pcie_shared_uplink,
    pcie_slot_limited, peer_path_slow, persistence_off, port_down, port_errors, port_pcie_narrow,
    port_rate_low, silent_corruption, slow_wake, stale, storage_cached, storage_slow,
    storage_slow_file_system, storage_slow_link, storage_slow_metadata, too_few_cores, unexplained,
    unfinished;

/// By rank: a loss goes to the first cause whose evidence fits, so the hardest evidence is first.
inline constexpr std::array table{
    // These need no loss.
    &silent_corruption, &data_mismatch, &gpu_memory_errors, &gpu_needs_recovery, &gpu_xid,
    &fabric_not_ready, &gpu_missing, &not_as_expected, &nccl_setup, &port_down, &port_errors,
    &port_rate_low, &port_pcie_narrow, &unfinished, &storage_cached,
    // The hardware or the kernel said what held the case back.
    &gpu_confidential, &nvlink_down, &nvlink_errors, &pcie_link_degraded, &pcie_replays,
    &pcie_slot_limited, &gpu_power_brake, &gpu_thermal, &gpu_hardware_slowdown, &gpu_power_limit,
    &gpu_clock_stuck, &storage_slow_link, &cpu_quota, &cpu_frequency, &persistence_off, &slow_wake,
    &idle_neighbour,
    // What the wiring accounts for needs no other reason.
    &pcie_shared_uplink,
    // Others were at work, so nothing further can be concluded.
    &gpu_shared, &node_contended,
    // The part falls short of what it is.
    &gpu_arithmetic_slow, &gpu_memory_slow, &storage_slow_file_system, &storage_slow,
    // The pattern of the losses tells.
    &numa_misplaced, &host_memory_slow, &too_few_cores, &host_bound_scaling, &storage_slow_metadata,
    &peer_path_slow, &all_reduce_slow, &gpudirect_slow, &unexplained,
    // What gave no figure, and is to blame for nothing.
    &not_measured,
    // These see all nodes.
    &network_unusable, &nccl_on_sockets, &network_slow, &path_slow, &stale, &no_result};

}  // namespace cause

/// Null if `id` names none.
inline const Cause* find_cause(std::string_view id) {
  const auto* const found = std::ranges::find(cause::table, id, &Cause::id);
  return found == cause::table.end() ? nullptr : *found;
}

}  // namespace nodegauge::analysis
