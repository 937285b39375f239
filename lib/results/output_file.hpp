#pragma once

#include <filesystem>
#include <string_view>
#include <vector>

// A slip of the hand must not cost a file, which may have taken a night in the queue.

namespace nodegauge::results {

enum class Output { result, baseline, timeline, report, figures, history, answer, selftest };

/// Whether two names lead to one file, or will once it is written.
bool same_file(const std::filesystem::path& first, const std::filesystem::path& second);

/// Whether there is nothing at `file` to lose, or only earlier output of that kind. Its content
/// tells, and never its name.
bool is_replaceable(const std::filesystem::path& file, Output kind);

/// Throws `UsageError` unless `file` is replaceable, can be written, and is none of the command's
/// `others`. An empty name is no file.
void require_output(std::string_view flag, const std::filesystem::path& file, Output kind,
                    const std::vector<std::filesystem::path>& others = {});

}  // namespace nodegauge::results
