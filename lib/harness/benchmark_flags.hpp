#pragma once

#include <string>
#include <vector>

namespace nodegauge::harness {

/// Google Benchmark's own flags, as far as the harness must know them. The library does not tell.
struct BenchmarkFlags {
  std::vector<std::string> given;  ///< Every `--benchmark_*` argument.
  std::string filter;
  std::string format;
  std::string out;
  std::string out_format;
  int repetitions = 1;
  bool list = false;
  bool has_time_unit = false;
};

/// Takes Google Benchmark's flags out of `arguments`. Throws `UsageError` for a bad value, on
/// which the library itself would print its help and exit with 0.
BenchmarkFlags take_benchmark_flags(std::vector<std::string>& arguments);

/// The ids among `ids` whose benchmarks `filter` selects. Throws `UsageError`.
std::vector<std::string> filter_ids(const std::vector<std::string>& ids, const std::string& filter);

}  // namespace nodegauge::harness
