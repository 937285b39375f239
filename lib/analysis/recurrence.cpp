#include "analysis/recurrence.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <cmath>
#include <map>
#include <ranges>
#include <set>
#include <unordered_set>

#include "analysis/causes/table.hpp"
#include "analysis/changed_facts.hpp"
#include "analysis/usual_facts.hpp"

namespace nodegauge::analysis {
namespace {

std::vector<const Run*> runs_before(const FleetNode& node) {
  struct Round {
    std::vector<const Run*> runs;
    std::unordered_set<results::TextId> cases;
    bool over = false;
  };
  std::map<std::string_view, Round> rounds;  // By source.
  std::vector<const Run*> before;
  for (const Run* run : node.runs | std::views::reverse) {
    Round& round = rounds[run->source()];
    if (!round.over && !round.runs.empty() && is_same_run(*run, *round.runs.back())) continue;
    // A run without cases is a snapshot, which any newer one repeats. So is a test of the network.
    round.over = round.over ||
                 (!round.runs.empty() && (run->cases.empty() || run->between_nodes())) ||
                 std::ranges::any_of(run->figures(), [&](const CaseResult& figure) {
                   return round.cases.contains(figure.shape().id);
                 });
    (round.over ? before : round.runs).push_back(run);
    if (round.over) continue;
    for (const CaseResult& figure : run->figures()) round.cases.insert(figure.shape().id);
  }
  std::ranges::reverse(before);
  return before;
}

/// The newest entry of a finding's first case. One with a ratio rests on a figure.
std::optional<CaseResult> lead_of(const Finding& finding, const FleetNode& node) {
  if (finding.cases.empty()) return std::nullopt;
  for (const Run* run : node.runs | std::views::reverse) {
    for (const results::PackedCase& packed : run->cases) {
      const CaseResult figure(*run, packed);
      if (figure.id() == finding.cases.front() && (figure.ok() || !finding.ratio)) return figure;
    }
  }
  return std::nullopt;
}

/// The run that a finding rests on.
const Run* run_behind(const Finding& finding, const FleetNode& node) {
  if (const auto lead = lead_of(finding, node)) return &lead->run();
  const Cause* cause = find_cause(finding.cause);
  if (cause == nullptr || !cause->standing) {
    const bool of_pairs = !finding.cases.empty() && CaseId(finding.cases.front())[id_key::peer];
    if (const Run* shared = node.with_others()) return of_pairs ? shared : &node.described();
    return node.runs.back();
  }
  for (const Run* run : node.runs | std::views::reverse) {
    if (!run->health.before.empty()) return run;
  }
  return node.runs.back();
}

bool is_same_fault(const Finding& first, const Finding& second) {
  const bool of_node =
      first.component == Component().text() || second.component == Component().text();
  if ((first.component != second.component && !of_node) || first.peer != second.peer) return false;
  if (first.cases.empty() || second.cases.empty()) return first.cause == second.cause;
  // A later run may have found the cause of what was unexplained.
  return (first.cause == second.cause && first.cause != cause::unexplained.id &&
          first.component == second.component) ||
         std::ranges::count(first.cases, second.cases.front()) > 0 ||
         std::ranges::count(second.cases, first.cases.front()) > 0;
}

std::string run_named(const Run& run) {
  return run.started.empty() ? "the run before" : "the run of " + run.started;
}

std::string shown_figure(const Fleet& fleet, const CaseResult& figure) {
  return format_figure(fleet.info(figure).id.family(), figure.value(), figure.unit());
}

/// Whether `other` is nearer to the figure of a finding than to the one that was expected.
bool is_as_slow(const CaseResult& other, const CaseResult& lead, double ratio) {
  return other.speed() < lead.speed() / std::sqrt(ratio);
}

/// Whether the runs of `before` looked at what a finding is about.
bool was_examined(const Finding& finding, const FleetNode& before, const Run& now) {
  const Cause* cause = find_cause(finding.cause);
  const bool standing = cause != nullptr && cause->standing;
  const auto part = Component::parse(finding.component).value_or(Component());
  return std::ranges::any_of(before.runs, [&](const Run* run) {
    if (!standing) return run->source() == now.source() && !finding.ratio;
    return part.is_node() ? !run->health.before.empty() : run->health.before.contains(part);
  });
}

void mark(const Fleet& fleet, const FleetNode& node, const FleetNode& before, Finding& finding,
          const Finding* same) {
  const Run& now = *run_behind(finding, node);
  const auto lead = finding.ratio < 1 && finding.ratio ? lead_of(finding, node) : std::nullopt;
  const auto earlier = lead ? earlier_figure(node, *lead) : std::nullopt;
  // The same run, judged twice, shows nothing.
  const bool repeated = std::ranges::count(before.runs, &now) == 0;
  // An old loss without a cause does not account for a new one in another case.
  const bool other_loss =
      same != nullptr && earlier && !is_as_slow(*earlier, *lead, *finding.ratio) &&
      same->cause == cause::unexplained.id && same->cases[0] != finding.cases[0];
  if (!repeated || other_loss) same = nullptr;
  if (!earlier && same == nullptr && !(repeated && was_examined(finding, before, now))) return;

  const Run& then =
      earlier ? earlier->run() : *run_behind(same != nullptr ? *same : finding, before);
  const bool persists = same != nullptr || (earlier && is_as_slow(*earlier, *lead, *finding.ratio));
  finding.status = persists ? status::persisting : status::is_new;
  finding.history =
      earlier    ? fmt::format("{}: {} in {}.", persists ? "It was there before" : "It is new",
                               shown_figure(fleet, *earlier), run_named(then))
      : persists ? fmt::format("It was there before, in {}.", run_named(then))
                 : fmt::format("It is new since {}.", run_named(then));
  if (persists) return;
  const std::string changes = describe_changes(bearing_on(
      changed_facts(node, then, now), Component::parse(finding.component).value_or(Component())));
  if (changes.empty()) return;
  finding.history += fmt::format(" Changed since: {}.", changes);
  if (finding.cause == cause::unexplained.id && fleet.nodes.size() > 1)
    finding.action += " `nodegauge history` shows whether other nodes slowed with that change.";
}

/// A finding also goes when its reference sinks, or when the part is no longer looked at.
bool mark_if_mended(const Fleet& fleet, const FleetNode& node, const FleetNode& before,
                    Finding& old) {
  const Run* newest = run_behind(old, node);
  if (const auto gap = lead_of(old, node); gap && !gap->ok()) {
    // The run that made up for a failed case need not have a case of that very id.
    for (const Run* run : node.runs) newest = run->source() == gap->run().source() ? run : newest;
  }
  const Run& now = *newest;
  if (old.severity == Severity::info || std::ranges::count(before.runs, &now) > 0) return false;
  const auto met_again = [&](const CaseResult& figure) {
    return fleet.info(figure).peer == old.peer;
  };
  if (!old.peer.empty() && std::ranges::none_of(now.figures(), met_again)) return false;
  // What would have shown it may lie beyond the cut.
  if (old.cases.empty() && (!now.complete || now.cut_off)) return false;
  old.history = fmt::format("It is gone in {}.", run_named(now));
  const auto was = old.ratio < 1 && old.ratio ? lead_of(old, before) : std::nullopt;
  if (const auto is = was ? lead_of(old, node) : std::nullopt) {
    if (is->unit() != was->unit() || is_as_slow(*is, *was, *old.ratio)) return false;
    old.history = fmt::format("It is gone: {} in {}.", shown_figure(fleet, *is), run_named(now));
  }
  old.status = status::fixed;
  return true;
}

}  // namespace

std::optional<Fleet> fleet_before(const Fleet& fleet) {
  if (std::ranges::all_of(fleet.nodes, [](const FleetNode& node) { return node.runs.size() == 1; }))
    return std::nullopt;
  Fleet before{{},          fleet.nodes,     fleet.types,    fleet.cases, fleet.purchase,
               fleet.parts, fleet.gpu_parts, fleet.cpu_parts};
  bool any = false;
  for (FleetNode& node : before.nodes) {
    std::vector<const Run*> runs = runs_before(node);
    any |= !runs.empty();
    if (!runs.empty()) node.runs = std::move(runs);
  }
  if (!any) return std::nullopt;
  for (NodeType& type : before.types) type.usual = usual_facts(before, type);
  return before;
}

void date_findings(const FleetNode& node, std::vector<Finding>& findings) {
  for (Finding& finding : findings)
    finding.measured =
        (node.runs.size() == 1 ? node.runs.back() : run_behind(finding, node))->started;
}

std::vector<Finding> mark_findings(const Fleet& fleet, const FleetNode& node,
                                   const FleetNode& before, std::vector<Finding>& findings,
                                   std::vector<Finding> earlier) {
  std::erase_if(earlier, [](const Finding& old) { return old.cause == cause::stale.id; });
  for (Finding& finding : findings) {
    if (finding.cause == cause::stale.id) continue;
    const auto same = std::ranges::find_if(earlier, [&](const Finding& old) {
      return is_same_fault(old, finding) &&
             (old.severity > Severity::info || finding.severity == Severity::info);
    });
    mark(fleet, node, before, finding, same == earlier.end() ? nullptr : &*same);
  }
  std::vector<Finding> fixed;
  for (Finding& old : earlier) {
    if (old.cause == cause::not_measured.id) continue;  // It was no fault, so nothing is mended.
    // A graver fault of the same part may hide it, and so may a run that measured too little.
    const bool stands = std::ranges::any_of(findings, [&](const Finding& finding) {
      const bool blind =
          finding.cause == cause::not_measured.id && finding.component == Component().text();
      return finding.severity > Severity::info &&
             (blind || is_same_fault(old, finding) ||
              (finding.component == old.component && finding.component != Component().text()));
    });
    if (!stands && mark_if_mended(fleet, node, before, old)) fixed.push_back(std::move(old));
  }
  return fixed;
}

}  // namespace nodegauge::analysis
