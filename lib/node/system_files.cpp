#include "node/system_files.hpp"

#include <algorithm>
#include <cstdint>

#include "base/files.hpp"

namespace nodegauge::node {

std::filesystem::path system_path(const std::filesystem::path& path) {
  const auto root = environment("NODEGAUGE_SYSROOT");
  return root ? *root / path.relative_path() : path;
}

std::optional<std::string> read_system(const std::filesystem::path& path) {
  const auto text = read_file(system_path(path));
  if (!text) return std::nullopt;
  return std::string(trim(*text));
}

std::vector<std::string> list_system(const std::filesystem::path& folder) {
  std::vector<std::string> names;
  std::error_code error;
  for (std::filesystem::directory_iterator entry(system_path(folder), error), end;
       !error && entry != end; entry.increment(error)) {
    names.push_back(entry->path().filename());
  }
  std::ranges::sort(names);
  return names;
}

std::optional<double> parse_count(std::string_view word) {
  const auto count = parse_number<std::uint64_t>(word);
  if (!count) return std::nullopt;
  return static_cast<double>(*count);
}

std::optional<double> keyed_number(std::string_view text, std::string_view key) {
  for (const std::string_view line : split(text, '\n')) {
    if (!line.starts_with(key)) continue;
    const auto fields = words(line);
    if (fields.size() >= 2 && fields[0] == key) return parse_count(fields[1]);
  }
  return std::nullopt;
}

}  // namespace nodegauge::node
