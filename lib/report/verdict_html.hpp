#pragma once

#include <string>

#include <nodegauge/verdict.hpp>

// The sections that the pages of a fleet and of a lone node share.

namespace nodegauge::report {

/// A card for each cause, by its reach. A lone node has one for each finding.
std::string findings_section(const Verdict& verdict);

/// Empty if all was checked.
std::string unchecked_section(const Verdict& verdict);

}  // namespace nodegauge::report
