#pragma once

#include <string>
#include <vector>

#include "analysis/comparison.hpp"
#include "base/command_line.hpp"

namespace nodegauge::commands {

/// The flags that say how results are judged and the verdict is shown, for any command that ends
/// in one.
struct Judging {
  JudgeOptions options;
  std::string format;  ///< Unless given, by the extension of the file that is written.
  std::string fail_on = "fail";
  bool all = false;

  void add_flags(CommandLine& line);

  /// Writes the report to `file`, or to standard output if that is empty. Returns the exit status.
  int finish(const analysis::Comparison& comparison, const std::string& file = {}) const;
};

}  // namespace nodegauge::commands
