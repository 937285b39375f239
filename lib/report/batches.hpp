#pragma once

#include <string>
#include <vector>

#include <nodegauge/verdict.hpp>

namespace nodegauge::report {

/// Findings of one cause, worst first. Losses without a known cause are of one kind of case too.
using Batch = std::vector<const Finding*>;

/// Whether a batch's findings share their severity and status as well.
enum class Likeness { cause, severity_and_status };

/// Those that reach the most nodes come first, and those that only inform last.
std::vector<Batch> batches_of(const std::vector<Finding>& findings, Likeness likeness);

/// Each node once, with the far ends of paths.
std::vector<std::string> nodes_of(const Batch& batch);

}  // namespace nodegauge::report
