#pragma once

#include <optional>
#include <string>
#include <string_view>

#include "watch/worker.hpp"

namespace nodegauge::watch {

enum class Limit { cpu, io, neither };

/// One reason for which a GPU waits for its job. docs/watch.md lists them.
struct HoldupKind {
  std::string_view id;
  Limit limit;
  std::string_view summary;
};

namespace holdup {
inline constexpr HoldupKind crowded{"cores_taken", Limit::cpu, "other processes take its CPUs"};
inline constexpr HoldupKind quota{"cpu_quota", Limit::cpu, "it uses up its CPU quota"};
inline constexpr HoldupKind few_cpus{"too_few_cpus", Limit::cpu, "it has too few CPUs"};
inline constexpr HoldupKind few_loaders{"too_few_loaders", Limit::cpu, "it has too few loaders"};
inline constexpr HoldupKind host_code{"host_code", Limit::cpu,
                                      "its own code on the CPU is the limit"};
inline constexpr HoldupKind small_files{"small_files", Limit::io,
                                        "it reads in pieces that are too small"};
inline constexpr HoldupKind storage{"storage", Limit::io, "it waits for storage"};
inline constexpr HoldupKind sleeping{"sleeping", Limit::neither, "it sleeps while it should load"};
inline constexpr HoldupKind waiting{"waiting", Limit::neither,
                                    "it waits for something other than a CPU or storage"};
}  // namespace holdup

struct Holdup {
  const HoldupKind* kind;
  std::string evidence;  ///< A clause: "the job used 7.8 of 8 CPUs".
  std::string action;

  bool is(const HoldupKind& other) const { return kind == &other; }
};

/// What a worker was doing while its GPU was idle, from the surest sign to the weakest.
Holdup holdup_of(const Worker& worker);

/// Bytes per second that a task read or fetched.
double read_rate_of(const HostLoad& load);

/// "read 150 MB/s in 6.00 kB files, about 25,000 a second, from /data (local nvme)".
std::string reading_words(const Task& task, double rate, double calls);
/// The end of that, from " from" on. Empty if no file was seen.
std::string source_words(const Task& task);

}  // namespace nodegauge::watch
