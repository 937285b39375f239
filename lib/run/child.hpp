#pragma once

#include <functional>
#include <string>
#include <vector>

#include "base/clock.hpp"
#include "results/events.hpp"

namespace nodegauge::run {

struct Limits {
  /// How long a step may overrun. One that is slow by nature gets three times this.
  Seconds patience{20};
  Instant end = Instant::max();  ///< The child is stopped then, whatever it is doing.
  /// Asked many times a second whether to stop the child. May be empty.
  std::function<bool()> cancelled = [] { return interruption() != 0; };
};

/// How often work is begun before its job is taken to be suspended too often for it.
inline constexpr int most_tries = 3;

/// How a child ended. Nothing that it says after a suspension is passed on, since its clocks ran
/// on.
struct Ending {
  enum class Kind { finished, crashed, hung, out_of_time, interrupted, suspended, limited };

  Kind kind = Kind::finished;
  std::string reason;  ///< Names the step, and a process left behind.

  /// The entry for a case that was cut short in this way.
  results::CaseRecord record(std::string id) const;
};

using EventHandler = std::function<void(const results::Event&)>;

/// Runs one of this project's programs, named by the first argument, and passes on its events.
/// Throws `UsageError` when the child refuses the user's input.
Ending supervise(std::vector<std::string> arguments, const results::Assignment& assignment,
                 const Limits& limits, const EventHandler& on_event);

}  // namespace nodegauge::run
