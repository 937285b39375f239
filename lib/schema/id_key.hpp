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
  /// How a title gives the value, for which `{}` stands. By default it follows the key's name. A
  /// plural ends in "(s)".
  std::string_view phrase;

  constexpr bool operator==(const IdKey& other) const { return name == other.name; }
};

namespace id_key {
using enum IdKey::Role;

inline constexpr IdKey gpu{"gpu", component, "on gpu:{}"};
inline constexpr IdKey numa{"numa", component,
                            "on numa:{}"};  ///< In a copy, where its host memory lies.
inline constexpr IdKey path{"path", component, "on {}"};
inline constexpr IdKey port{"port", component, "on {}"};
inline constexpr IdKey to{"to", partner, "to gpu:{}"};
inline constexpr IdKey with{"with", partner, "with gpu:{}"};
inline constexpr IdKey peer{"peer", partner, "with {}"};  ///< Another node, by name.
inline constexpr IdKey gpus{"gpus", count, "{} GPU(s)"};
inline constexpr IdKey readers{"readers", count, "{} reader(s)"};
inline constexpr IdKey workers{"workers", count,
                               "{} worker(s)"};  ///< With a word for its value, a variant.
inline constexpr IdKey cores{"cores", count, "{} core(s)"};
inline constexpr IdKey memory{"memory", parameter};
inline constexpr IdKey bytes{"bytes", parameter, "{}"};
inline constexpr IdKey idle_ms{"idle_ms", parameter, "after {} ms idle"};

/// The keys that mean the same in any family. One that is neither here nor among its family's is a
/// variant.
inline constexpr std::array common{gpu,  numa,    path,    port,  to,     with,  peer,
                                   gpus, readers, workers, cores, memory, bytes, idle_ms};

}  // namespace id_key
}  // namespace nodegauge
