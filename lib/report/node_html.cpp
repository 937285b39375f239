#include <fmt/format.h>

#include <nodegauge/version.hpp>

#include "analysis/rule_context.hpp"
#include "base/text.hpp"
#include "base/units.hpp"
#include "report/check_rows.hpp"
#include "report/formats.hpp"
#include "report/node_drawing.hpp"
#include "report/node_text.hpp"
#include "report/overview.hpp"
#include "report/page.hpp"
#include "report/type_charts.hpp"
#include "report/verdict_html.hpp"

namespace nodegauge::report {
namespace {

// On a phone, each row of checks becomes a few lines.
constexpr std::string_view node_style = R"css(
.machine { display: grid; gap: 16px 32px; align-items: start;
  grid-template-columns: repeat(auto-fit, minmax(min(480px, 100%), 1fr)); }
.facts, .checks { width: 100%; } .facts th, .facts td, .checks th, .checks td { vertical-align: top; }
.facts th { color: var(--muted); white-space: nowrap; padding-left: 0; }
.facts td, .checks .words { overflow-wrap: anywhere; } .facts code { font-size: 12px; }
.checks .badge { white-space: nowrap; } .checks .title { min-width: 12em; } .checks .parts { min-width: 7.5em; }
.checks .note { width: 18%; }
.checks .good .badge, .checks .unchecked .badge { background: none; color: var(--tone, var(--muted));
  border: 1px solid; font-weight: 400; }
.checks .unchecked .badge { border-style: dashed; }
.checks .fail, .checks .warn { background: var(--box); }
@media screen and (max-width: 960px) {
  .checks thead, .checks tr td:empty { display: none; }
  .checks, .checks tbody, .checks tr { display: block; }
  .checks tr { padding: 6px 0; border-bottom: 1px solid var(--rule); }
  .checks td { display: inline; border: 0; padding: 0; } .checks td:not(.parts) { margin-right: 8px; }
  .checks td[data-name]::before { content: attr(data-name) " "; color: var(--muted); }
  .checks .number { display: inline-block; } .checks .title { font-weight: 700; }
  .checks .note, .checks .parts::after { display: block; width: auto; } .checks .parts::after { content: ""; } }
@media print { .checks, .facts, .drawing figcaption { font-size: 10px; } .facts code, .checks .badge { font-size: 9px; }
  .checks th, .checks td { padding: 2px 4px; } .checks .title, .checks .parts { min-width: 7em; }
  .machine { grid-template-columns: 2fr 3fr; gap: 16px; } .drawing svg { max-height: 220mm; } }
)css";

/// The rows of a table of facts. Those that are unknown are left out.
class FactTable {
 public:
  void add(std::string_view name, std::vector<std::string> facts, const std::string& code = {}) {
    std::erase(facts, "");
    if (facts.empty() && code.empty()) return;
    rows_ += fmt::format("<tr><th>{}</th><td>{}{}</td></tr>\n", html_text(name),
                         html_text(join(facts, ", ")),
                         code.empty() ? "" : "<br><code>" + html_text(code) + "</code>");
  }

  std::string html() const {
    return R"(<table class="facts"><tbody>)" + rows_ + "</tbody></table>";
  }

 private:
  std::string rows_;
};

std::string size_if_known(std::optional<std::uint64_t> bytes) {
  return bytes > 0U ? format_bytes(*bytes) : "";
}

std::string count_if_known(std::optional<int> count, std::string_view noun) {
  return count > 0 ? counted(*count, noun) : "";
}

std::string machine_table(const analysis::FleetNode& whole) {
  const results::Run& run = whole.described();
  const Node& node = run.node;
  FactTable table;
  table.add("Node", {node.name, node.type, node.is_virtual == true ? "virtual" : ""});
  table.add("Measured",
            {run.started, run.profile.empty() ? "" : run.profile + " profile",
             run.imported() ? fmt::format("by {}, in {}", run.origin.tool, run.origin.file) : "",
             whole.runs.size() > 1 ? fmt::format("the newest figures of {} runs", whole.runs.size())
                                   : ""});
  table.add("Software", {node.kernel.empty() ? "" : "Linux " + node.kernel,
                         node.driver.empty() ? "" : "NVIDIA driver " + node.driver});
  std::uint64_t memory = 0;
  for (std::size_t i = 0; i < node.numa.size(); ++i) {
    if (!run.numa_cpus[i].empty()) memory += node.numa[i].memory_bytes.value_or(0);
  }
  table.add("Host", {node.cpu.model, count_if_known(node.cpu.sockets, "socket"),
                     count_if_known(node.cpu.cores, "core"), size_if_known(memory)});
  table.add("Job", {node.job.id.empty() ? "" : node.job.scheduler + " " + node.job.id,
                    run.job_cpus.empty() ? "" : "CPUs " + run.job_cpus});
  for (const Gpu* gpu : whole.gpus()) {
    table.add(analysis::gpu_component(*gpu).text(),
              {gpu->model, size_if_known(gpu->memory_bytes), gpu->mig == true ? "MIG" : ""},
              std::string(trim(gpu->pci + " " + gpu->uuid)));
  }
  if (whole.gpus().empty()) table.add("GPUs", {node.no_gpus.reason});
  for (const Port& port : node.ports) {
    table.add(
        "Port",
        {port.name, port.state, port.bits_per_second ? format_si(*port.bits_per_second, "b/s") : "",
         port.firmware.empty() ? "" : "firmware " + port.firmware},
        std::string(trim(port.pci + " " + port.board)));
  }
  for (const Mount& mount : node.mounts) {
    table.add("Path", {mount.label, mount.directory, mount.type,
                       mount.source.empty() ? "" : "from " + mount.source});
  }
  std::vector<std::string> overrides;
  for (const auto& [variable, value] : node.overrides.entries()) overrides.push_back(variable);
  if (!overrides.empty())
    table.add("Caution", {"described by " + join(overrides, " and ") + ", not by the machine"});
  return table.html();
}

std::string check_html(const CheckRow& row) {
  std::vector<std::string> notes = row.notes.needed;
  notes.insert(notes.end(), row.notes.extra.begin(), row.notes.extra.end());
  if (!row.remark.empty()) notes.insert(notes.begin(), row.remark);
  const std::string_view word = to_string(row.outcome);
  return fmt::format(
      R"(<tr class="{}"><td><span class="badge">{}</span></td><td class="title words">{}</td><td class="parts words">{}</td><td class="number" data-name="gave">{}</td><td class="number" data-name="expected">{}</td><td class="number">{}</td><td class="note words" data-name="Reference:">{}</td><td class="note words muted">{}</td></tr>)"
      "\n",
      row.outcome == Outcome::pass        ? "good"
      : row.outcome == Outcome::unchecked ? "unchecked"
                                          : word,
      word, html_text(row.title), html_text(row.parts), html_text(row.gave),
      html_text(row.expected), html_text(row.share), html_with_code(row.source),
      html_with_code(join(notes, ", ")));
}

std::string checks_section(const NodeChecks& checks) {
  std::string html =
      R"(<h2 id="checks">Checks</h2><table class="checks"><thead><tr><th>Result</th><th>Check</th><th>Part</th><th class="number">Gave</th><th class="number">Expected</th><th class="number">Share</th><th>Reference</th><th>Notes</th></tr></thead><tbody>)";
  for (const CheckRow& row : check_rows(checks, false)) html += check_html(row);
  return html + "</tbody></table>";
}

}  // namespace

std::string node_html(const analysis::Comparison& comparison) {
  const Verdict& verdict = comparison.verdict;
  const analysis::FleetNode& node = comparison.fleet.nodes.front();
  const NodeChecks checks = checks_of(comparison);
  const std::string title = headline(verdict);
  std::string body =
      fmt::format(R"(<h1>{}</h1><p>{}</p><p class="muted">{} Judged by nodegauge {}.</p>)",
                  html_text(title), html_text(hardware_text(node.described().node)),
                  html_text(coverage_line(verdict) + " " + dates_line(verdict)), version());
  if (!verdict.findings.empty() || !verdict.unread.empty() || !verdict.fixed.empty())
    body += findings_section(verdict);
  body += unchecked_section(verdict);
  body += fmt::format(R"(<h2 id="machine">The machine</h2><div class="machine">{}{}</div>)",
                      machine_table(node), node_drawing(node, checks));
  body += checks_section(checks);
  if (const std::string charts = node_charts(comparison.fleet, node); !charts.empty())
    body += R"(<h2 id="curves">Curves and matrices</h2><div class="grid">)" + charts + "</div>";
  return html_page("nodegauge: " + title, body, fmt::format("{}{}", node_style, drawing_style()));
}

}  // namespace nodegauge::report
