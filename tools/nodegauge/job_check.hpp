#pragma once

#include <string>
#include <vector>

#include "base/command_line.hpp"

namespace nodegauge::commands {

/// The pre-flight of `watch --check`: the copies, arithmetic and storage of `run --profile quick`.
struct JobCheck {
  bool wanted = false;
  bool no_scratch = false;
  std::vector<std::string> paths;  ///< As flags of `run`.

  void add_flags(CommandLine& flags);

  /// Runs it in children, and returns its result as JSON. Throws `UsageError` for a bad path.
  std::string run() const;
};

}  // namespace nodegauge::commands
