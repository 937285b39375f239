#include "report/summary.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <map>
#include <vector>

#include "base/case_id.hpp"
#include "base/text.hpp"
#include "base/units.hpp"
#include "report/node_text.hpp"
#include "results/figures.hpp"

namespace nodegauge::report {
namespace {

using results::Figure;

int number_in(const Figure& figure, std::string_view key) {
  return parse_number<int>(id_part(figure.id(), key).value_or("")).value_or(0);
}

/// The cases of one run that gave a figure.
class Figures {
 public:
  explicit Figures(const results::Result& result)
      : runs_(results::runs_from(result)), all_(runs_.runs.at(0).figures()) {
    std::erase_if(all_, [](const Figure& figure) { return !figure.ok(); });
  }

  const Figure* find(const std::string& id) const {
    const auto found = std::ranges::find(all_, id, &Figure::id);
    return found == all_.end() ? nullptr : &*found;
  }

  /// The cases that are `prefix` and a number, without variants, by that number.
  std::map<int, const Figure*> series(const std::string& prefix) const {
    std::map<int, const Figure*> found;
    for (const Figure& figure : all_) {
      if (!figure.id().starts_with(prefix)) continue;
      if (const auto n = parse_number<int>(figure.id().substr(prefix.size()))) found[*n] = &figure;
    }
    return found;
  }

  const std::vector<Figure>& all() const { return all_; }

 private:
  results::Runs runs_;
  std::vector<Figure> all_;
};

std::string rate(const Figure* figure, std::string_view unit = "B/s") {
  return figure != nullptr ? format_si(figure->value(), unit) : "";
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
std::string copy_cell(const Figure* copy, const Gpu& gpu) {
  if (copy == nullptr) return "";
  std::string cell = fmt::format("{:.3g}", copy->value() / 1e9);
  const auto ceiling = pcie_line_rate(static_cast<int>(copy->number("pcie_gen").value_or(0)),
                                      static_cast<int>(copy->number("pcie_width").value_or(0)));
  if (ceiling && gpu.host_link != "nvlink")
    cell += fmt::format(" {:.0f}%", 100 * copy->value() / *ceiling);
  return cell;
}

std::vector<std::string> gpu_row(const Figures& figures, const Gpu& gpu) {
  const int index = gpu.index.value;
  const auto copy = [&](const char* direction, const char* memory, const char* numa) {
    return figures.find(fmt::format("memcpy/{}/gpu:{}/memory:{}/numa:{}/bytes:{}", direction, index,
                                    memory, numa, 64 * mib));
  };
  const Figure* in = copy("h2d", "pinned", "local");
  std::string link;
  if (in != nullptr && in->number("pcie_gen")) {
    link = fmt::format("{} x{}", in->number("pcie_gen").value_or(0),
                       in->number("pcie_width").value_or(0));
  }
  const Figure* load = figures.find(fmt::format("compute/sustained/gpu:{}", index));
  const auto mhz = load != nullptr ? load->number("sm_mhz") : std::nullopt;
  const auto gaps = figures.series(fmt::format("wake/idle/gpu:{}/idle_ms:", index));
  return {fmt::format("gpu:{}", index),
          link,
          copy_cell(in, gpu),
          copy_cell(copy("d2h", "pinned", "local"), gpu),
          copy_cell(copy("h2d", "pageable", "local"), gpu),
          copy_cell(copy("h2d", "pinned", "remote"), gpu),
          load != nullptr ? fmt::format("{:.3g}", load->value() / 1e12) : "",
          mhz ? fmt::format("{:.0f}", *mhz) : "",
          gaps.empty() ? "" : format_seconds(gaps.rbegin()->second->value())};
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
  const auto efficiency = step->number("efficiency");
  if (count > 1 && efficiency) parts.push_back(fmt::format("{:.0f}% of ideal", 100 * *efficiency));

  // The stage whose curve is flattest is the bottleneck, if any is flat.
  std::pair<double, std::string> flattest{0.85, ""};
  for (const char* stage : {"host", "transfer", "compute"}) {
    const Figure* alone = figures.find(fmt::format("scaling/{}/gpus:{}", stage, count));
    const auto share = alone != nullptr ? alone->number("efficiency") : std::nullopt;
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
  for (const Figure& figure : figures.all()) {
    if (family_of(figure.id()) != "wake/idle" || id_part(figure.id(), "keep_warm")) continue;
    if (number_in(figure, "idle_ms") > longest) found.clear();
    longest = std::max(longest, number_in(figure, "idle_ms"));
    const auto down = figure.number("stepped_down");
    if (down && number_in(figure, "idle_ms") == longest) ++found[*down != 0];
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
        std::ranges::minmax_element(memory, {}, [](auto& e) { return e.second->value(); });
    parts.push_back(memory.size() == 1 ? "memory " + rate(low->second)
                                       : fmt::format("memory {} to {} a NUMA node",
                                                     rate(low->second), rate(high->second)));
  }
  const auto cores = figures.series("host/cores/workers:");
  if (cores.size() > 1 && cores.contains(1)) {
    const auto& [count, all] = *cores.rbegin();
    parts.push_back(fmt::format("{} workers do the work of {:.1f}", count,
                                all->value() / cores.at(1)->value()));
  }
  return line("Host", parts);
}

std::string storage_line(const Figures& figures, const Mount& mount) {
  std::vector<std::string> parts;
  for (const std::string workload : {"sequential", "random", "small_files"}) {
    const auto sweep =
        figures.series(fmt::format("storage/{}/path:{}/readers:", workload, mount.label));
    if (sweep.empty()) continue;
    const Figure* best =
        std::ranges::max_element(sweep, {}, [](auto& e) { return e.second->value(); })->second;
    std::string part =
        workload == "small_files" ? rate(best, " files/s") : rate(best) + " " + workload;
    const std::string_view cache = best->text("cache");
    if (cache != "cold") part += cache == "warm" ? " (cached)" : " (not proven cold)";
    if (parts.empty() && !best->text("link").empty())
      part.append(" over ").append(best->text("link"));
    parts.push_back(part);
  }
  if (!parts.empty())
    parts[0] = fmt::format("{}{}: {}", mount.label,
                           mount.type.empty() ? "" : " (" + mount.type + ")", parts[0]);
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
