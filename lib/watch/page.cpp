#include "watch/page.hpp"

#include <fmt/format.h>

#include "base/text.hpp"
#include "base/units.hpp"
#include "report/chart.hpp"
#include "report/page.hpp"
#include "watch/verdict.hpp"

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
    {"CPUs", "job", plain, {{"cpus_used", "used"}, {"cpus_allowed", "allowed"}}, true},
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
  report::Chart chart{.title = panel.title, .x = {time_label}, .y = {panel.label}};
  for (const auto& [part, columns] : timeline.entries()) {
    if (!part.starts_with(panel.parts)) continue;
    for (const auto& [name, legend] : panel.series) {
      report::Line line{.name = std::string(trim((part == "job" ? "" : part) + " " + legend)),
                        .dashed = std::string_view(name) == "cpus_allowed"};
      bool shown = panel.even_if_zero;
      const Value::List& values = columns[name].list();
      for (std::size_t i = 0; i < values.size(); ++i) {
        if (!values[i].known()) continue;
        line.points.emplace_back(*times[i].number(), *values[i].number());
        shown |= values[i].number() > 0;
      }
      if (shown) chart.lines.push_back(std::move(line));
    }
  }
  return report::line_chart(chart);
}

}  // namespace

std::string page_of(const Facts& document) {
  const auto text = [](const Value& value) { return report::html_text(value.text().value_or("")); };
  const std::string title = "A job on " + document["node"].text().value_or("");
  std::string body = fmt::format("<h1>{}</h1>\n<p class=\"muted\">{}{} <code>",
                                 report::html_text(title), text(document["started"]),
                                 document["complete"].flag() == true ? "" : ", still running");
  for (const Value& argument : document["command"].list()) body += text(argument) + " ";
  body += "</code></p>\n<div class=\"card\">";
  for (const Value& line : document["summary"].list()) body += "<p>" + text(line) + "</p>";
  body += "</div>\n<div class=\"grid\">";
  for (const Panel& panel : panels) body += chart_of(panel, document["timeline"].facts());
  return report::html_page(title, body + "</div>\n");
}

}  // namespace nodegauge::watch
