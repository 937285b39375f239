#pragma once

#include <filesystem>
#include <map>
#include <string>

// The nodes that `fleet` was to measure for a folder, and that left no result there. Without this
// list, the folder would look whole.

namespace nodegauge::results {

/// The reason for each node.
using LeftOutNodes = std::map<std::string, std::string>;

inline constexpr const char* powered_down = "powered down";

std::filesystem::path left_out_file(const std::filesystem::path& folder);

/// Empty if the folder has no such list. Throws `UsageError`, without the file's name.
LeftOutNodes read_left_out(const std::filesystem::path& folder);

void write_left_out(const std::filesystem::path& folder, const LeftOutNodes& nodes);

}  // namespace nodegauge::results
