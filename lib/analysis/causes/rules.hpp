#pragma once

#include "analysis/examination.hpp"

// One rule for each cause. docs/causes.md gives the evidence that each needs.

namespace nodegauge::analysis::rules {

/// Applies every rule, those with the hardest evidence first.
void apply_all(Examination& exam);

// pcie.cpp
void pcie_link_degraded(Examination& exam);
void pcie_slot_limited(Examination& exam);
void pcie_shared_uplink(Examination& exam);

// peers.cpp
void nvlink_down(Examination& exam);
void peer_path_slow(Examination& exam);

// gpu.cpp
void gpu_power_brake(Examination& exam);
void gpu_thermal(Examination& exam);
void gpu_power_limit(Examination& exam);
void gpu_clock_stuck(Examination& exam);
void gpu_shared(Examination& exam);
void gpu_memory_errors(Examination& exam);

// idle.cpp
void persistence_off(Examination& exam);
void slow_wake(Examination& exam);
void idle_neighbour(Examination& exam);

// host.cpp
void cpu_quota(Examination& exam);
void cpu_frequency(Examination& exam);
void numa_misplaced(Examination& exam);
void host_memory_slow(Examination& exam);

// scaling.cpp
void too_few_cores(Examination& exam);
void host_bound_scaling(Examination& exam);

// storage.cpp
void storage_cached(Examination& exam);
void storage_slow_link(Examination& exam);
void storage_slow_metadata(Examination& exam);

// gaps.cpp
void data_mismatch(Examination& exam);
void gpu_missing(Examination& exam);
void unfinished(Examination& exam);

// rest.cpp
void node_contended(Examination& exam);
void unexplained_on_a_gpu(Examination& exam);
void unexplained(Examination& exam);

}  // namespace nodegauge::analysis::rules
