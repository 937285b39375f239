#pragma once

#include <string>

#include <nodegauge/verdict.hpp>

namespace nodegauge::report {

/// The nodes that fail, as a host list for Slurm's `--exclude`. Empty if none does.
std::string excluded_hosts(const Verdict& verdict);

/// Lines that give that flag, or say that none is needed.
std::string exclusion_text(const Verdict& verdict);

}  // namespace nodegauge::report
