#pragma once

#include <vector>

#include "harness/benchmark_flags.hpp"
#include "suites/suite.hpp"

// The two ways in which a suite's program runs. Each returns the exit status.

namespace nodegauge::harness {

using Suites = std::vector<const suites::Suite*>;

/// Started by a user: reads the node's facts itself, and prints and writes as the flags ask.
int run_alone(const Suites& suites, const suites::Options& options, const BenchmarkFlags& flags);

/// Started by `nodegauge run`: takes an assignment, and answers with events.
int run_supervised(const Suites& suites, const suites::Options& options, BenchmarkFlags flags);

}  // namespace nodegauge::harness
