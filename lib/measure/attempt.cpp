#include "measure/attempt.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <cmath>
#include <new>

#include "base/job_limits.hpp"
#include "base/statistics.hpp"
#include "base/units.hpp"
#include "node/cgroup.hpp"
#include "node/cpu_wait.hpp"
#include "node/foreign_cpu.hpp"
#include "schema/errors.hpp"
#include "schema/schema.hpp"

namespace nodegauge::measure {
namespace {

bool is_a_time(double seconds) { return std::isfinite(seconds) && seconds > 0; }

void finish(Measurement& result, const node::ForeignCpu::Shares& taken,
            std::optional<double> waited) {
  if (!result.ok()) return;
  if (result.seconds.empty() || !std::ranges::all_of(result.seconds, is_a_time)) {
    result = ended_by(Error(errors::bad_clock, "the clock gave no positive time for a sample"));
    return;
  }
  evidence::samples.set(result.evidence, result.seconds.size());
  if (result.seconds.size() >= 3) {
    const double spread = robust_deviation(result.seconds) / median(result.seconds);
    evidence::spread.set(result.evidence, std::round(spread * 1e4) / 1e4);
  }
  evidence::foreign_cpu.set(result.evidence, taken.others);
  if (taken.steal > 0) evidence::steal.set(result.evidence, taken.steal);
  if (!evidence::cpu_wait.in(result.evidence)) evidence::cpu_wait.set(result.evidence, waited);
}

}  // namespace

Measurement ended_by(const Error& cause) {
  const Error error = allowing_for_limits(cause);
  return {.status = error.status(), .error = error.code(), .reason = error.what()};
}

bool survives(Measurement& result, const std::function<void()>& step) {
  try {
    if (result.ok()) step();
  } catch (const UsageError&) {
    throw;
  } catch (const Error& error) {
    result = ended_by(error);
  } catch (const std::bad_alloc&) {
    result = ended_by(Error(errors::allocation_refused, "the process ran out of memory"));
  } catch (const std::exception& error) {
    result = ended_by(Error(errors::system, error.what()));
  }
  return result.ok();
}

std::vector<Measurement> attempt_all(std::size_t count,
                                     const std::function<std::vector<Measurement>()>& body) {
  Measurement whole;
  std::vector<Measurement> results;
  const auto measure = [&] {
    const node::ForeignCpu foreign;
    const node::CpuWait wait;
    results = body();
    if (std::ranges::none_of(results, &Measurement::ok)) return;
    const auto waited = node::wait_for_others(wait.share(), 1, 1);
    const auto taken = foreign.shares();
    for (Measurement& result : results) finish(result, taken, waited);
  };
  return survives(whole, measure) ? results : std::vector(count, whole);
}

Measurement attempt(const std::function<Measurement()>& body) {
  return attempt_all(1, [&] { return std::vector{body()}; }).front();
}

bool poisons_process(const Measurement& result) {
  return result.error == errors::gpu_memory_errors || result.error == errors::cuda ||
         result.error == errors::gpu_lost || result.status == Status::timed_out;
}

void require_intact(std::uint64_t mismatches, std::uint64_t words, std::string_view what) {
  if (mismatches == 0) return;
  throw Error(errors::data_mismatch,
              fmt::format("{} of {} words {} were wrong", mismatches, words, what));
}

std::uint64_t host_memory_budget() { return node::memory_available().value_or(16 * gib) / 4; }

}  // namespace nodegauge::measure
