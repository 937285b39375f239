#include "node/cgroup.hpp"

#include <algorithm>
#include <filesystem>
#include <vector>

#include "base/units.hpp"
#include "node/system_files.hpp"

namespace nodegauge::node {
namespace {

namespace fs = std::filesystem;

/// The folders in which `controller` may limit a process, from its own cgroup up to the root. A
/// container may see only the top of that path, so some of them need not exist.
std::vector<fs::path> hierarchy(std::string_view controller, const std::string& process) {
  std::vector<fs::path> folders;
  const std::string table = read_system(fs::path("/proc") / process / "cgroup").value_or("");
  for (const std::string_view line : split(table, '\n')) {
    const auto fields = split(line, ':');
    if (fields.size() < 3) continue;
    const auto controllers = split(fields[1], ',');
    fs::path root = "/sys/fs/cgroup";
    if (!fields[1].empty()) {
      if (std::ranges::find(controllers, controller) == controllers.end()) continue;
      root /= controller;
    }
    const fs::path group = line.substr(fields[0].size() + fields[1].size() + 2);
    for (fs::path part = group.relative_path(); !part.empty(); part = part.parent_path()) {
      folders.push_back(root / part);
    }
    folders.push_back(root);
  }
  return folders;
}

std::optional<double> quota_of(const fs::path& folder) {
  auto quota = parse_count(read_system(folder / "cpu.cfs_quota_us").value_or(""));
  auto period = parse_count(read_system(folder / "cpu.cfs_period_us").value_or(""));
  const std::string both = read_system(folder / "cpu.max").value_or("");
  if (const auto fields = words(both); fields.size() == 2) {
    quota = parse_count(fields[0]);
    period = parse_count(fields[1]);
  }
  if (quota > 0 && period > 0) return *quota / *period;
  return std::nullopt;
}

std::optional<fs::path> tightest_quota(const std::string& process) {
  std::optional<fs::path> tightest;
  for (const fs::path& folder : hierarchy("cpu", process)) {
    const auto quota = quota_of(folder);
    if (quota && (!tightest || quota < quota_of(*tightest))) tightest = folder;
  }
  return tightest;
}

std::optional<std::uint64_t> limit_of(const fs::path& folder) {
  constexpr std::uint64_t unlimited = 1ULL << 60;  // v1 spells "no limit" as a huge number.
  std::uint64_t least = unlimited;
  for (const char* name : {"memory.max", "memory.high", "memory.limit_in_bytes"}) {
    least = std::min(least, read_system_number<std::uint64_t>(folder / name).value_or(unlimited));
  }
  if (least >= unlimited) return std::nullopt;
  return least;
}

/// What a cgroup holds that the kernel cannot simply drop, as it can cached files.
std::uint64_t held_by(const fs::path& folder) {
  const std::string stat = read_system(folder / "memory.stat").value_or("");
  double held = 0;
  for (const char* key : {"anon", "total_rss"}) held += keyed_number(stat, key).value_or(0);
  held += keyed_number(stat, "total_shmem").value_or(keyed_number(stat, "shmem").value_or(0));
  return static_cast<std::uint64_t>(held);
}

void lower(std::optional<std::uint64_t>& least, std::uint64_t value) {
  least = std::min(least.value_or(value), value);
}

}  // namespace

std::optional<double> cpu_quota(const std::string& process) {
  const auto folder = tightest_quota(process);
  return folder ? quota_of(*folder) : std::nullopt;
}

std::optional<std::uint64_t> memory_limit() {
  std::optional<std::uint64_t> least;
  for (const fs::path& folder : hierarchy("memory", "self")) {
    if (const auto limit = limit_of(folder)) lower(least, *limit);
  }
  return least;
}

std::optional<std::uint64_t> memory_available() {
  std::optional<std::uint64_t> least;
  if (const auto free = keyed_number(read_system("/proc/meminfo").value_or(""), "MemAvailable:")) {
    least = static_cast<std::uint64_t>(*free) * kib;
  }
  for (const fs::path& folder : hierarchy("memory", "self")) {
    if (const auto limit = limit_of(folder))
      lower(least, *limit - std::min(*limit, held_by(folder)));
  }
  return least;
}

std::optional<CpuPeriods> cpu_periods(const std::string& process) {
  const auto folder = tightest_quota(process);
  if (!folder) return std::nullopt;
  const std::string stat = read_system(*folder / "cpu.stat").value_or("");
  const auto elapsed = keyed_number(stat, "nr_periods");
  const auto throttled = keyed_number(stat, "nr_throttled");
  if (!elapsed || !throttled) return std::nullopt;
  return CpuPeriods{*elapsed, *throttled};
}

}  // namespace nodegauge::node
