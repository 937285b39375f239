#pragma once

#include <filesystem>
#include <optional>
#include <string>
#include <vector>

#include "base/text.hpp"

// Reads sysfs and procfs, under NODEGAUGE_SYSROOT when that is set. Paths are given as on a real
// machine. A file that is missing or refuses to be read is "unknown", never an error.

namespace nodegauge::node {

std::filesystem::path system_path(const std::filesystem::path& path);

/// The file's text, trimmed.
std::optional<std::string> read_system(const std::filesystem::path& path);

template <class T>
std::optional<T> read_system_number(const std::filesystem::path& path) {
  return parse_number<T>(read_system(path).value_or(""));
}

/// The names in a folder, sorted.
std::vector<std::string> list_system(const std::filesystem::path& folder);

/// One of the kernel's counters, which are whole and never negative.
std::optional<double> parse_count(std::string_view word);

/// The word after `key` on the first line of `text` that starts with that word, as a count.
std::optional<double> keyed_number(std::string_view text, std::string_view key);

}  // namespace nodegauge::node
