#include <fmt/format.h>

#include <algorithm>
#include <map>

#include "base/text.hpp"
#include "report/formats.hpp"
#include "report/node_states.hpp"

namespace nodegauge::report {
namespace {

using Labels = std::initializer_list<std::pair<std::string_view, std::string_view>>;

/// A gauge in the text format. A series is written once, since a repeat spoils the whole file.
class Gauge {
 public:
  Gauge(std::string_view name, std::string_view help) : name_(name), help_(help) {}

  /// Of several values for one series, the highest stays.
  void set(Labels labels, double value) {
    std::string text;
    for (const auto& [name, label] : labels) {
      text += fmt::format("{}{}=\"", text.empty() ? "{" : ",", name);
      for (const char c : printable(label)) {
        if (c == '"' || c == '\\') text += '\\';
        text += c;
      }
      text += '"';
    }
    double& known = values_.try_emplace(text.empty() ? "" : text + "}", value).first->second;
    known = std::max(known, value);
  }

  std::string text() const {
    std::string text =
        fmt::format("# HELP nodegauge_{0} {1}\n# TYPE nodegauge_{0} gauge\n", name_, help_);
    for (const auto& [labels, value] : values_)
      text += fmt::format("nodegauge_{}{} {}\n", name_, labels, value);
    return text;
  }

 private:
  std::string_view name_;
  std::string_view help_;
  std::map<std::string, double> values_;
};

}  // namespace

std::string comparison_prometheus(const analysis::Comparison& comparison) {
  const Verdict& verdict = comparison.verdict;
  Gauge status("node_status", "The worst finding of a node: 0 none or info, 1 warn, 2 fail.");
  Gauge states("node_state", "1 for a node's state, which may be that it was not measured.");
  Gauge found("finding", "1 for each finding.");
  Gauge ratios("finding_ratio", "Measured over expected speed, for a finding that has one.");
  Gauge changes("finding_status",
                "1 for each finding that is known to be new, persisting or fixed.");
  Gauge dates("run_timestamp_seconds", "When a node's newest run started.");
  Gauge cases("cases", "Cases that were judged, were skipped, or had no reference.");
  Gauge unread("unread_files", "Files that could not be read in full.");
  std::map<Unit, Gauge> figures{
      {Unit::none, {"figure_seconds", "A headline figure that is a time."}},
      {Unit::bytes, {"figure_bytes_per_second", "A headline figure that is a rate of bytes."}},
      {Unit::items, {"figure_items_per_second", "A headline figure that is a rate of items."}}};

  std::map<std::string_view, std::string_view> types;
  for (std::size_t i = 0; i < comparison.fleet.nodes.size(); ++i) {
    const analysis::FleetNode& node = comparison.fleet.nodes[i];
    types[node.name] = comparison.fleet.types[node.type].name;
    status.set({{"node", node.name}, {"type", types[node.name]}}, 0);
    if (const std::int64_t started = node.runs.back()->started_seconds; started != 0)
      dates.set({{"node", node.name}}, static_cast<double>(started));
    for (const analysis::Headline& figure : comparison.headlines[i]) {
      figures.at(figure.series->unit)
          .set({{"node", node.name}, {"case", figure.series->info->id.text()}}, figure.value);
    }
  }
  for (const Finding& finding : verdict.findings) {
    status.set({{"node", finding.node}, {"type", types[finding.node]}},
               static_cast<int>(finding.severity));
    const Labels labels{{"node", finding.node},
                        {"component", finding.component},
                        {"cause", finding.cause},
                        {"severity", analysis::to_string(finding.severity)}};
    found.set(labels, 1);
    if (finding.ratio) ratios.set(labels, *finding.ratio);
  }
  for (const std::vector<Finding>* list : {&verdict.findings, &verdict.fixed}) {
    for (const Finding& f : *list) {
      if (f.status.empty()) continue;
      changes.set(
          {{"node", f.node}, {"component", f.component}, {"cause", f.cause}, {"status", f.status}},
          1);
    }
  }
  for (const auto& [node, state] : node_states(verdict))
    states.set({{"node", node}, {"state", to_string(state)}}, 1);
  cases.set({{"state", "judged"}}, static_cast<double>(verdict.coverage.judged));
  cases.set({{"state", "skipped"}}, static_cast<double>(verdict.coverage.skipped));
  cases.set({{"state", "no_reference"}}, static_cast<double>(verdict.coverage.no_reference));
  unread.set({}, static_cast<double>(verdict.unread.size()));

  std::string text = status.text() + states.text() + found.text() + ratios.text() + changes.text() +
                     dates.text() + cases.text() + unread.text();
  for (const auto& [unit, gauge] : figures) text += gauge.text();
  return text;
}

}  // namespace nodegauge::report
