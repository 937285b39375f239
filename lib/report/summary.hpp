#pragma once

#include <string>

#include "results/result.hpp"

namespace nodegauge::report {

/// One node's headline figures, and the cases that gave none, in a screen.
std::string summary_text(const results::Result& result);

/// A line for each reason for which cases gave no figure.
std::string omissions_text(const results::Result& result);

}  // namespace nodegauge::report
