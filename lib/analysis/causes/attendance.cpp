// Nodes whose silence would pass for health.

#include "analysis/attendance.hpp"

#include <fmt/format.h>

#include "analysis/causes/table.hpp"
#include "analysis/fleet_context.hpp"

namespace nodegauge::analysis {
namespace {

void find_stale(FleetContext& context) {
  for (const StaleNode& stale : stale_nodes(context.fleet)) {
    if (!stale.missed_a_round) continue;
    const FleetNode& node = context.fleet.nodes[stale.node];
    context.findings.push_back(
        {.node = node.name,
         .component = Component().text(),
         .severity = Severity::warn,
         .cause = std::string(cause::stale.id),
         .evidence = describe_staleness(context.fleet, stale) + ", and it was judged on that.",
         .action = std::string(cause::stale.remedy)});
  }
}

/// One file for a whole site may be given with the results of a few nodes, so a node is missed
/// only where most of its type are there.
void find_no_result(FleetContext& context) {
  std::map<std::string_view, std::size_t> missing;
  for (const auto& [node, type] : context.absent) ++missing[type];
  for (const NodeType& present : context.fleet.types) {
    if (const auto found = missing.find(present.name);
        found != missing.end() && found->second <= present.nodes.size())
      found->second = 0;
  }
  for (const auto& [node, type] : context.absent) {
    if (missing[type] > 0 || context.fleet.runs.left_out.contains(node)) continue;
    context.findings.push_back(
        {.node = node,
         .component = Component().text(),
         .severity = Severity::warn,
         .cause = std::string(cause::no_result.id),
         .evidence = fmt::format("the types file lists it as {}, and no result names it.", type),
         .action = std::string(cause::no_result.remedy)});
  }
}

}  // namespace

const Cause cause::stale{.id = "stale",
                         .area = area::any,
                         .remedy = "Measure it again, or find out why it no longer reports.",
                         .fleet_rule = find_stale,
                         .spoils_advice = false};

const Cause cause::no_result{
    .id = "no_result",
    .area = area::any,
    .remedy = "Measure it, or find out why it did not report. If it is gone, take it off the list.",
    .fleet_rule = find_no_result,
    .spoils_advice = false};

}  // namespace nodegauge::analysis
