#include "report/formats.hpp"

#include "analysis/host_list.hpp"
#include "base/json.hpp"
#include "report/checks.hpp"
#include "report/exclusion.hpp"
#include "report/node_states.hpp"

namespace nodegauge::report {
namespace {

/// The version of the JSON verdict.
constexpr int verdict_format = 1;

Value::List to_list(const std::vector<Finding>& findings) {
  Value::List list;
  for (const Finding& finding : findings) {
    list.emplace_back(Facts{{"node", finding.node},
                            {"peer", unless_empty(finding.peer)},
                            {"component", finding.component},
                            {"pci", unless_empty(finding.pci)},
                            {"uuid", unless_empty(finding.uuid)},
                            {"severity", analysis::to_string(finding.severity)},
                            {"cause", finding.cause},
                            {"ratio", finding.ratio},
                            {"cases", finding.cases},
                            {"evidence", finding.evidence},
                            {"action", finding.action},
                            {"history", unless_empty(finding.history)},
                            {"reference", unless_empty(finding.reference)},
                            {"status", unless_empty(finding.status)},
                            {"measured", unless_empty(finding.measured)}});
  }
  return list;
}

}  // namespace

Value::List to_list(const std::vector<UnreadFile>& files) {
  Value::List list;
  for (const UnreadFile& file : files)
    list.emplace_back(Facts{{"file", file.file}, {"reason", file.reason}});
  return list;
}

Value::List to_list(const std::vector<Unchecked>& entries) {
  Value::List list;
  for (const Unchecked& entry : entries)
    list.emplace_back(
        Facts{{"what", entry.what}, {"reason", entry.reason}, {"nodes", entry.nodes}});
  return list;
}

Value to_value(const Verdict& verdict) {
  Value::List groups;
  for (const Group& group : verdict.groups) {
    groups.emplace_back(Facts{{"type", group.type}, {"nodes", group.nodes}});
  }
  Facts document{{"format", verdict_format}, {"groups", groups}};
  document.set("findings", to_list(verdict.findings));
  document.set("coverage", Facts{{"judged", verdict.coverage.judged},
                                 {"skipped", verdict.coverage.skipped},
                                 {"no_reference", verdict.coverage.no_reference}});
  document.set("accepted", to_list(verdict.accepted));
  document.set("unread", to_list(verdict.unread));
  document.set("unchecked", to_list(verdict.unchecked));
  document.set("fixed", to_list(verdict.fixed));
  Value::List dates;
  for (const NodeDate& date : verdict.dates) {
    dates.emplace_back(Facts{{"node", date.node},
                             {"measured", unless_empty(date.measured)},
                             {"by_file", date.by_file ? Value(true) : Value()}});
  }
  document.set("dates", std::move(dates));
  Value::List states;
  for (const auto& [node, state] : node_states(verdict))
    states.emplace_back(Facts{{"node", node}, {"state", to_string(state)}});
  document.set("states", std::move(states));
  const Exclusion exclusion = exclusion_for(verdict);
  document.set("exclude", exclusion.hosts());
  document.set("exclude_for_paths", unless_empty(analysis::fold_hosts(exclusion.for_paths)));
  return document;
}

std::string render(const analysis::Comparison& comparison, std::string_view format,
                   const TextStyle& style) {
  if (format == "json") return to_json(to_value(comparison.verdict));
  if (format == "csv") return verdict_csv(comparison.verdict);
  if (format == "html")
    return is_lone_node(comparison) ? node_html(comparison) : comparison_html(comparison);
  if (format == "prometheus") return comparison_prometheus(comparison);
  return comparison_text(comparison, style);
}

}  // namespace nodegauge::report
