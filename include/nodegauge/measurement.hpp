#pragma once

#include <chrono>
#include <optional>
#include <string>
#include <vector>

#include <nodegauge/error.hpp>
#include <nodegauge/facts.hpp>

namespace nodegauge {

using Seconds = std::chrono::duration<double>;

/// What a measurement's work is counted in. With `none` its figure is a time.
enum class Unit { none, bytes, items };

/// What every `measure_*` call returns. A node that lacks something, or fails, is a result like
/// any other: only a malformed request throws, as `UsageError`.
struct Measurement {
  Status status = Status::ok;
  std::string error;   ///< Unless ok: the cause as a word for programs, such as "no_driver".
  std::string reason;  ///< Unless ok: the cause as a line for people.

  Unit unit = Unit::none;
  double work = 0;              ///< The fixed amount of work that each sample stands for.
  std::vector<double> seconds;  ///< The samples. Empty unless ok.

  Facts params;    ///< What was really used. Only figures with equal params compare.
  Facts evidence;  ///< What the node was doing meanwhile.

  bool ok() const { return status == Status::ok; }
  /// The median sample.
  std::optional<double> median_seconds() const;
  /// Bytes or items per second in the median sample.
  std::optional<double> rate() const;
};

}  // namespace nodegauge
