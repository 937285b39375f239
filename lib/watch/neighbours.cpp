#include "watch/neighbours.hpp"

#include <fmt/format.h>
#include <unistd.h>

#include <algorithm>

#include "base/files.hpp"
#include "node/system_files.hpp"

namespace nodegauge::watch {
namespace {

/// Only time in user mode counts, because the kernel's threads also work for the job.
std::map<int, double> user_seconds_by_cpu() {
  static const auto ticks = static_cast<double>(sysconf(_SC_CLK_TCK));
  std::map<int, double> seconds;
  const std::string stat = read_file("/proc/stat").value_or("");
  for (const std::string_view line : split(stat, '\n')) {
    if (!line.starts_with("cpu")) break;
    const auto fields = words(line);  // cpuN user nice
    const auto cpu = parse_number<int>(fields[0].substr(3));
    if (!cpu || fields.size() < 3) continue;
    seconds[*cpu] =
        (node::parse_count(fields[1]).value_or(0) + node::parse_count(fields[2]).value_or(0)) /
        ticks;
  }
  return seconds;
}

}  // namespace

/// Reading every process is dear on a crowded node, so it is done twice in a row and then rests.
void Neighbours::look_at_processes(const CpuSet& cpus, const ProcessTree& tree, const Kin& kin) {
  constexpr Seconds rest{30};
  if (first_look_.empty() && looked_ && since(*looked_) < rest) return;
  const std::map<pid_t, double> before = std::exchange(first_look_, {});
  const double seconds = since(std::exchange(looked_, Clock::now()).value_or(Instant())).count();
  double of_kin = 0;
  double most = 0;
  for (const pid_t process : all_processes()) {
    const auto stat = tree.contains(process) ? std::nullopt : read_stat(process);
    if (!stat) continue;
    if (before.empty()) first_look_[process] = stat->own_seconds;
    const auto earlier = before.find(process);
    const double used = earlier == before.end() ? 0 : stat->own_seconds - earlier->second;
    if (used <= 0 ||
        std::ranges::none_of(affinity_of(process), [&](int cpu) { return cpus.contains(cpu); }))
      continue;
    if (kin.includes(process)) {
      of_kin += used / seconds;
    } else if (used > most) {
      most = used;
      busiest_ = fmt::format("{} (process {})", stat->name, process);
    }
  }
  if (!before.empty()) kin_cpus_ = of_kin;
}

std::optional<double> Neighbours::measure(const Sample& sample, const ProcessTree& tree,
                                          const Kin& kin) {
  constexpr double notable_cpus = 0.2;
  constexpr double notable_queue = 0.1;  // Of the time on a CPU.
  const HostSample& host = sample.host;
  const std::map<int, double> before = std::exchange(user_seconds_, user_seconds_by_cpu());
  if (before.empty() || host.cpus.empty()) return std::nullopt;
  double seconds = -host.used.cpu_seconds;
  for (const int cpu : host.cpus) {
    if (before.contains(cpu) && user_seconds_.contains(cpu))
      seconds += user_seconds_[cpu] - before.at(cpu);
  }
  const double outside = std::max(0.0, seconds / sample.seconds);
  if (outside >= notable_cpus && host.main_threads.queued > notable_queue * host.main_threads.ran)
    look_at_processes(host.cpus, tree, kin);
  if (!kin.may_exist()) return outside;
  return kin_cpus_ ? std::optional(std::max(0.0, outside - *kin_cpus_)) : std::nullopt;
}

}  // namespace nodegauge::watch
