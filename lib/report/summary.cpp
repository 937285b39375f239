#include "report/summary.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <map>
#include <vector>

#include "base/case_id.hpp"
#include "base/errors.hpp"
#include "base/statistics.hpp"
#include "base/text.hpp"
#include "base/units.hpp"
#include "report/node_text.hpp"

namespace nodegauge::report {
namespace {

/// A case that gave a figure.
struct Shown {
  std::string id;
  double value = 0;  ///< A rate, or else seconds.
  Facts evidence;

  int number(std::string_view key) const {
    return parse_number<int>(id_part(id, key).value_or("")).value_or(0);
  }
};

class Figures {
 public:
  explicit Figures(const results::Result& result) {
    std::map<std::string, std::vector<double>> values;
    for (const Facts& row : result.rows) {
      if (row["run_type"].text() != "iteration") continue;
      // The suites' programs give their times in microseconds.
      const double seconds = row["real_time"].number().value_or(0) * 1e-6;
      values[case_id_of(row["run_name"].text().value_or(""))].push_back(
          row["bytes_per_second"].number().value_or(
              row["items_per_second"].number().value_or(seconds)));
    }
    for (const results::CaseRecord& entry : result.cases) {
      const auto found = values.find(entry.id);
      if (found != values.end()) all_.push_back({entry.id, median(found->second), entry.evidence});
    }
  }

  const Shown* find(const std::string& id) const {
    const auto found = std::ranges::find(all_, id, &Shown::id);
    return found == all_.end() ? nullptr : &*found;
  }

  /// The cases that are `prefix` and a number, without variants, by that number.
  std::map<int, const Shown*> series(const std::string& prefix) const {
    std::map<int, const Shown*> found;
    for (const Shown& shown : all_) {
      if (!shown.id.starts_with(prefix)) continue;
      if (const auto n = parse_number<int>(shown.id.substr(prefix.size()))) found[*n] = &shown;
    }
    return found;
  }

  const std::vector<Shown>& all() const { return all_; }

 private:
  std::vector<Shown> all_;
};

std::string rate(const Shown* shown, std::string_view unit = "B/s") {
  return shown != nullptr ? format_si(shown->value, unit) : "";
}

/// Columns in which every cell is empty are left out.
std::string table(const std::vector<std::vector<std::string>>& rows) {
  std::vector<std::string> lines(rows.size());
  for (std::size_t column = 0; column < rows.front().size(); ++column) {
    std::size_t width = 0;
    for (std::size_t i = 1; i < rows.size(); ++i) width = std::max(width, rows[i][column].size());
    if (width == 0) continue;
    width = std::max(width, rows[0][column].size());
    for (std::size_t i = 0; i < rows.size(); ++i) {
      lines[i] +=
          fmt::format("{:<{}}  ", rows[i][column].empty() && i > 0 ? "-" : rows[i][column], width);
    }
  }
  std::string text;
  for (const std::string& line : lines)
    text += line.substr(0, line.find_last_not_of(' ') + 1) + "\n";
  return text;
}

/// A rate in GB/s, with its share of the line rate of the link as it was under load.
std::string copy_cell(const Shown* copy, const Gpu& gpu) {
  if (copy == nullptr) return "";
  std::string cell = fmt::format("{:.3g}", copy->value / 1e9);
  const auto ceiling =
      pcie_line_rate(static_cast<int>(copy->evidence["pcie_gen"].integer().value_or(0)),
                     static_cast<int>(copy->evidence["pcie_width"].integer().value_or(0)));
  if (ceiling && gpu.host_link != "nvlink")
    cell += fmt::format(" {:.0f}%", 100 * copy->value / *ceiling);
  return cell;
}

std::vector<std::string> gpu_row(const Figures& figures, const Gpu& gpu) {
  const int index = gpu.index.value;
  const auto copy = [&](const char* direction, const char* memory, const char* numa) {
    return figures.find(fmt::format("memcpy/{}/gpu:{}/memory:{}/numa:{}/bytes:{}", direction, index,
                                    memory, numa, 64 * mib));
  };
  const Shown* in = copy("h2d", "pinned", "local");
  std::string link;
  if (in != nullptr && in->evidence["pcie_gen"].known()) {
    link = fmt::format("{} x{}", in->evidence["pcie_gen"].integer().value_or(0),
                       in->evidence["pcie_width"].integer().value_or(0));
  }
  const Shown* load = figures.find(fmt::format("compute/sustained/gpu:{}", index));
  const auto mhz = load != nullptr ? load->evidence["sm_mhz"].number() : std::nullopt;
  const auto gaps = figures.series(fmt::format("wake/idle/gpu:{}/idle_ms:", index));
  return {fmt::format("gpu:{}", index),
          link,
          copy_cell(in, gpu),
          copy_cell(copy("d2h", "pinned", "local"), gpu),
          copy_cell(copy("h2d", "pageable", "local"), gpu),
          copy_cell(copy("h2d", "pinned", "remote"), gpu),
          load != nullptr ? fmt::format("{:.3g}", load->value / 1e12) : "",
          mhz ? fmt::format("{:.0f}", *mhz) : "",
          gaps.empty() ? "" : format_seconds(gaps.rbegin()->second->value)};
}

std::string gpu_table(const Figures& figures, const Node& node) {
  std::vector<std::vector<std::string>> rows{
      {"", "PCIe", "To GPU", "From GPU", "Pageable", "Remote", "TFLOP/s", "MHz", "Wake"}};
  bool copies = false;
  for (const Gpu& gpu : node.gpus) {
    auto row = gpu_row(figures, gpu);
    copies = copies || !row[2].empty();
    if (std::ranges::count(row, "") + 1 < std::ssize(row)) rows.push_back(std::move(row));
  }
  if (rows.size() == 1) return "";
  return table(rows) +
         (copies ? "       Copies in GB/s, and as a share of the link's line rate.\n" : "");
}

std::string line(const std::string& heading, const std::vector<std::string>& parts) {
  return parts.empty() ? "" : printable(fmt::format("{:<8} {}", heading, join(parts, ", "))) + "\n";
}

std::string scaling_line(const Figures& figures) {
  const auto steps = figures.series("scaling/step/gpus:");
  if (steps.empty()) return "";
  const auto& [count, step] = *steps.rbegin();
  std::vector<std::string> parts{
      fmt::format("{} on {} GPU{}", rate(step, " steps/s"), count, count == 1 ? "" : "s")};
  const auto efficiency = step->evidence["efficiency"].number();
  if (count > 1 && efficiency) parts.push_back(fmt::format("{:.0f}% of ideal", 100 * *efficiency));

  // The stage whose curve is flattest is the bottleneck, if any is flat.
  std::pair<double, std::string> flattest{0.85, ""};
  for (const char* stage : {"host", "transfer", "compute"}) {
    const Shown* alone = figures.find(fmt::format("scaling/{}/gpus:{}", stage, count));
    const auto share = alone != nullptr ? alone->evidence["efficiency"].number() : std::nullopt;
    if (share && *share < flattest.first) flattest = {*share, stage};
  }
  if (!flattest.second.empty()) {
    parts.push_back(
        fmt::format("flattest stage: {} ({:.0f}%)", flattest.second, 100 * flattest.first));
  }
  return line("Scaling", parts);
}

std::string wake_line(const Figures& figures) {
  int longest = 0;
  std::map<bool, int> found;
  for (const Shown& shown : figures.all()) {
    if (family_of(shown.id) != "wake/idle" || id_part(shown.id, "keep_warm")) continue;
    if (shown.number("idle_ms") > longest) found.clear();
    longest = std::max(longest, shown.number("idle_ms"));
    const auto down = shown.evidence["stepped_down"].flag();
    if (down && shown.number("idle_ms") == longest) ++found[*down];
  }
  if (longest == 0 || found.empty()) return "";
  return line("Idle", {found[true] == 0
                           ? fmt::format("no step-down within {:g} s", longest / 1e3)
                           : fmt::format("{} of {} GPUs stepped down within {:g} s", found[true],
                                         found[true] + found[false], longest / 1e3)});
}

std::string host_line(const Figures& figures) {
  std::vector<std::string> parts;
  const auto memory = figures.series("host/memory/numa:");
  if (!memory.empty()) {
    const auto [low, high] =
        std::ranges::minmax_element(memory, {}, [](auto& e) { return e.second->value; });
    parts.push_back(memory.size() == 1 ? "memory " + rate(low->second)
                                       : fmt::format("memory {} to {} a NUMA node",
                                                     rate(low->second), rate(high->second)));
  }
  const auto cores = figures.series("host/cores/workers:");
  if (cores.size() > 1 && cores.contains(1)) {
    const auto& [count, all] = *cores.rbegin();
    parts.push_back(
        fmt::format("{} workers do the work of {:.1f}", count, all->value / cores.at(1)->value));
  }
  return line("Host", parts);
}

std::string storage_line(const Figures& figures, const Mount& mount) {
  std::vector<std::string> parts;
  for (const std::string workload : {"sequential", "random", "small_files"}) {
    const auto sweep =
        figures.series(fmt::format("storage/{}/path:{}/readers:", workload, mount.label));
    if (sweep.empty()) continue;
    const Shown* best =
        std::ranges::max_element(sweep, {}, [](auto& e) { return e.second->value; })->second;
    std::string part =
        workload == "small_files" ? rate(best, " files/s") : rate(best) + " " + workload;
    const std::string cache = best->evidence["cache"].text().value_or("unknown");
    if (cache != "cold") part += cache == "warm" ? " (cached)" : " (not proven cold)";
    if (const auto link = best->evidence["link"].text(); link && parts.empty())
      part += " over " + *link;
    parts.push_back(part);
  }
  if (!parts.empty()) parts[0] = fmt::format("{} ({}): {}", mount.label, mount.type, parts[0]);
  return line("Storage", parts);
}

}  // namespace

std::string omissions_text(const results::Result& result) {
  constexpr std::size_t most_lines = 5;
  std::map<std::pair<int, std::string>, std::vector<const results::CaseRecord*>> by_cause;
  for (const results::CaseRecord& entry : result.cases) {
    if (entry.status == Status::ok) continue;
    by_cause[{-static_cast<int>(entry.status), entry.error}].push_back(&entry);  // Worst first.
  }
  std::string text;
  std::size_t lines = 0;
  for (const auto& [cause, entries] : by_cause) {
    if (++lines > most_lines) return text + "The result file lists more cases without a figure.\n";
    std::vector<std::string> names;
    for (const results::CaseRecord* entry : entries) {
      const std::string name(entries.size() == 1 ? entry->id : family_of(entry->id));
      if (std::ranges::find(names, name) == names.end()) names.push_back(name);
    }
    const results::CaseRecord& first = *entries.back();
    const std::string count =
        entries.size() > names.size() ? fmt::format("{} cases of ", entries.size()) : "";
    const char* heading = first.status == Status::skipped  ? "Skipped"
                          : first.status == Status::failed ? "Failed"
                                                           : "Hung";
    text += line(heading, {fmt::format("{}{}: {}", count, join(names, ", "), first.reason)});
  }
  return text;
}

std::string summary_text(const results::Result& result) {
  const Figures figures(result);
  std::string text =
      fmt::format("{}: {}\n", printable(result.node.name), hardware_text(result.node));
  text += gpu_table(figures, result.node) + scaling_line(figures) + wake_line(figures) +
          host_line(figures);
  for (const Mount& mount : result.node.mounts) text += storage_line(figures, mount);
  return text + omissions_text(result);
}

}  // namespace nodegauge::report
