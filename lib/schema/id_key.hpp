#pragma once

#include <array>
#include <string_view>

namespace nodegauge {

/// The `key` of a case id's `key:value`.
struct IdKey {
  enum class Role {
    variant,    ///< The case is another way of doing what its plain twin does.
    parameter,  ///< It picks a point of a curve.
    count,      ///< Of GPUs, readers, workers or cores.
    component,  ///< It names a part of the node.
    partner,    ///< The second GPU or node of a pair.
  };

  std::string_view name;
  Role role = Role::variant;
  bool terse = false;  ///< A title shows the value alone.

  constexpr bool operator==(const IdKey& other) const { return name == other.name; }
};

namespace id_key {
using enum IdKey::Role;

inline constexpr IdKey gpu{"gpu", component};
inline constexpr IdKey numa{"numa", component};  ///< In a copy, where its host memory lies.
inline constexpr IdKey path{"path", component, true};
inline constexpr IdKey port{"port", component, true};
inline constexpr IdKey to{"to", partner};
inline constexpr IdKey with{"with", partner};
inline constexpr IdKey peer{"peer", partner};  ///< Another node, by name.
inline constexpr IdKey gpus{"gpus", count};
inline constexpr IdKey readers{"readers", count};
inline constexpr IdKey workers{"workers", count};  ///< With a word for its value, a variant.
inline constexpr IdKey cores{"cores", count};
inline constexpr IdKey memory{"memory", parameter, true};
inline constexpr IdKey bytes{"bytes", parameter};
inline constexpr IdKey idle_ms{"idle_ms", parameter};

/// The keys that mean the same in any family. One that is neither here nor among its family's is a
/// variant.
inline constexpr std::array common{gpu,  numa,    path,    port,  to,     with,  peer,
                                   gpus, readers, workers, cores, memory, bytes, idle_ms};

}  // namespace id_key
}  // namespace nodegauge
