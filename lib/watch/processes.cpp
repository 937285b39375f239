#include "watch/processes.hpp"

#include <dirent.h>
#include <fmt/format.h>
#include <sched.h>
#include <sys/stat.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <climits>
#include <csignal>

#include "base/files.hpp"
#include "base/text.hpp"
#include "node/system_files.hpp"

namespace nodegauge::watch {
namespace {

/// Several times cheaper than std::filesystem, which counts with thousands of entries a second.
std::vector<pid_t> numbers_in(const std::string& folder) {
  std::vector<pid_t> numbers;
  DIR* const entries = opendir(folder.c_str());
  if (entries == nullptr) return numbers;
  while (const dirent* entry = readdir(entries)) {
    if (const auto number = parse_number<pid_t>(entry->d_name)) numbers.push_back(*number);
  }
  closedir(entries);
  return numbers;
}

}  // namespace

std::string proc_file(pid_t process, std::string_view name) {
  return read_file(fmt::format("/proc/{}/{}", process, name)).value_or("");
}

std::string_view variable_in(std::string_view variables, std::string_view name) {
  for (auto at = variables.find(name); at != std::string_view::npos;
       at = variables.find(name, at + 1)) {
    const std::string_view rest = variables.substr(at + name.size());
    if ((at == 0 || variables[at - 1] == '\0') && rest.starts_with('='))
      return rest.substr(1, rest.find('\0') - 1);
  }
  return {};
}

std::optional<ProcessStat> parse_stat(std::string_view text) {
  // The name may hold spaces and brackets of its own.
  const auto open = text.find('(');
  const auto close = text.rfind(") ");
  if (close == std::string_view::npos || open > close) return std::nullopt;
  const auto fields = split(text.substr(close + 2), ' ');
  constexpr std::size_t first = 3;  // Fields are numbered as in proc(5).
  if (fields.size() <= 33 - first || fields[0].empty()) return std::nullopt;
  const auto field = [&](std::size_t number) {
    return parse_number<std::uint64_t>(fields[number - first]).value_or(0);
  };
  static const auto ticks = static_cast<double>(sysconf(_SC_CLK_TCK));
  return ProcessStat{.name = std::string(text.substr(open + 1, close - open - 1)),
                     .state = fields[0][0],
                     .parent = static_cast<pid_t>(field(4)),
                     .threads = static_cast<int>(field(20)),
                     .started = field(22),
                     .own_seconds = static_cast<double>(field(14) + field(15)) / ticks,
                     .children_seconds = static_cast<double>(field(16) + field(17)) / ticks,
                     .ignores_children = (field(33) >> (SIGCHLD - 1) & 1) != 0};
}

std::optional<ProcessStat> read_stat(pid_t process) {
  return parse_stat(proc_file(process, "stat"));
}

std::optional<ProcessStat> read_stat(pid_t process, pid_t thread) {
  return parse_stat(proc_file(process, fmt::format("task/{}/stat", thread)));
}

bool read_bytes(pid_t process, Counters& counters) {
  const std::string text = proc_file(process, "io");
  const auto read = node::keyed_number(text, "rchar:");
  if (!read) return false;
  counters.read_bytes = *read;
  counters.storage_bytes = node::keyed_number(text, "read_bytes:").value_or(0);
  counters.written_bytes = node::keyed_number(text, "write_bytes:").value_or(0);
  counters.read_calls = node::keyed_number(text, "syscr:").value_or(0);
  return true;
}

CpuTimes main_thread_times(pid_t process) {
  const std::string text = proc_file(process, "schedstat");
  const auto nanoseconds = words(text);
  if (nanoseconds.size() < 2) return {};
  return {node::parse_count(nanoseconds[0]).value_or(0) * 1e-9,
          node::parse_count(nanoseconds[1]).value_or(0) * 1e-9};
}

std::vector<int> descriptors_of(pid_t process) {
  return numbers_in(fmt::format("/proc/{}/fd", process));
}

std::optional<std::string> open_file_of(pid_t process, int descriptor) {
  std::array<char, PATH_MAX> room;
  const std::string link = fmt::format("/proc/{}/fd/{}", process, descriptor);
  const std::string_view path(
      room.data(), std::max<ssize_t>(0, readlink(link.c_str(), room.data(), room.size())));
  const auto is_under = [&](std::string_view folder) { return path.starts_with(folder); };
  if (!path.starts_with('/') || path.ends_with(" (deleted)") ||
      std::ranges::any_of(std::array{"/dev/", "/proc/", "/sys/"}, is_under))
    return std::nullopt;
  return std::string(path);
}

std::vector<pid_t> all_processes() { return numbers_in("/proc"); }

std::vector<pid_t> threads_of(pid_t process) {
  return numbers_in(fmt::format("/proc/{}/task", process));
}

CpuSet affinity_of(pid_t thread) {
  std::array<cpu_set_t, 8> mask{};  // The kernel's limit is 8192 CPUs.
  CpuSet cpus;
  if (sched_getaffinity(thread, sizeof mask, mask.data()) != 0) return cpus;
  const int count = CPU_COUNT_S(sizeof mask, mask.data());
  for (int cpu = 0; std::ssize(cpus) < count; ++cpu) {
    if (CPU_ISSET_S(cpu, sizeof mask, mask.data())) cpus.insert(cpus.end(), cpu);
  }
  return cpus;
}

bool names_job(std::string_view variables, std::string_view cgroups, const std::string& job) {
  for (const std::string_view line : split(cgroups, '\n')) {
    const auto folders = split(line, '/');
    if (std::ranges::find(folders, "job_" + job) != folders.end()) return true;
  }
  const auto value = [&](const char* name) { return std::string(variable_in(variables, name)); };
  return value("SLURM_JOB_ID") == job ||
         value("SLURM_ARRAY_JOB_ID") + "_" + value("SLURM_ARRAY_TASK_ID") == job ||
         value("LSB_JOBID") == job ||
         value("LSB_JOBID") + "[" + value("LSB_JOBINDEX") + "]" == job ||
         (value("PBS_JOBID") + ".").starts_with(job + ".");
}

bool in_job(pid_t process, const std::string& job) {
  return names_job(proc_file(process, "environ"), proc_file(process, "cgroup"), job);
}

bool has_host_numbering() {
  constexpr ino_t initial_namespace = 0xEFFFFFFC;  // The kernel's PROC_PID_INIT_INO.
  struct stat status{};
  return stat("/proc/self/ns/pid", &status) != 0 || status.st_ino == initial_namespace;
}

}  // namespace nodegauge::watch
