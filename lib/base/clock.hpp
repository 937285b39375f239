#pragma once

#include <chrono>
#include <string>

#include <nodegauge/measurement.hpp>

namespace nodegauge {

/// CLOCK_MONOTONIC, which all processes of a node share.
using Clock = std::chrono::steady_clock;
using Instant = Clock::time_point;

inline Instant after(Seconds span, Instant from = Clock::now()) {
  return from + std::chrono::duration_cast<Clock::duration>(span);
}

inline Seconds since(Instant start) { return Clock::now() - start; }

/// The time on the host's clock that `work` takes.
template <class Work>
Seconds timed(Work&& work) {
  const Instant start = Clock::now();
  work();
  return since(start);
}

/// The present, as "2026-01-15T10:00:00Z".
std::string utc_now();

}  // namespace nodegauge
