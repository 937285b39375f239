#include "analysis/case_info.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <array>
#include <map>

#include "base/case_id.hpp"
#include "base/text.hpp"
#include "base/units.hpp"

namespace nodegauge::analysis {
namespace {

constexpr double headline_bytes = 64 << 20;
constexpr double half = 0.5;
constexpr double majority = 0.51;

// docs/causes.md has this table in words.
constexpr Tolerance steady(double sibling) { return {0.04, 0.05, 0.25, 0.30, sibling}; }
constexpr Tolerance of_host(double sibling) { return {0.08, 0.12, 0.25, 0.30, sibling}; }
constexpr Tolerance composite(double quorum) { return {0.14, 0.25, 0.30, 0.40, 0, 0, quorum}; }
constexpr Tolerance noisy(double quorum, double seconds = 0) {
  return {0.30, 0.45, 0.60, 0.75, 0, seconds, quorum};
}

Kind kind_of(std::string_view id) {
  static const std::map<std::string_view, Kind> families{
      {"memcpy/h2d", Kind::host_copy},
      {"memcpy/d2h", Kind::host_copy},
      {"memcpy/duplex", Kind::host_copy},
      {"memcpy/peer", Kind::peer_copy},
      {"memcpy/peer_via_host", Kind::relayed_copy},
      {"memcpy/device", Kind::gpu_memory},
      {"compute/sustained", Kind::gpu_compute},
      {"compute/memory", Kind::gpu_memory},
      {"compute/launch", Kind::launch},
      {"wake/idle", Kind::wake},
      {"wake/cold_start", Kind::cold_start},
      {"storage/small_files", Kind::file_read},
      {"storage/scan", Kind::file_read},
      {"host/memory", Kind::host_memory},
      {"host/cores", Kind::host_cores}};
  static const std::map<std::string_view, Kind> suites{
      {"memcpy", Kind::minor}, {"compute", Kind::minor},   {"wake", Kind::minor},
      {"host", Kind::minor},   {"scaling", Kind::scaling}, {"storage", Kind::bulk_read},
      {"feed", Kind::feed}};
  const bool has_part =
      std::ranges::any_of(std::array{"gpu", "gpus", "numa", "path", "workers"},
                          [&](const char* key) { return id_part(id, key).has_value(); });
  if (!has_part) return Kind::foreign;
  if (const auto found = families.find(family_of(id)); found != families.end())
    return found->second;
  const auto found = suites.find(suite_of(id));
  return found == suites.end() ? Kind::foreign : found->second;
}

void read_parts(CaseInfo& info) {
  std::vector<std::string> pooled;
  for (const std::string_view part : split(info.id, '/')) {
    pooled.emplace_back(part);
    const auto colon = part.find(':');
    if (colon == std::string_view::npos) continue;
    const std::string_view key = part.substr(0, colon);
    const std::string_view value = part.substr(colon + 1);
    const auto number = parse_number<int>(value);
    const bool of_copy = info.kind == Kind::host_copy;
    std::optional<int>* const index = key == "gpu"                   ? &info.gpu
                                      : key == "to" || key == "with" ? &info.other_gpu
                                      : key == "numa" && !of_copy    ? &info.numa
                                                                     : nullptr;
    if (index != nullptr && number && (key == "gpu" || info.kind != Kind::foreign)) {
      *index = number;
      pooled.back() = fmt::format("{}:*", key);
    } else if (info.kind == Kind::foreign) {
      continue;
    } else if (key == "numa") {
      info.place = value;
    } else if (key == "memory") {
      info.memory = value;
    } else if (key == "path") {
      info.path = value;
    } else if (key == "bytes") {
      info.bytes = static_cast<double>(parse_number<std::uint64_t>(value).value_or(0));
    } else if (number &&
               (key == "gpus" || key == "readers" || key == "workers" || key == "cores")) {
      info.count = std::max(1, *number);
    } else if (key != "idle_ms") {
      info.plain = false;
    }
  }
  info.pool = join(pooled, "/");
}

void set_copy_tolerance(CaseInfo& info) {
  const bool large = info.bytes == 0 || info.bytes >= large_copy_bytes;
  const bool fixed_size = info.bytes == 0 || info.bytes == headline_bytes;
  info.vote = fmt::format("{} {} {} {} {}", static_cast<int>(info.kind), info.component(),
                          info.memory, info.place, large);
  if (!large) {
    info.tolerance = noisy(majority, 10e-6);
  } else if (info.kind != Kind::host_copy && info.kind != Kind::relayed_copy) {
    info.headline = info.plain && fixed_size && info.family != "memcpy/device";
    info.tolerance =
        fixed_size ? steady(info.kind == Kind::peer_copy ? 0 : 0.10) : composite(majority);
  } else if (!info.fills_link()) {
    info.headline = info.plain && fixed_size && info.family == "memcpy/h2d" &&
                    info.memory == "pageable" && info.place == "local";
    info.tolerance = noisy(majority);
  } else if (info.place != "local" || !fixed_size || info.family == "memcpy/duplex") {
    info.tolerance = composite(majority);
  } else {
    info.headline = true;
    info.tolerance = steady(0.15);
  }
}

void set_tolerance(CaseInfo& info) {
  info.vote = info.family + " " + info.component();
  switch (info.kind) {
    case Kind::host_copy:
    case Kind::peer_copy:
    case Kind::relayed_copy:
    case Kind::gpu_memory:
      return set_copy_tolerance(info);
    case Kind::gpu_compute:
    case Kind::foreign:
      info.tolerance = steady(0.10);
      break;
    case Kind::scaling:
      info.tolerance = composite(0);
      info.headline = info.plain && info.family != "scaling/pair";
      if (!info.headline) info.tolerance = noisy(half);
      return;
    case Kind::host_memory:
    case Kind::host_cores:
      info.tolerance = of_host(info.kind == Kind::host_memory ? 0.15 : 0);
      break;
    case Kind::bulk_read:
    case Kind::file_read:
    case Kind::feed:
      info.tolerance = noisy(half);
      break;
    case Kind::cold_start:
      info.tolerance = noisy(half, 0.7);
      break;
    case Kind::wake:
    case Kind::launch:
    case Kind::minor:
      info.tolerance = noisy(majority, info.kind == Kind::wake     ? 1e-3
                                       : info.kind == Kind::launch ? 10e-6
                                                                   : 0);
      return;
  }
  info.headline = info.plain;
}

}  // namespace

bool CaseInfo::fills_link() const {
  return kind == Kind::host_copy && memory == "pinned" && plain && bytes >= large_copy_bytes;
}

std::string CaseInfo::component() const {
  if (!path.empty()) return "path:" + path;
  if (gpu) return fmt::format("gpu:{}", *gpu);
  return numa ? fmt::format("numa:{}", *numa) : "node";
}

CaseInfo describe_case(std::string_view id) {
  CaseInfo info{.id = std::string(id), .family = std::string(family_of(id)), .kind = kind_of(id)};
  read_parts(info);
  set_tolerance(info);
  return info;
}

std::string format_figure(const CaseInfo& info, double value, Unit unit) {
  if (unit == Unit::none) return format_seconds(value);
  if (unit == Unit::bytes) return format_si(value, "B/s");
  if (info.kind == Kind::gpu_compute || info.family == "scaling/compute")
    return format_si(value, "FLOP/s");
  return format_si(value, "") + (info.kind == Kind::file_read ? " files/s"
                                 : info.kind == Kind::scaling ? " steps/s"
                                                              : "/s");
}

std::string case_title(std::string_view id) {
  if (kind_of(id) == Kind::foreign) return std::string(id);
  std::vector<std::string> title;
  for (const std::string_view part : split(id, '/')) {
    const std::string_view value = part.substr(part.find(':') + 1);
    if (value == "*" || (title.empty() && part == "memcpy")) continue;
    if (part.starts_with("bytes:")) {
      const std::uint64_t bytes = parse_number<std::uint64_t>(value).value_or(0);
      if (static_cast<double>(bytes) != headline_bytes) title.push_back(format_bytes(bytes));
    } else {
      const bool speaks = part.starts_with("memory:") || part.starts_with("path:") ||
                          part == "numa:local" || part == "numa:remote";
      title.emplace_back(speaks ? value : part);
    }
  }
  return join(title, " ");
}

}  // namespace nodegauge::analysis
