#pragma once

#include <functional>
#include <string>
#include <vector>

#include "harness/benchmark_flags.hpp"
#include "harness/case_book.hpp"
#include "results/result.hpp"

// The only code that calls Google Benchmark.

namespace nodegauge::harness {

/// Hands the library its flags. Throws `UsageError` for one that it does not know.
void start_engine(const std::string& program, const BenchmarkFlags& flags);

/// Gets the `context`, and the entry and rows of a case that has just ended.
using CaseEnded = std::function<void(const results::Result& part)>;

/// Runs, or lists, the cases `ids` of `book` and the program's own benchmarks. Returns how many the
/// filter selected.
std::size_t run_engine(const BenchmarkFlags& flags, CaseBook& book,
                       const std::vector<std::string>& ids, const CaseEnded& on_end);

/// The names of the program's own benchmarks. The engine must have been started to list.
std::vector<std::string> list_own_benchmarks(const CaseBook& book);

/// Runs the one of that name.
void run_own_benchmark(const std::string& name, const CaseBook& book, const CaseEnded& on_end);

}  // namespace nodegauge::harness
