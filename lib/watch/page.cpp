#include "watch/page.hpp"

#include <fmt/format.h>

#include <algorithm>

#include "base/text.hpp"
#include "base/units.hpp"
#include "report/chart.hpp"
#include "report/page.hpp"
#include "watch/summary.hpp"

namespace nodegauge::watch {
namespace {

using Label = std::string (*)(double);

struct Panel {
  const char* title;
  const char* parts;  ///< How the names of the timeline's parts that it shows begin.
  Label label;
  /// Each series' name in the timeline, and what the legend adds to the part's name.
  std::vector<std::pair<const char*, const char*>> series;
  bool even_if_zero = false;
};

std::string plain(double value) { return fmt::format("{:g}", value); }
std::string share(double value) { return fmt::format("{:.0f}%", 100 * value); }
std::string rate(double value) { return format_si(value, "B/s"); }
std::string size(double value) { return format_si(value, "B"); }

const std::vector<Panel> panels{
    {"GPU busy", "gpu:", share, {{"busy", ""}}, true},
    {"GPU multiprocessors active", "gpu:", share, {{"sm_active", ""}}, true},
    {"GPU tensor cores active", "gpu:", share, {{"tensor_active", ""}}},
    {"Loaders occupied", "rank:", plain, {{"loaders_occupied", ""}}},
    {"CPUs",
     "job",
     plain,
     {{"cpus_used", "used"},
      {"cpus_used_by_others", "used by others"},
      {"cpus_allowed", "allowed"}},
     true},
    {"Reads and writes",
     "job",
     rate,
     {{"read_bytes_per_second", "read"},
      {"storage_bytes_per_second", "from storage"},
      {"written_bytes_per_second", "written"}}},
    {"Threads",
     "job",
     plain,
     {{"threads_runnable", "ready to run"}, {"threads_blocked", "blocked on I/O"}}},
    {"CPU quota used up", "job", share, {{"quota_throttled", "share of periods"}}},
    {"GPU memory", "gpu:", size, {{"memory_bytes", ""}}},
    {"GPU clock, MHz", "gpu:", plain, {{"sm_mhz", ""}}},
    {"GPU P-state", "gpu:", plain, {{"pstate", ""}}},
    {"GPU power, W", "gpu:", plain, {{"watts", ""}}},
    {"GPU temperature, C", "gpu:", plain, {{"celsius", ""}}},
    {"GPU throttling",
     "gpu:",
     share,
     {{"power_cap", "power cap"},
      {"thermal", "heat"},
      {"power_brake", "power brake"},
      {"hardware_slowdown", "hardware"}}},
    {"PCIe generation", "gpu:", plain, {{"pcie_gen", ""}}},
    {"PCIe lanes", "gpu:", plain, {{"pcie_width", ""}}},
    {"Network, whole node",
     "link:",
     rate,
     {{"received_bytes_per_second", "in"}, {"sent_bytes_per_second", "out"}}},
};

std::string chart_of(const Panel& panel, const Facts& timeline) {
  const Value::List& times = timeline["seconds"].list();
  const auto time_label = [](double seconds) { return seconds == 0 ? "0" : format_span(seconds); };
  report::Chart chart{.title = panel.title,
                      .x = {time_label},
                      .y = {.label = panel.label, .least_top = panel.label == share ? 1.0 : 0.0}};
  for (const auto& [part, columns] : timeline.entries()) {
    if (!part.starts_with(panel.parts)) continue;
    for (const auto& [name, legend] : panel.series) {
      report::Line line{.name = std::string(trim((part == "job" ? "" : part) + " " + legend)),
                        .dashed = std::string_view(name) == "cpus_allowed"};
      bool shown = panel.even_if_zero;
      const Value::List& values = columns[name].list();
      for (std::size_t i = 0; i < std::min(values.size(), times.size()); ++i) {
        if (!(values[i].number() >= 0 && values[i].number() < 1e30 && times[i].number() >= 0 &&
              times[i].number() < 1e30))
          continue;
        line.points.emplace_back(*times[i].number(), *values[i].number());
        shown |= values[i].number() > 0;
      }
      if (shown) chart.lines.push_back(std::move(line));
    }
  }
  return report::line_chart(chart);
}

std::string list_of(const std::vector<std::string>& lines) {
  std::string items;
  for (const std::string& line : lines) items += "<li>" + report::html_with_code(line) + "</li>";
  return "<ul>" + items + "</ul>";
}

std::string answer_card(const Answer& answer) {
  static constexpr std::array tones{"fail", "info", "warn", "plain"};
  std::string html = fmt::format(
      "<div class=\"card {}\"><h3>{}</h3>{}<p><b>Next:</b> {}</p></div>\n",
      tones.at(static_cast<int>(answer.culprit)), report::html_with_code(headline_of(answer)),
      list_of(answer.evidence), report::html_with_code(answer.next_step));
  if (!answer.also.empty()) html += "<h2>Also found</h2>" + list_of(answer.also);
  if (!answer.unchecked.empty()) html += "<h2>Not checked</h2>" + list_of(answer.unchecked);
  return html;
}

std::string ranks_section(const RankTable& table) {
  if (table.rows.empty()) return "";
  std::string html = "<h2>Ranks</h2><div class=\"scroll\"><table><thead><tr>";
  for (const std::string& head : table.heads) html += "<th>" + head + "</th>";
  html += "</tr></thead><tbody>";
  for (const auto& row : table.rows) {
    html += row.back() == "lags" || row.back() == "throttled" ? "<tr class=\"h2\">" : "<tr>";
    for (const std::string& cell : row) html += "<td>" + report::html_text(cell) + "</td>";
    html += "</tr>\n";
  }
  return html +
         "</tbody></table></div><p class=\"muted\">Occupied: how much of the time a "
         "rank's loaders computed, read or slept. For the rest they were ahead of it.</p>\n";
}

std::string task_section(const Explanation& explained, const JudgedTask& judged) {
  const Task& task = *judged.task;
  std::vector<const Worker*> own;
  for (const Worker& worker : explained.workers) {
    if (worker.task == &task && worker.number()) own.push_back(&worker);
  }
  std::string html = fmt::format(
      "<h2>{}</h2>\n<p class=\"muted\"><code>{}</code></p>{}<div class=\"grid\">",
      report::html_text(task.node + (own.empty() ? "" : ", " + names_of(own))),
      report::html_text(join(task.command, " ")), list_of(remark_lines(judged.remarks)));
  // Beside the task's own GPUs, those of others would only crowd the charts.
  Facts timeline = task.timeline;
  for (std::size_t i = 0; i < task.gpus.size() && task.tally.any_gpu_worked(); ++i) {
    if (!task.tally.gpus[i].held)
      timeline.set(fmt::format("gpu:{}", task.gpus[i].facts.index.value), {});
  }
  for (const Panel& panel : panels) html += chart_of(panel, timeline);
  return html + "</div>\n";
}

}  // namespace

std::string page_of(const Explanation& explained) {
  constexpr std::size_t most_charted = 4;
  const std::string title = "Is it the node or the job?";
  std::string body =
      fmt::format("<h1>{}</h1>\n<p class=\"muted\">{}.</p>\n{}{}", title,
                  report::html_text(scope_of(explained)), answer_card(explained.answer),
                  ranks_section(rank_table(explained)));
  std::vector<JudgedTask> tasks = explained.tasks;
  std::ranges::stable_sort(tasks, {}, [&](const JudgedTask& each) {
    const bool lags = explained.lag && explained.lag->slow.front()->task == each.task;
    return std::pair(each.task->node != explained.answer.node, !lags);
  });
  for (std::size_t i = 0; i < std::min(tasks.size(), most_charted); ++i)
    body += task_section(explained, tasks[i]);
  if (tasks.size() > most_charted) {
    body += fmt::format(
        "<p class=\"muted\">For the charts of the other {} tasks, give <code>explain</code> their "
        "files alone.</p>",
        tasks.size() - most_charted);
  }
  // The page of `watch` is the only record of its job, and its title keeps others from replacing
  // it.
  const Task& first = *explained.tasks.at(0).task;
  return report::html_page(first.file.empty() ? "A job on " + first.node : title, body);
}

}  // namespace nodegauge::watch
