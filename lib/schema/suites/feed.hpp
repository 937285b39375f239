#pragma once

#include "schema/family.hpp"

namespace nodegauge {

namespace word {}  // namespace word

namespace family {
inline constexpr Family pipeline{.name = "feed/pipeline",
                                 .keys = {id_key::path, id_key::gpu, id_key::cores},
                                 .title = "data feed to GPU",
                                 .kind = Kind::feed,
                                 .unit = Unit::bytes,
                                 .tolerance = noise::noisy(noise::half),
                                 .conditions = Conditions::cpus};
inline constexpr Family host_feed{.name = "feed/host",
                                  .keys = {id_key::path, id_key::cores},
                                  .title = "data feed on host",
                                  .kind = Kind::feed,
                                  .unit = Unit::bytes,
                                  .tolerance = noise::noisy(noise::half),
                                  .conditions = Conditions::cpus};
}  // namespace family

namespace param {
inline constexpr NumberKey cpu_ns_per_byte{"cpu_ns_per_byte", "ns/B", "The cost of decoding"};
inline constexpr FlagKey synthetic{"synthetic", "That cost is not the user's own"};
inline constexpr NumberKey gpu_bytes_per_second{"gpu_bytes_per_second", "B/s",
                                                "What the GPU can take"};
}  // namespace param

namespace evidence {
inline constexpr NumberKey cpu_busy{"cpu_busy", "share", "Of the cores' time, what they worked"};
inline constexpr NumberKey working{"working", "share", "Of the threads' time, what they decoded"};
inline constexpr NumberKey gpu_busy{"gpu_busy", "share", "Of the GPU's time, what it worked"};
inline constexpr NumberKey kernel_bytes_per_second{"kernel_bytes_per_second", "B/s",
                                                   "What the GPU took while it worked"};
inline constexpr TextKey limited_by{"limited_by", "The slowest stage: storage, cpu or gpu"};
inline constexpr NumberKey knee_cores{"knee_cores",
                                      "The fewest cores that come near the best rate"};
inline constexpr FlagKey knee_at_least{"knee_at_least", "The curve was still rising there"};
}  // namespace evidence

inline constexpr std::array feed_families{family::pipeline, family::host_feed};
inline constexpr auto feed_judged = key_list(evidence::gpu_busy, evidence::limited_by);
inline constexpr SuiteSchema feed_schema{{.name = "feed",
                                          .kind = Kind::feed,
                                          .tolerance = noise::noisy(noise::half),
                                          .conditions = Conditions::cpus},
                                         feed_families,
                                         feed_judged};

}  // namespace nodegauge
