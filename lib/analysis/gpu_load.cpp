#include "analysis/gpu_load.hpp"

#include <fmt/format.h>

#include <algorithm>

#include "analysis/disturbance.hpp"
#include "base/text.hpp"

namespace nodegauge::analysis {
namespace {

// Cards begin to slow down between about 75 and 95 C, and their memory from about 85 C. These
// bounds are guesses that leave room on both sides.
constexpr double warm_core = 70;
constexpr double warm_memory = 80;
constexpr double slowed_by_hardware = 85;
constexpr double too_hot = 90;
constexpr double beyond_any_sensor = 130;
/// NVML's heat flag also stands for the memory, whose temperature most GDDR cards do not report.
/// It can be at its limit beside a core this cool.
constexpr double core_beside_hot_memory = 55;

// Shares of the highest clock, all guesses.
constexpr double full_clock = 0.98;
constexpr double failing_clock = 0.6;
constexpr double crawling = 0.25;  ///< Here a card draws far less than its default limit.
constexpr double least_clock_for_hot_memory = 0.2;

// Shares of the power limit, all guesses.
constexpr double at_limit = 0.95;
constexpr double at_limit_when_flagged = 0.75;
constexpr double impossible_overshoot = 1.5;

/// NVML's manual gives its average as of one second. The rest is a margin.
constexpr double load_covering_average = 1.25;

/// A large card holds its base clock at its default limit, and none has one as low as this.
/// A guess that leaves room below the data sheets' base clocks.
constexpr double large_card_watts = 150;
constexpr double below_any_base_mhz = 650;

}  // namespace

Load::Load(const Assessment& sustained) : reading(sustained), gpu(*sustained.gpu) {
  const auto mhz = reading.figure.number(evidence::sm_mhz);
  if (mhz > 0 && gpu.max_sm_mhz > 0) clock = *mhz / *gpu.max_sm_mhz;
  if (!power_reading_is_false() && !power_reading_outlasts_load()) {
    watts = reading.figure.number(evidence::watts);
  }
}

bool Load::lost(double share) const {
  return clock ? *clock < (slower_than_others() ? full_clock : share) : slower_than_others();
}

Severity Load::severity() const {
  // A clock that swings scatters the figure, and is itself no less sure for that.
  if (slower_than_others() && !(clock && scatter_of(reading.figure))) return *reading.loss;
  return clock < failing_clock ? Severity::fail : Severity::warn;
}

std::optional<double> Load::celsius() const {
  const auto most = std::max(reading.figure.number(evidence::celsius),
                             reading.figure.number(evidence::max_celsius));
  return most < beyond_any_sensor ? most : std::nullopt;
}

bool Load::hot() const {
  const auto core = celsius();
  if (flag(evidence::throttled_thermal) < often) {
    if (flag(evidence::throttled_hardware) >= often) return core >= slowed_by_hardware;
    return core >= too_hot && !at_power_limit();
  }
  if (!core || *core >= warm_core) return true;
  if (const auto memory = reading.figure.number(evidence::memory_celsius))
    return *memory >= warm_memory;
  return *core >= core_beside_hot_memory && clock.value_or(1) >= least_clock_for_hot_memory;
}

bool Load::power_reading_is_false() const {
  const auto limit = std::max(gpu.power_limit_watts, gpu.default_power_limit_watts);
  return reading.figure.text(evidence::power_reading) == word::frozen ||
         (limit > 0 && reading.figure.number(evidence::watts) > impossible_overshoot * *limit);
}

/// Release 0.1 recorded NVML's usual reading, which from Ampere on, GA100 aside, is the average of
/// the last second. Later releases say which reading they took, and take none that is too long.
bool Load::power_reading_outlasts_load() const {
  if (!reading.figure.text(evidence::power_reading).empty()) return false;
  const auto capability = parse_number<double>(gpu.compute_capability);
  constexpr double ga100 = 8.0;
  if (capability && *capability <= ga100) return false;
  const auto seconds = reading.figure.param(param::seconds);
  return seconds ? *seconds < load_covering_average : reading.run().profile == "quick";
}

bool Load::at_power_limit() const {
  const auto limit = gpu.power_limit_watts;
  const bool lowered = limit > 0 && gpu.default_power_limit_watts > limit;
  if (clock && *clock <= crawling * (lowered ? *limit / *gpu.default_power_limit_watts : 1)) {
    return false;
  }
  if (!lowered && limit >= large_card_watts && clock &&
      reading.figure.number(evidence::sm_mhz) < below_any_base_mhz) {
    return false;
  }
  // The power flag follows the sensor, so it is false when that is.
  if (power_reading_is_false()) return false;
  if (!watts || !limit) return flag(evidence::throttled_power_cap) >= often;
  return *watts >=
         (flag(evidence::throttled_power_cap) >= often ? at_limit_when_flagged : at_limit) * *limit;
}

std::string Load::false_signs() const {
  std::vector<std::string> signs;
  if (flag(evidence::throttled_thermal) >= often && !hot()) signs.emplace_back("the heat flag");
  if (flag(evidence::throttled_power_cap) >= often && !at_power_limit())
    signs.emplace_back("the power flag");
  if (const auto said = reading.figure.number(evidence::watts); said && power_reading_is_false()) {
    signs.push_back(fmt::format("a reading of {:.0f} W", *said));
  }
  return join(signs, " or ");
}

std::string Load::state() const {
  std::vector<std::string> parts;
  const auto add = [&](std::optional<double> number, std::string_view unit) {
    if (number) parts.push_back(fmt::format("{:.0f} {}", *number, unit));
  };
  if (clock)
    add(reading.figure.number(evidence::sm_mhz), fmt::format("of {} MHz", *gpu.max_sm_mhz));
  add(reading.figure.number(evidence::celsius), "C");
  add(reading.figure.number(evidence::memory_celsius), "C in its memory");
  add(watts, "W");
  if (reading.info->is(family::job_load)) return "under the job, " + join(parts, ", ");
  const std::string loss =
      slower_than_others() ? describe_loss(reading) : "it gave " + shown(reading);
  return parts.empty() ? loss : fmt::format("at {}, {}", join(parts, ", "), loss);
}

}  // namespace nodegauge::analysis
