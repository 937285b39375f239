#include "importers/copied_files.hpp"

#include <algorithm>
#include <cstdint>
#include <map>
#include <tuple>

#include "base/clock.hpp"

namespace nodegauge::importers {
namespace {

namespace fs = std::filesystem;

constexpr std::int64_t longest_copy_seconds = 600;  // A guess.

/// Each file or folder that was given, with its place among them. There may be thousands.
using Operands = std::map<fs::path, std::size_t>;

/// The same for "a", "a/" and "./a", and for "" and ".".
fs::path key_of(const fs::path& path) { return (path / ".").lexically_normal(); }

/// With the length before the name, week9 comes before week10.
auto place_of(const FileDated& run, const Operands& given) {
  const fs::path file = fs::path(run.origin->file).lexically_normal();
  std::size_t operand = SIZE_MAX;
  for (fs::path holder = file;; holder = holder.parent_path()) {
    if (const auto found = given.find(key_of(holder)); found != given.end())
      operand = std::min(operand, found->second);
    if (!holder.has_relative_path() || holder.filename() == "..") break;
  }
  const std::string folder = file.parent_path();
  return std::tuple(operand, folder.size(), folder);
}

std::int64_t seconds_of(const FileDated& run) { return parse_date(*run.started).value_or(0); }

void order_repeats(std::vector<FileDated>& runs, const Operands& given) {
  std::ranges::stable_sort(runs, {}, seconds_of);
  const std::int64_t first = seconds_of(runs.front());
  if (seconds_of(runs.back()) - first > longest_copy_seconds) return;
  const auto is_amiss = [&](const FileDated& earlier, const FileDated& later) {
    const auto order = place_of(earlier, given) <=> place_of(later, given);
    return order > 0 || (order < 0 && seconds_of(earlier) == seconds_of(later));
  };
  if (std::ranges::adjacent_find(runs, is_amiss) == runs.end()) return;
  std::ranges::stable_sort(runs, {}, [&](const FileDated& run) { return place_of(run, given); });
  for (std::int64_t time = first; const FileDated& run : runs) {
    *run.started = format_utc(time++);
    run.origin->caveats.insert(
        run.origin->caveats.begin(),
        {"which run is the newest",
         "the files' times are those of a copy, so the folders were taken in order"});
  }
}

}  // namespace

void order_copied_files(const std::vector<FileDated>& runs,
                        const std::vector<std::filesystem::path>& given) {
  std::map<std::pair<std::string, std::string>, std::vector<FileDated>> repeats;
  for (const FileDated& run : runs) {
    if (!run.node.empty()) repeats[{run.node, run.first_case}].push_back(run);
  }
  if (repeats.empty()) return;
  Operands operands;
  for (std::size_t i = 0; i < given.size(); ++i) operands.emplace(key_of(given[i]), i);
  for (auto& [test, own] : repeats) order_repeats(own, operands);
}

}  // namespace nodegauge::importers
