#pragma once

#include <chrono>
#include <cstdint>
#include <optional>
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

inline constexpr std::int64_t seconds_per_hour = 3600;
inline constexpr std::int64_t seconds_per_day = 24 * seconds_per_hour;

/// Seconds since 1970, by default as "2026-01-15T10:00:00Z". `layout` is strftime's.
std::string format_utc(std::int64_t seconds, const char* layout = "%FT%TZ");
std::string utc_now();

/// Seconds since 1970, from ISO 8601 or from "Thu Jan 15 10:00:00 2026". Without a zone it is UTC.
std::optional<std::int64_t> parse_date(const std::string& text);

}  // namespace nodegauge
