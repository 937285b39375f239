#pragma once

#include "schema/family.hpp"
#include "schema/suites/common.hpp"

namespace nodegauge {

namespace id_key {
inline constexpr IdKey direction{"direction", variant, "{}"};
inline constexpr IdKey step{"step", variant, "{}"};
inline constexpr IdKey engine{"engine", variant, "{}"};
inline constexpr IdKey neighbours{"neighbours", variant, "{} neighbours"};
}  // namespace id_key

namespace word {
inline constexpr std::string_view pinned = "pinned";
inline constexpr std::string_view pageable = "pageable";
inline constexpr std::string_view local = "local";
inline constexpr std::string_view remote = "remote";
inline constexpr std::string_view busy = "busy";
inline constexpr std::string_view allocate = "allocate";
inline constexpr std::string_view free = "free";
}  // namespace word

namespace family {
inline constexpr Family h2d{.name = "memcpy/h2d",
                            .keys = {id_key::gpu, id_key::memory, id_key::numa, id_key::bytes},
                            .title = "copy to GPU",
                            .kind = Kind::host_copy,
                            .unit = Unit::bytes,
                            .tolerance = noise::steady(0.15),
                            .conditions = Conditions::link,
                            .shown = Shown::as_first_headline};
inline constexpr Family d2h{.name = "memcpy/d2h",
                            .keys = {id_key::gpu, id_key::memory, id_key::numa, id_key::bytes},
                            .title = "copy from GPU",
                            .kind = Kind::host_copy,
                            .unit = Unit::bytes,
                            .tolerance = noise::steady(0.15),
                            .conditions = Conditions::link};
inline constexpr Family duplex{.name = "memcpy/duplex",
                               .keys = {id_key::gpu, id_key::memory, id_key::numa, id_key::bytes},
                               .title = "two-way copy",
                               .kind = Kind::host_copy,
                               .unit = Unit::bytes,
                               .tolerance = noise::composite(noise::majority),
                               .conditions = Conditions::link,
                               .shown = Shown::in_findings};
inline constexpr Family peer_copy{.name = "memcpy/peer",
                                  .keys = {id_key::gpu, id_key::to, id_key::bytes},
                                  .title = "peer copy",
                                  .kind = Kind::peer_copy,
                                  .unit = Unit::bytes,
                                  .tolerance = noise::steady(0)};
inline constexpr Family relayed_copy{.name = "memcpy/peer_via_host",
                                     .keys = {id_key::gpu, id_key::to, id_key::bytes},
                                     .title = "peer copy via host",
                                     .kind = Kind::relayed_copy,
                                     .unit = Unit::bytes,
                                     .tolerance = noise::noisy(noise::majority),
                                     .shown = Shown::in_findings};
inline constexpr Family device_copy{.name = "memcpy/device",
                                    .keys = {id_key::gpu, id_key::bytes},
                                    .title = "copy within GPU",
                                    .kind = Kind::gpu_memory,
                                    .unit = Unit::bytes,
                                    .shown = Shown::in_findings};
inline constexpr Family copy_fit{.name = "memcpy/fit",
                                 .keys = {id_key::gpu, id_key::direction, id_key::memory},
                                 .title = "fitted copy",
                                 .unit = Unit::bytes,
                                 .tolerance = noise::noisy(noise::majority),
                                 .shown = Shown::in_findings};
inline constexpr Family pinning{.name = "memcpy/pinning",
                                .keys = {id_key::gpu, id_key::step},
                                .title = "pinning 1 GiB",
                                .tolerance = noise::noisy(noise::majority),
                                .shown = Shown::in_findings};
}  // namespace family

namespace evidence {
inline constexpr NumberKey pcie_width{"pcie_width", "The lanes of the GPU's link"};
inline constexpr NumberKey pcie_replays{"pcie_replays", "Packets that the link sent again"};
inline constexpr NumberKey cpu{"cpu", "The CPU that drove the copy"};
inline constexpr FlagKey cpus_local{"cpus_local", "The job had a CPU on the GPU's NUMA node"};
inline constexpr NumberKey huge_pages{"huge_pages", "share",
                                      "Of the host's buffer, what lay in huge pages"};
inline constexpr ListKey neighbour_pstates{"neighbour_pstates",
                                           "The P-states of the job's other GPUs"};
inline constexpr FlagKey neighbours_stepped_down{"neighbours_stepped_down", "One of them was idle"};
inline constexpr FlagKey settled{"settled", "The last samples agreed"};
inline constexpr NumberKey median_seconds{"median_seconds", "s", "The median of a small copy"};
inline constexpr NumberKey latency_seconds{"latency_seconds", "s",
                                           "The fitted time of an empty copy"};
inline constexpr ListKey sizes{"sizes", "B", "The sizes that were fitted"};
inline constexpr ListKey times{"times", "s", "What each of them took"};
}  // namespace evidence

inline constexpr std::array memcpy_families{
    family::h2d,          family::d2h,         family::duplex,   family::peer_copy,
    family::relayed_copy, family::device_copy, family::copy_fit, family::pinning};
inline constexpr auto memcpy_judged =
    key_list(evidence::pcie_width, evidence::cpus_local, evidence::neighbours_stepped_down);
inline constexpr SuiteSchema memcpy_schema{family::unknown_in("memcpy"), memcpy_families,
                                           memcpy_judged};

}  // namespace nodegauge
