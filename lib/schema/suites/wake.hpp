#pragma once

#include "schema/family.hpp"
#include "schema/suites/common.hpp"

namespace nodegauge {

namespace id_key {
inline constexpr IdKey keep_warm{"keep_warm", variant, "kept warm"};
}  // namespace id_key

namespace family {
inline constexpr Family idle{.name = "wake/idle",
                             .keys = {id_key::gpu, id_key::idle_ms},
                             .title = "wake-up",
                             .kind = Kind::wake,
                             .tolerance = noise::noisy(noise::majority, 1e-3),
                             .shown = Shown::in_findings};
inline constexpr Family cold_start{.name = "wake/cold_start",
                                   .keys = {id_key::gpu},
                                   .title = "cold start",
                                   .kind = Kind::cold_start,
                                   .tolerance = noise::noisy(noise::half, 0.7),
                                   .conditions = Conditions::visible_gpus};
}  // namespace family

namespace evidence {
inline constexpr NumberKey pstate{"pstate", "The P-state in which the GPU was found"};
inline constexpr FlagKey stepped_down{"stepped_down", "It was found below its warm state"};
inline constexpr NumberKey idle_seconds{"idle_seconds", "s", "The gap as it really was"};
inline constexpr NumberKey launch_seconds{"launch_seconds", "s", "The first launch"};
inline constexpr NumberKey work_seconds{"work_seconds", "s", "The first fixed work"};
inline constexpr NumberKey ramp_seconds{"ramp_seconds", "s", "Until the clock was steady"};
inline constexpr NumberKey steady_sm_mhz{"steady_sm_mhz", "MHz", "The clock from then on"};
inline constexpr NumberKey extra_watts{"extra_watts", "W", "What keeping the GPU warm cost"};
inline constexpr NumberKey process_seconds{"process_seconds", "s", "Starting the new process"};
inline constexpr NumberKey driver_seconds{"driver_seconds", "s", "Starting the driver in it"};
inline constexpr NumberKey loaded_driver_seconds{"loaded_driver_seconds", "s",
                                                 "The same with the driver loaded"};
inline constexpr NumberKey context_seconds{"context_seconds", "s", "Making its context"};
inline constexpr NumberKey kernel_seconds{"kernel_seconds", "s", "Its first kernel"};
inline constexpr FlagKey driver_held_open{"driver_held_open",
                                          "The measuring process had the driver open"};
}  // namespace evidence

inline constexpr std::array wake_families{family::idle, family::cold_start};
inline constexpr auto wake_judged =
    key_list(evidence::pstate, evidence::stepped_down, evidence::driver_seconds,
             evidence::loaded_driver_seconds);
inline constexpr SuiteSchema wake_schema{family::unknown_in("wake"), wake_families, wake_judged};

}  // namespace nodegauge
