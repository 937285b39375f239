#include "node/foreign_cpu.hpp"

#include <algorithm>
#include <cmath>

#include "node/system_files.hpp"

namespace nodegauge::node {
namespace {

/// The user-mode ticks of a process and of its children, running or reaped.
double own_ticks(const std::filesystem::path& process) {
  const std::string stat = read_system(process / "stat").value_or("");
  // Counted from the field after the name, which may hold spaces: utime and cutime.
  const auto fields = words(std::string_view(stat).substr(stat.rfind(')') + 1));
  if (fields.size() < 14) return 0;
  double ticks = parse_count(fields[11]).value_or(0) + parse_count(fields[13]).value_or(0);
  for (const std::string& thread : list_system(process / "task")) {
    const std::string children = read_system(process / "task" / thread / "children").value_or("");
    for (const std::string_view child : words(children)) {
      ticks += own_ticks(process.parent_path() / child);
    }
  }
  return ticks;
}

}  // namespace

ForeignCpu::ForeignCpu() : start_(read()) {}

std::optional<ForeignCpu::Ticks> ForeignCpu::read() {
  const std::string stat = read_system("/proc/stat").value_or("");
  const auto lines = split(stat, '\n');
  const auto fields = words(lines.front());  // cpu user nice system idle iowait irq softirq steal
  if (fields.size() < 9) return std::nullopt;
  Ticks ticks{.foreign = -own_ticks("/proc/self")};
  for (std::size_t i = 1; i < 9; ++i) {
    const double count = parse_count(fields[i]).value_or(0);
    ticks.all += count;
    if (i <= 2) ticks.foreign += count;
  }
  ticks.cpus = static_cast<double>(
      std::ranges::count_if(lines, [](auto line) { return line.starts_with("cpu"); }) - 1);
  return ticks;
}

std::optional<double> ForeignCpu::share() const {
  constexpr double fewest_ticks = 20;  // In all, and a quarter of that on each CPU.
  const auto now = read();
  if (!start_ || !now) return std::nullopt;
  const double elapsed = now->all - start_->all;
  if (elapsed < std::max(fewest_ticks, now->cpus * fewest_ticks / 4)) return std::nullopt;
  return std::round(100 * std::clamp((now->foreign - start_->foreign) / elapsed, 0.0, 1.0)) / 100;
}

}  // namespace nodegauge::node
