#include "importers/copied_files.hpp"

#include <algorithm>
#include <cstdint>
#include <map>
#include <set>
#include <tuple>

#include "base/clock.hpp"

namespace nodegauge::importers {
namespace {

namespace fs = std::filesystem;

// Both are guesses. A copy writes one file after another, while mending a node and testing it
// again leaves a pause.
constexpr std::int64_t longest_copy_seconds = 600;
constexpr std::int64_t longest_pause_seconds = 30;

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

/// When any of the files was written.
using Times = std::set<std::int64_t>;

bool has_a_pause(const Times& times, std::int64_t first, std::int64_t last) {
  const auto end = times.upper_bound(last);
  return std::adjacent_find(times.lower_bound(first), end, [](std::int64_t one, std::int64_t next) {
           return next - one > longest_pause_seconds;
         }) != end;
}

void doubt_order(const std::vector<FileDated>& runs, const std::string& reason) {
  for (const FileDated& run : runs)
    run.origin->caveats.insert(run.origin->caveats.begin(), {"which run is the newest", reason});
}

void order_repeats(std::vector<FileDated>& runs, const Operands& given, const Times& times) {
  std::ranges::stable_sort(runs, {}, seconds_of);
  const std::int64_t first = seconds_of(runs.front());
  const std::int64_t last = seconds_of(runs.back());
  if (last - first > longest_copy_seconds) return;
  const auto is_amiss = [&](const FileDated& earlier, const FileDated& later) {
    const auto order = place_of(earlier, given) <=> place_of(later, given);
    return order > 0 || (order < 0 && seconds_of(earlier) == seconds_of(later));
  };
  if (std::ranges::adjacent_find(runs, is_amiss) == runs.end()) return;
  if (has_a_pause(times, first, last)) {
    doubt_order(runs, "the files' times were taken, though the folders are in another order");
    return;
  }
  std::ranges::stable_sort(runs, {}, [&](const FileDated& run) { return place_of(run, given); });
  for (std::int64_t time = first; const FileDated& run : runs) *run.started = format_utc(time++);
  doubt_order(runs, "the files' times look like a copy's, so the folders were taken in order");
}

}  // namespace

void order_copied_files(const std::vector<FileDated>& runs,
                        const std::vector<std::filesystem::path>& given) {
  std::map<std::pair<std::string, std::string>, std::vector<FileDated>> repeats;
  Times times;
  for (const FileDated& run : runs) {
    times.insert(seconds_of(run));
    if (!run.node.empty()) repeats[{run.node, run.first_case}].push_back(run);
  }
  if (repeats.empty()) return;
  Operands operands;
  for (std::size_t i = 0; i < given.size(); ++i) operands.emplace(key_of(given[i]), i);
  for (auto& [test, own] : repeats) order_repeats(own, operands, times);
}

}  // namespace nodegauge::importers
