#include <cmath>
#include <set>

#include "base/clock.hpp"
#include "report/formats.hpp"
#include "report/history.hpp"

namespace nodegauge::report {
namespace {

/// The version of the JSON history.
constexpr int history_format = 1;

Facts change_facts(const history::History& history, const history::Change& change) {
  const analysis::Fleet& fleet = history.fleet;
  const history::Track& lead = change.lead();
  const std::vector<std::string> nodes = node_names(history, change);
  std::vector<std::string> cases;
  std::set<const analysis::CaseInfo*> seen;
  for (const history::Event& event : change.events) {
    if (seen.insert(event.track->info).second) cases.push_back(event.track->info->id.text());
  }
  Value::List changed;
  for (const analysis::FactChange& fact : change.facts)
    changed.emplace_back(Facts{{"fact", fact.name},
                               {"component", fact.part.text()},
                               {"from", fact.from},
                               {"to", fact.to}});
  return {{"node", nodes.size() == 1 ? Value(nodes.front()) : Value()},
          {"nodes", nodes},
          {"type", fleet.types[fleet.nodes[change.nodes.front()].type].name},
          {"component", change.component.text()},
          {"uuid", unless_empty(change.uuid)},
          {"severity", analysis::to_string(change.severity)},
          {"kind", change.drift ? "drift" : "step"},
          {"since", format_utc(change.since)},
          {"last_before", format_utc(change.last_before)},
          {"until", change.until ? Value(format_utc(*change.until)) : Value()},
          {"ratio", std::round(change.ratio() * 1e4) / 1e4},
          {"before", lead.figure(change.before)},
          {"after", lead.figure(change.after)},
          {"unit", analysis::unit_name(lead.unit)},
          {"cases", cases},
          {"changed", changed},
          {"blame", unless_empty(change.blame)},
          {"evidence", change.evidence},
          {"action", unless_empty(change.action)}};
}

}  // namespace

Value to_value(const history::History& history) {
  const analysis::Fleet& fleet = history.fleet;
  Value::List findings;
  for (const history::Change& change : history.changes)
    findings.emplace_back(change_facts(history, change));
  Value::List nodes;
  for (const analysis::FleetNode& node : fleet.nodes) {
    const std::int64_t newest = node.runs.back()->started_seconds;
    nodes.emplace_back(Facts{{"node", node.name},
                             {"type", fleet.types[node.type].name},
                             {"runs", node.runs.size()},
                             {"measured", newest == 0 ? Value() : Value(format_utc(newest))}});
  }
  Value::List cards;
  for (const history::Stay& stay : history.stays) {
    cards.emplace_back(Facts{{"uuid", stay.uuid},
                             {"node", fleet.nodes[stay.node].name},
                             {"component", Component(id_key::gpu, stay.gpu).text()},
                             {"from", format_utc(stay.from)},
                             {"to", format_utc(stay.to)}});
  }
  Facts document{{"format", history_format},
                 {"from", format_utc(history.first)},
                 {"to", format_utc(history.last)}};
  document.set("findings", std::move(findings));
  document.set("cards", std::move(cards));
  document.set("nodes", std::move(nodes));
  document.set("unchecked", to_list(history.unchecked));
  document.set("unread", to_list(fleet.runs.unread));
  return document;
}

}  // namespace nodegauge::report
