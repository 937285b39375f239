#pragma once

#include <sys/types.h>

#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "watch/sample.hpp"

// Single processes, from the real /proc whatever NODEGAUGE_SYSROOT says. Any of them can end
// between two calls.

namespace nodegauge::watch {

/// A `stat` file of a process or a thread.
struct ProcessStat {
  std::string name;
  char state = '?';
  pid_t parent = 0;
  int threads = 0;
  std::uint64_t started = 0;  ///< Tells it from an earlier process with the same number.
  double own_seconds = 0;
  double children_seconds = 0;    ///< Of the descendants that it has waited for.
  bool ignores_children = false;  ///< Then their totals are lost when they end.

  /// A main thread can end before the others, and the process then looks like a zombie.
  bool alive() const { return (state != 'Z' && state != 'X') || threads > 1; }
};

/// A file of /proc/PID, or nothing.
std::string proc_file(pid_t process, std::string_view name);
/// A variable's value in the content of an `environ` file, or nothing.
std::string_view variable_in(std::string_view variables, std::string_view name);

std::optional<ProcessStat> parse_stat(std::string_view text);
std::optional<ProcessStat> read_stat(pid_t process);
std::optional<ProcessStat> read_stat(pid_t process, pid_t thread);

/// Fills in the bytes, which include those of descendants that it has waited for. False, and
/// nothing changed, for a zombie or another user's process.
bool read_bytes(pid_t process, Counters& counters);

/// Those since it started. Zero where the kernel does not keep them.
CpuTimes main_thread_times(pid_t process);

std::vector<int> descriptors_of(pid_t process);
/// The path behind a descriptor, unless that is no file of a file system for data.
std::optional<std::string> open_file_of(pid_t process, int descriptor);

std::vector<pid_t> all_processes();
std::vector<pid_t> threads_of(pid_t process);
CpuSet affinity_of(pid_t thread);

/// Whether a process's `environ` or `cgroup` file puts it in that Slurm, LSF or PBS job.
bool names_job(std::string_view variables, std::string_view cgroups, const std::string& job);
bool in_job(pid_t process, const std::string& job);

/// False in a container, where the driver reports process numbers that mean nothing.
bool has_host_numbering();

}  // namespace nodegauge::watch
