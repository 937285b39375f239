#pragma once

#include "schema/family.hpp"
#include "schema/suites/common.hpp"

namespace nodegauge {

namespace id_key {
inline constexpr IdKey from{"from", variant, "from numa:{}"};
}  // namespace id_key

namespace family {
inline constexpr Family host_memory{.name = "host/memory",
                                    .keys = {id_key::numa},
                                    .title = "host memory",
                                    .kind = Kind::host_memory,
                                    .unit = Unit::bytes,
                                    .tolerance = noise::of_host(0.15)};
inline constexpr Family cross_memory{.name = "host/cross_memory",
                                     .keys = {id_key::numa, id_key::from},
                                     .title = "far host memory",
                                     .unit = Unit::bytes,
                                     .tolerance = noise::noisy(noise::majority),
                                     .shown = Shown::in_findings};
inline constexpr Family host_memcpy{.name = "host/memcpy",
                                    .keys = {id_key::numa},
                                    .title = "memcpy on one core",
                                    .unit = Unit::bytes,
                                    .tolerance = noise::noisy(noise::majority),
                                    .shown = Shown::in_findings};
inline constexpr Family cores{.name = "host/cores",
                              .keys = {id_key::workers},
                              .title = "CPU arithmetic",
                              .kind = Kind::host_cores,
                              .unit = Unit::items,
                              .items = "op/s",
                              .tolerance = noise::of_host(0),
                              .conditions = Conditions::cpus_if_several};
}  // namespace family

namespace evidence {
inline constexpr TextKey cpus{"cpus", "The CPUs that worked"};
inline constexpr TextKey kernel{"kernel", "The fastest of the ways to copy"};
inline constexpr NumberKey throttled{"throttled", "share",
                                     "The cgroup's periods in which it was throttled"};
inline constexpr NumberKey running{"running", "share", "Of the workers' time, what they had a CPU"};
inline constexpr NumberKey cpu_mhz{"cpu_mhz", "MHz", "The median clock of the workers"};
inline constexpr NumberKey slowest_cpu_mhz{"slowest_cpu_mhz", "MHz", "The lowest"};
}  // namespace evidence

inline constexpr std::array host_families{family::host_memory, family::cross_memory,
                                          family::host_memcpy, family::cores};
inline constexpr auto host_judged =
    key_list(evidence::throttled, evidence::running, evidence::cpu_mhz);
inline constexpr SuiteSchema host_schema{family::unknown_in("host"), host_families, host_judged};

}  // namespace nodegauge
