#pragma once

#include <string>

#include "analysis/comparison.hpp"

namespace nodegauge::report {

struct TextStyle {
  bool colour = false;
  bool all = false;  ///< Every finding, node and headline figure, and not what fits one screen.
};

/// Whether a descriptor is a terminal whose user has not set NO_COLOR.
bool colour_wanted(int descriptor);

/// The headline, the findings and the coverage.
std::string verdict_text(const Verdict& verdict, const TextStyle& style = {});

/// The verdict, then the node types and their figures side by side.
std::string comparison_text(const analysis::Comparison& comparison, const TextStyle& style = {});

}  // namespace nodegauge::report
