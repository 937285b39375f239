#pragma once

#include "schema/family.hpp"
#include "schema/suites/common.hpp"

namespace nodegauge {

namespace word {
inline constexpr std::string_view frozen = "frozen";
inline constexpr std::string_view cublas = "cublas";
}  // namespace word

namespace family {
inline constexpr Family sustained{.name = "compute/sustained",
                                  .keys = {id_key::gpu},
                                  .title = "FP32 arithmetic",
                                  .kind = Kind::gpu_compute,
                                  .unit = Unit::items,
                                  .items = "FLOP/s"};
inline constexpr Family tensor{.name = "compute/tensor",
                               .keys = {id_key::gpu},
                               .title = "tensor arithmetic",
                               .kind = Kind::gpu_tensor,
                               .unit = Unit::items,
                               .items = "FLOP/s"};
inline constexpr Family memory_check{.name = "compute/memory_check",
                                     .keys = {id_key::gpu},
                                     .title = "GPU memory check",
                                     .unit = Unit::bytes,
                                     .tolerance = noise::noisy(noise::majority),
                                     .shown = Shown::in_findings};
inline constexpr Family gpu_memory{.name = "compute/memory",
                                   .keys = {id_key::gpu},
                                   .title = "GPU memory",
                                   .kind = Kind::gpu_memory,
                                   .unit = Unit::bytes};
inline constexpr Family launch{.name = "compute/launch",
                               .keys = {id_key::gpu},
                               .title = "kernel launch",
                               .kind = Kind::launch,
                               .tolerance = noise::noisy(noise::majority, 10e-6),
                               .shown = Shown::in_findings};
}  // namespace family

namespace param {
inline constexpr NumberKey seconds{"seconds", "s", "How long the load lasted"};
inline constexpr NumberKey matrix_size{"matrix_size", "The rows and columns of each matrix"};
inline constexpr TextKey input_type{"input_type", "Of the matrices: bf16 or fp16"};
inline constexpr TextKey cublas_version{"cublas_version", "The release of cuBLAS"};
}  // namespace param

namespace evidence {
inline constexpr NumberKey start_items_per_second{"start_items_per_second", "FLOP/s",
                                                  "The rate at the start"};
inline constexpr NumberKey start_sm_mhz{"start_sm_mhz", "MHz", "The clock at the start"};
inline constexpr NumberKey celsius{"celsius", "C", "The core's temperature at the end"};
inline constexpr NumberKey max_celsius{"max_celsius", "C", "The core's highest temperature"};
inline constexpr NumberKey memory_celsius{"memory_celsius", "C",
                                          "The memory's temperature at the end"};
inline constexpr NumberKey throttled_power_cap{"throttled.power_cap", "share",
                                               "Samples with the power flag"};
inline constexpr NumberKey throttled_thermal{"throttled.thermal", "share",
                                             "Samples with a heat flag"};
inline constexpr NumberKey throttled_power_brake{"throttled.power_brake", "share",
                                                 "Samples with the board's brake"};
inline constexpr NumberKey throttled_hardware{"throttled.hardware", "share",
                                              "Samples with a hardware slowdown"};
inline constexpr TextKey power_reading{"power_reading",
                                       "What `watts` is: instant, average or frozen"};
inline constexpr NumberKey share_of_peak{"share_of_peak", "share",
                                         "The rate over the most at that clock"};
inline constexpr NumberKey share_of_copy{"share_of_copy", "share",
                                         "The kernel's bandwidth over that of a device copy"};
inline constexpr NumberKey new_memory_errors{"new_memory_errors",
                                             "Uncorrected errors during the load"};
inline constexpr NumberKey new_corrected_errors{"new_corrected_errors",
                                                "Corrected errors during the load"};
inline constexpr NumberKey first_throttled_seconds{
    "first_throttled_seconds", "s", "When heat, the brake or the hardware first slowed the load"};
inline constexpr NumberKey first_error_seconds{
    "first_error_seconds", "s", "When the load first met a wrong result or an error"};
inline constexpr FlagKey wrong_again{"wrong_again", "A wrong result came back on fresh inputs"};
inline constexpr FlagKey wrong_alike{"wrong_alike",
                                     "Every multiprocessor gave the same wrong result, each time"};
inline constexpr ListKey wrong_multiprocessors{"wrong_multiprocessors",
                                               "Those that gave wrong results, by %smid"};
inline constexpr NumberKey checked_bytes{"checked_bytes", "B", "How much GPU memory was checked"};
inline constexpr NumberKey checked_share{"checked_share", "share", "That over all of its memory"};
}  // namespace evidence

inline constexpr std::array compute_families{family::sustained, family::tensor, family::gpu_memory,
                                             family::memory_check, family::launch};
inline constexpr auto compute_judged =
    key_list(evidence::celsius, evidence::max_celsius, evidence::memory_celsius,
             evidence::throttled_power_cap, evidence::throttled_thermal,
             evidence::throttled_power_brake, evidence::throttled_hardware, evidence::power_reading,
             evidence::share_of_peak, evidence::new_memory_errors, evidence::new_corrected_errors,
             evidence::first_throttled_seconds, evidence::first_error_seconds,
             evidence::wrong_again, evidence::wrong_alike, evidence::wrong_multiprocessors);
inline constexpr SuiteSchema compute_schema{family::unknown_in("compute"), compute_families,
                                            compute_judged};

}  // namespace nodegauge
