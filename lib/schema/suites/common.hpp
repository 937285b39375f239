#pragma once

#include "schema/family.hpp"

namespace nodegauge {

namespace word {
inline constexpr std::string_view gpu = "gpu";
inline constexpr std::string_view verified = "verified";
inline constexpr std::string_view unknown = "unknown";
}  // namespace word

namespace family {
/// Another program's cases.
inline constexpr Family foreign{.kind = Kind::foreign};

constexpr Family unknown_in(std::string_view suite) {
  return {.name = suite, .tolerance = noise::noisy(noise::majority), .shown = Shown::in_findings};
}
}  // namespace family

namespace param {
inline constexpr NumberKey bytes{"bytes", "B", "The size of the buffer or copy"};
}  // namespace param

namespace evidence {
inline constexpr NumberKey samples{"samples", "How many samples were taken"};
inline constexpr NumberKey spread{"spread", "share", "How far the samples scatter"};
inline constexpr NumberKey foreign_cpu{"foreign_cpu", "share",
                                       "Of the node's CPUs, what other processes used"};
inline constexpr NumberKey steal{"steal", "share",
                                 "Of a guest's CPU time, what its hypervisor took"};
inline constexpr NumberKey cpu_wait{"cpu_wait", "share",
                                    "Of the workers' time, what they waited for a CPU"};
inline constexpr NumberKey remeasured{"remeasured", "share",
                                      "The speed of the try that was dropped, over this one's"};
inline constexpr NumberKey p50_seconds{"p50_seconds", "s", "The median operation"};
inline constexpr NumberKey p99_seconds{"p99_seconds", "s", "The 99th percentile of operations"};
inline constexpr NumberKey p999_seconds{"p999_seconds", "s", "The 99.9th percentile of operations"};
inline constexpr NumberKey numa_node{"numa_node", "Where the host's buffer was put"};
inline constexpr TextKey placement{"placement",
                                   "How sure that is: verified, first_touch or unknown"};
inline constexpr NumberKey sm_mhz{"sm_mhz", "MHz", "The clock of the GPU's multiprocessors"};
inline constexpr NumberKey memory_mhz{"memory_mhz", "MHz", "The clock of the GPU's memory"};
inline constexpr NumberKey watts{"watts", "W", "What the GPU drew"};
inline constexpr NumberKey pcie_gen{"pcie_gen", "The generation of the GPU's link"};
inline constexpr NumberKey copy_seconds{"copy_seconds", "s", "The time spent copying"};
}  // namespace evidence

inline constexpr auto common_judged =
    key_list(evidence::spread, evidence::foreign_cpu, evidence::steal, evidence::cpu_wait,
             evidence::remeasured, evidence::placement, evidence::sm_mhz, evidence::memory_mhz,
             evidence::watts, evidence::pcie_gen);
inline constexpr SuiteSchema common_schema{family::foreign, {}, common_judged};

}  // namespace nodegauge
