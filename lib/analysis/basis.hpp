#pragma once

#include <cstdint>
#include <string_view>

namespace nodegauge::analysis {

/// A node's own past is a `baseline`. `ceiling` is any reference that needs no other figure.
enum class Reference : std::uint8_t { none, peers, baseline, siblings, ceiling };

/// Where an expected figure comes from.
struct Basis {
  Reference reference = Reference::none;
  std::string_view whose;   ///< As it stands before the figure: "its peers'".
  std::string_view source;  ///< On whose word: "derived from the memory's bus and clock".
  bool is_floor = false;    ///< It gives the least that a healthy part does, and not the usual.
};

}  // namespace nodegauge::analysis
