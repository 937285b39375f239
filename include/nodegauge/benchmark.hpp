#pragma once

#include <string>
#include <vector>

namespace nodegauge {

/// The whole `main` of a Google Benchmark program. It runs the cases of the named suites
/// ("memcpy", "scaling", "storage", "wake", "compute", "host", "feed") beside any benchmarks that
/// the program has registered itself, and its JSON is a nodegauge result file.
///
/// Returns 0, or 1 if a case failed, or 2 if it could not run. Call it once in a process.
int benchmark_main(int argc, char** argv, const std::vector<std::string>& suites);

}  // namespace nodegauge
