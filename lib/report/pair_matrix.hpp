#pragma once

#include <string>

#include "analysis/comparison.hpp"

namespace nodegauge::report {

/// The section of a page with the node-by-node matrix. Empty without pairs.
std::string pairs_section(const analysis::Comparison& comparison);

/// How many pairs were measured, how many are bad, and what all nodes gave together. Empty without.
std::string pairs_line(const analysis::Comparison& comparison);

}  // namespace nodegauge::report
