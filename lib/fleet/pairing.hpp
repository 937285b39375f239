#pragma once

#include <map>
#include <string>
#include <vector>

#include "fleet/launcher.hpp"

// Who meets whom. The pairs of a round share no node.

namespace nodegauge::fleet {

/// In the order of host names.
using Pair = std::pair<std::string, std::string>;
Pair pair_of(const std::string& one, const std::string& other);

inline constexpr int most_rounds = 6;

/// What the rounds so far have shown.
struct Standing {
  struct Meeting {
    std::string fault;   ///< Empty unless it is bad.
    bool final = false;  ///< It is not to be measured again.
  };
  std::map<Pair, Meeting> met;
  Names blamed;
};

/// Each node meets two others, and one with a bad pair then meets good ones until it is cleared or
/// has three. A bad pair of two cleared nodes is measured once more, as the other pairs of its
/// round may have been in its way. Empty when nothing is left to learn.
std::vector<Pair> next_round(const std::vector<std::string>& nodes, const Standing& standing);

/// The rounds in which each node meets every other.
std::vector<std::vector<Pair>> all_rounds(const std::vector<std::string>& nodes);

}  // namespace nodegauge::fleet
