#include <fmt/format.h>

#include <map>
#include <set>

#include "base/text.hpp"
#include "report/formats.hpp"
#include "report/node_states.hpp"
#include "report/overview.hpp"

namespace nodegauge::report {
namespace {

std::string cell(std::string_view raw) {
  std::string text = printable(raw);
  // A spreadsheet would take such a cell for a formula.
  if (trim(text).find_first_of("=+-@") == 0) text.insert(0, "'");
  if (text.find_first_of(",;\"") == std::string::npos) return text;
  std::string quoted = "\"";
  for (const char c : text) quoted.append(c == '"' ? 2 : 1, c);
  return quoted + '"';
}

std::string row(std::vector<std::string> cells) {
  for (std::string& text : cells) text = cell(text);
  return join(cells, ",") + "\n";
}

}  // namespace

std::string verdict_csv(const Verdict& verdict) {
  std::map<std::string, std::string> types;
  for (const Group& group : verdict.groups) {
    for (const std::string& node : group.nodes) types[node] = group.type;
  }
  std::string text =
      "node,type,component,severity,cause,ratio,pci,uuid,evidence,action,history,cases,reference,"
      "status,measured,peer,state\n";
  auto states = node_states(verdict);
  const auto state_of = [&](const std::string& node) {
    return std::string(to_string(states[node]));
  };
  const std::string coverage = coverage_line(verdict);
  std::set<std::string> named;
  for (const Finding& f : verdict.findings) {
    named.insert(f.node);
    text += row({f.node, types[f.node], f.component, std::string(analysis::to_string(f.severity)),
                 f.cause, f.ratio ? fmt::format("{}", *f.ratio) : "", f.pci, f.uuid, f.evidence,
                 f.action, f.history, join(f.cases, " "), f.reference, f.status, f.measured, f.peer,
                 state_of(f.node)});
  }
  // Their severity is none, so that whoever counts failures does not count these.
  for (const Finding& f : verdict.fixed) {
    text += row({f.node, types[f.node], f.component, "none", f.cause, "", f.pci, f.uuid, f.evidence,
                 "", f.history, join(f.cases, " "), f.reference, f.status, f.measured, f.peer,
                 state_of(f.node)});
  }
  std::map<std::string_view, std::string> dates;
  for (const NodeDate& date : verdict.dates) dates[date.node] = date.measured;
  // A node without findings has a row too, which says how little that may mean.
  for (const Group& group : verdict.groups) {
    for (const std::string& node : group.nodes) {
      if (named.contains(node)) continue;
      text += row({node, group.type, "node", "none", "", "", "", "",
                   "No finding. Over all nodes: " + coverage, "", "", "", "", "", dates[node], "",
                   state_of(node)});
    }
  }
  return text;
}

std::string figures_csv(const analysis::Comparison& comparison) {
  const analysis::Fleet& fleet = comparison.fleet;
  std::string text = "node,type,measured,tool,case,component,value,unit,expected,ratio,reference\n";
  for (std::size_t place = 0; place < fleet.nodes.size(); ++place) {
    const analysis::FleetNode& node = fleet.nodes[place];
    const auto add = [&](const results::CaseResult& figure, const analysis::Assessment* reading) {
      const results::Run& run = figure.run();
      const bool judged = reading != nullptr && reading->basis != nullptr;
      text += row(
          {node.name, fleet.types[node.type].name, run.started,
           run.ours         ? "nodegauge"
           : run.imported() ? run.origin.tool
                            : run.program,
           figure.id(), fleet.info(figure).component.text(), fmt::format("{}", figure.value()),
           analysis::unit_name(figure.unit()),
           judged ? fmt::format("{:.6g}", reading->series->turned(reading->expected_speed())) : "",
           judged ? fmt::format("{:.4g}", reading->ratio) : "",
           judged               ? std::string(reading->basis->source)
           : reading == nullptr ? "none: read from memory"
                                : ""});
    };
    std::vector<results::CaseResult> cached;
    for (const analysis::Assessment& reading :
         analysis::assess(fleet, comparison.table, place, cached))
      add(reading.figure, &reading);
    for (const results::CaseResult& figure : cached) add(figure, nullptr);
  }
  return text;
}

}  // namespace nodegauge::report
