#pragma once

#include <string>
#include <string_view>
#include <vector>

#include <nodegauge/facts.hpp>

#include "analysis/advice.hpp"

namespace nodegauge::report {

inline const std::vector<std::string> scheduler_choices{"slurm", "lsf", "pbs"};

// Each `scheduler` is one of `scheduler_choices`.

std::string advice_text(const analysis::Advice& advice, std::string_view scheduler);

/// The advice as `--format json` has it.
Value to_value(const analysis::Advice& advice, std::string_view scheduler);

/// The directives of a job script. They hold no text from a result.
std::vector<std::string> job_lines(const analysis::JobRequest& job, std::string_view scheduler);

/// What goes before a command to run it beside a GPU.
std::string numactl_line(const analysis::Binding& binding);

}  // namespace nodegauge::report
