#pragma once

#include <functional>
#include <vector>

#include <nodegauge/measurement.hpp>

// The one place where an exception becomes a result. Every public `measure_*` call goes through it.

namespace nodegauge::measure {

/// The result for a measurement that ended on `error`.
Measurement ended_by(const Error& cause);

/// Runs a measurement. What it throws, `UsageError` aside, becomes its status. A figure gets the
/// evidence that all share: `samples`, `spread`, `foreign_cpu`, `steal` and `cpu_wait`. That is the
/// calling thread's, unless the measurement gives its workers'.
Measurement attempt(const std::function<Measurement()>& body);

/// The same, for one shared measurement that gives `count` results.
std::vector<Measurement> attempt_all(std::size_t count,
                                     const std::function<std::vector<Measurement>()>& body);

/// For one GPU's part in a shared measurement. Runs `step` unless `result` has ended already, and
/// ends it on what `step` throws. Returns whether it goes on.
bool survives(Measurement& result, const std::function<void()>& step);

/// Whether what a measurement ended on can spoil every later one in this process.
bool poisons_process(const Measurement& result);

/// Throws `Error` "data_mismatch" unless `mismatches` is 0. `what` names the data: "copied".
void require_intact(std::uint64_t mismatches, std::uint64_t words, std::string_view what);

/// The most host memory that one case may allocate: a quarter of what the job has left.
std::uint64_t host_memory_budget();

}  // namespace nodegauge::measure
