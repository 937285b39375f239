#pragma once

#include <filesystem>
#include <string>

namespace nodegauge::results {

/// Replaces `text` with what a file or pipe holds, less a byte-order mark. Throws `UsageError`,
/// without the file's name, if it cannot be read or is larger than `largest_file`.
void read_input(const std::filesystem::path& path, std::string& text);

}  // namespace nodegauge::results
