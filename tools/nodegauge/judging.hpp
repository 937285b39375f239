#pragma once

#include <string>
#include <string_view>

#include "analysis/comparison.hpp"
#include "base/command_line.hpp"
#include "importers/inputs.hpp"

namespace nodegauge::commands {

/// The flags of `JudgeOptions`, in a section of their own.
void add_reference_flags(CommandLine& line, JudgeOptions& options);
/// Of those, `--expect` and `--parts`.
void add_hardware_flags(CommandLine& line, JudgeOptions& options);

/// Writes to standard output, or throws.
void print(std::string_view text);

/// A line on standard error for each file that was not read in full.
void name_unread(const std::vector<UnreadFile>& unread);

/// `--node` and `--date`, for other tools' output.
void add_input_flags(CommandLine& line, importers::InputOptions& options);

/// The format that a file's extension implies.
std::string format_for(const std::filesystem::path& file);

/// The flags that say how results are judged and the verdict is shown, for any command that ends
/// in one.
struct Judging {
  JudgeOptions options;
  std::string format;  ///< Unless given, by the extension of the file that is written.
  std::string fail_on = "fail";
  bool all = false;
  bool name_excluded = false;  ///< A text about several nodes ends with the `--exclude` list.

  void add_flags(CommandLine& line);

  /// Writes the report to `file`, or to standard output if that is empty. Returns the exit status.
  int finish(const analysis::Comparison& comparison, const std::string& file = {}) const;
};

}  // namespace nodegauge::commands
