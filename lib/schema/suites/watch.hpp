#pragma once

#include "schema/family.hpp"

namespace nodegauge {

namespace word {
inline constexpr std::string_view watch = "watch";  ///< The profile of a watched job.
}  // namespace word

namespace family {
/// A GPU's clock while a user's job kept it busy. It meets the rules of a load, but no other
/// figure is its reference: each job's work is its own.
inline constexpr Family job_load{.name = "watch/load",
                                 .keys = {id_key::gpu},
                                 .title = "clock under the job",
                                 .kind = Kind::gpu_compute,
                                 .unit = Unit::items,
                                 .items = "Hz",
                                 .tolerance = noise::steady(0)};
}  // namespace family

inline constexpr std::array watch_families{family::job_load};
inline constexpr SuiteSchema watch_schema{family::unknown_in(word::watch), watch_families};

}  // namespace nodegauge
