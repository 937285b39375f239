#include "watch/live.hpp"

#include <fmt/format.h>
#include <sys/ioctl.h>
#include <unistd.h>

#include "base/files.hpp"
#include "base/text.hpp"
#include "base/units.hpp"
#include "watch/wrapper.hpp"

namespace nodegauge::watch {
namespace {

constexpr std::string_view save_cursor = "\0337";
constexpr std::string_view restore_cursor = "\0338";

std::string whole(std::optional<double> value, double scale = 1) {
  return value ? fmt::format("{:.0f}", *value * scale) : "?";
}

std::string_view held_by(const std::optional<gpu::Throttling>& held) {
  if (!held) return "";
  if (held->thermal) return "  too hot";
  if (held->power_brake) return "  power brake";
  if (held->hardware) return "  slowed down";
  return held->power_cap ? "  power cap" : "";
}

}  // namespace

std::vector<std::string> live_lines(const Sample& sample, const std::vector<WatchedGpu>& gpus) {
  std::vector<std::string> lines;
  for (std::size_t i = 0; i < gpus.size(); ++i) {
    const std::string name = fmt::format("gpu:{:<2}", gpus[i].facts.index.value);
    if (sample.gpus.empty()) {
      lines.push_back(name + " no answer from the driver");
      continue;
    }
    const GpuSample& gpu = sample.gpus[i];
    lines.push_back(fmt::format(
        "{} {:>3}% busy {:>9} {:>5} MHz  P{:<2} {:>4} W {:>3} C  PCIe {} x{}{}{}", name,
        whole(gpu.busy, 100),
        gpu.memory_bytes ? format_bytes(static_cast<std::uint64_t>(*gpu.memory_bytes)) : "?",
        whole(gpu.sm_mhz), whole(gpu.pstate), whole(gpu.watts), whole(gpu.celsius),
        whole(gpu.pcie_gen), whole(gpu.pcie_width), held_by(gpu.throttling),
        gpu.others ? "  other job" : ""));
  }
  const HostSample& host = sample.host;
  const auto rate = [&](double bytes) {
    return host.reads_known ? format_si(bytes / sample.seconds, "B/s") : "?";
  };
  lines.push_back(
      fmt::format("job    {:.1f} of {:.3g} CPUs  {:.0f} blocked  read {}  from storage {}",
                  host.used.cpu_seconds / sample.seconds, host.capacity(), host.blocked,
                  rate(host.used.read_bytes), rate(host.used.storage_bytes)));
  return lines;
}

void LiveView::release() {
  if (kept_rows_ == 0) return;
  write_all(STDERR_FILENO, fmt::format("{}\033[r\033[{};1H\033[J{}", save_cursor,
                                       screen_rows_ - kept_rows_ + 1, restore_cursor));
  kept_rows_ = 0;
}

void LiveView::show(const std::vector<std::string>& lines) {
  winsize screen{};
  if (ioctl(STDERR_FILENO, TIOCGWINSZ, &screen) != 0 || screen.ws_row < lines.size() + 2 ||
      environment("TERM") == "dumb") {
    release();
    say(lines);
    return;
  }
  const pid_t foreground = tcgetpgrp(STDERR_FILENO);
  const bool background = foreground > 0 && foreground != group_;
  if (background || kept_rows_ != lines.size() || screen_rows_ != screen.ws_row) release();
  if (background) return;

  std::string text;
  const std::size_t free_rows = screen.ws_row - lines.size();
  if (kept_rows_ == 0) {
    // Scroll if there is no room below the cursor, then confine scrolling to the rows above ours.
    for (std::size_t i = 0; i < lines.size(); ++i) text += "\033D";
    text +=
        fmt::format("\033[{}A{}\033[1;{}r{}", lines.size(), save_cursor, free_rows, restore_cursor);
    kept_rows_ = lines.size();
    screen_rows_ = screen.ws_row;
  }
  text += save_cursor;
  for (std::size_t i = 0; i < lines.size(); ++i) {
    text +=
        fmt::format("\033[{};1H\033[2K{}", free_rows + 1 + i, lines[i].substr(0, screen.ws_col));
  }
  write_all(STDERR_FILENO, text.append(restore_cursor));
}

}  // namespace nodegauge::watch
