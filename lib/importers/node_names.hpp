#pragma once

#include <cstdint>
#include <string>
#include <vector>

#include "results/origin.hpp"

namespace nodegauge::importers {

/// An imported run that names no node.
struct Nameless {
  std::string* name;
  const results::Origin* origin;
  std::int64_t started;
  std::string card;  ///< The UUID of its first GPU, if that is known.
};

/// Names each after its file, less the extension. Files of one name that were measured half a day
/// or more apart, or later on the same card, are one node, as in week1/gpu01.txt and
/// week2/gpu01.txt. Others are named after their folders, as in gpu01/smi.txt and gpu02/smi.txt.
void name_nodes(const std::vector<Nameless>& runs);

}  // namespace nodegauge::importers
