#include "analysis/comparison.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <ranges>
#include <set>
#include <tuple>

#include <nodegauge/result.hpp>

#include "analysis/causes/table.hpp"
#include "analysis/fleet_context.hpp"
#include "analysis/host_list.hpp"
#include "analysis/recurrence.hpp"
#include "analysis/rule_context.hpp"
#include "analysis/unchecked.hpp"
#include "base/clock.hpp"
#include "base/parallel.hpp"
#include "importers/inputs.hpp"

namespace nodegauge {
namespace analysis {
namespace {

struct NodeVerdict {
  std::vector<Finding> findings;
  Coverage coverage;
  std::vector<PairTest> pairs;
};

bool worse(const Finding& first, const Finding& second) {
  const auto weight = [](const Finding& f) { return std::tuple(f.severity, -f.ratio.value_or(0)); };
  if (weight(first) != weight(second)) return weight(first) > weight(second);
  if (first.node != second.node) return host_before(first.node, second.node);
  return std::tie(first.component, first.cause) < std::tie(second.component, second.cause);
}

std::vector<Finding>& list_for(Verdict& verdict, const Finding& finding, const Criteria& criteria) {
  const bool accepted = std::ranges::any_of(
      criteria.accepted, [&](const Acceptance& line) { return line.covers(finding); });
  return accepted ? verdict.accepted : verdict.findings;
}

/// Counts a figure whose rules have all been applied, and keeps it if reports show it.
void record(const Assessment& reading, Coverage& coverage, std::vector<Headline>& headlines) {
  const bool judged = reading.reference != Reference::none;
  ++(judged || reading.shown || checks_itself(*reading.info) ? coverage.judged
                                                             : coverage.no_reference);
  if (!reading.info->headline) return;
  const bool telling = judged && (reading.reference != Reference::ceiling || reading.shown);
  headlines.push_back({reading.series, reading.figure.value(),
                       telling ? static_cast<float>(std::min(reading.ratio, 1e6)) : 0,
                       reading.shown, reading.basis});
}

/// A slow figure for which one of its nodes is blamed is shown with that one alone.
void record_pair(const PairTest& test, Comparison& comparison) {
  if (!test.reading) return;
  const Fleet& fleet = comparison.fleet;
  std::vector<Headline> shown;
  record(*test.reading, comparison.verdict.coverage, shown);
  for (const std::string_view end : {test.node, test.peer()}) {
    const FleetNode* node = fleet.find_node(end);
    const bool is_its =
        test.blamed.empty() ? end == test.node || !test.one_way() : end == test.blamed;
    if (node != nullptr && is_its)
      std::ranges::copy(shown, std::back_inserter(comparison.headlines[node - fleet.nodes.data()]));
  }
}

/// A dump has no figure, and each GPU whose state it gives counts as one case.
std::size_t states_dumped(const FleetNode& node) {
  for (const Run* run : node.runs | std::views::reverse) {
    if (run->origin.tool != tool::nvidia_smi) continue;
    if (!run->node.no_gpus.error.empty()) return 1;
    return std::ranges::count_if(run->health.before, [](const auto& gpu) {
      return gpu.second.answered() || gpu.second.lost();
    });
  }
  return 0;
}

NodeVerdict judge_node(Comparison& comparison, std::size_t node, UncheckedList& unchecked) {
  RuleContext context(comparison.fleet, comparison.table, node);
  unchecked.add(node, context);
  Coverage coverage{.judged = context.cached.size() + states_dumped(context.node),
                    .skipped = context.gaps.size() + context.shared_gaps.size()};
  context.apply_rules();
  std::vector<Headline> headlines;
  for (const Assessment& reading : context.readings) record(reading, coverage, headlines);
  comparison.headlines[node] = headlines;  // A copy has no spare room.
  if (comparison.fleet.nodes.size() == 1) comparison.lone_readings = context.readings;
  return {std::move(context.findings), coverage,
          pair_tests(comparison.fleet, node, context.with_peers, context.shared_gaps)};
}

/// Both stages of judging. `judge` does the first for a node.
template <class Judge>
void apply_rules(FleetContext& context, Coverage& coverage, const Judge& judge) {
  std::vector<NodeVerdict> of_nodes(context.fleet.nodes.size());
  parallel_for(of_nodes.size(),
               [&] { return [&](std::size_t node) { of_nodes[node] = judge(node); }; });
  for (NodeVerdict& of_node : of_nodes) {
    coverage.judged += of_node.coverage.judged;
    coverage.skipped += of_node.coverage.skipped;
    coverage.no_reference += of_node.coverage.no_reference;
    std::ranges::move(of_node.findings, std::back_inserter(context.findings));
    std::ranges::move(of_node.pairs, std::back_inserter(context.pairs));
  }
  for (const Cause* each : cause::table) {
    if (each->fleet_rule != nullptr) each->fleet_rule(context);
  }
}

using FindingsByNode = std::map<std::string, std::vector<Finding>>;

FindingsByNode by_node(std::vector<Finding> findings) {
  FindingsByNode sorted;
  for (Finding& finding : findings) sorted[finding.node].push_back(std::move(finding));
  return sorted;
}

FindingsByNode findings_of(const Fleet& fleet) {
  const SeriesTable table = build_series(fleet);
  FleetContext context{fleet};
  Coverage unused;
  apply_rules(context, unused, [&](std::size_t node) {
    RuleContext rules(fleet, table, node);
    rules.apply_rules();
    return NodeVerdict{std::move(rules.findings),
                       {},
                       pair_tests(fleet, node, rules.with_peers, rules.shared_gaps)};
  });
  return by_node(std::move(context.findings));
}

/// Dates the findings, and sets them against those of each node's round before. Returns the ones
/// that are gone.
std::vector<Finding> set_in_time(const Fleet& fleet, FindingsByNode& findings) {
  const std::optional<Fleet> before = fleet_before(fleet);
  FindingsByNode earlier = before ? findings_of(*before) : FindingsByNode();
  std::vector<Finding> fixed;
  for (std::size_t place = 0; place < fleet.nodes.size(); ++place) {
    const FleetNode& node = fleet.nodes[place];
    date_findings(node, findings[node.name]);
    if (!before || before->nodes[place].runs == node.runs) continue;
    date_findings(before->nodes[place], earlier[node.name]);
    std::ranges::move(mark_findings(fleet, node, before->nodes[place], findings[node.name],
                                    std::move(earlier[node.name])),
                      std::back_inserter(fixed));
  }
  return fixed;
}

std::map<std::string, std::string> absent_nodes(const Fleet& fleet, const Criteria& criteria) {
  std::map<std::string, std::string> absent;
  if (criteria.all_listed_are_due) absent = criteria.types;
  for (const FleetNode& node : fleet.nodes) absent.erase(node.name);
  return absent;
}

void describe_nodes(Fleet& fleet, Verdict& verdict) {
  for (NodeType& type : fleet.types) {
    type.baseline = nullptr;
    Group& group = verdict.groups.emplace_back(Group{type.name});
    for (const std::size_t node : type.nodes) group.nodes.push_back(fleet.nodes[node].name);
  }
  for (const FleetNode& node : fleet.nodes) {
    const Run& run = *node.runs.back();
    verdict.dates.push_back({node.name,
                             run.started_seconds == 0 ? "" : format_utc(run.started_seconds),
                             run.origin.dated_by_file});
  }
}

/// A node that stands only second in other nodes' logs was measured too.
void add_partners(const Fleet& fleet, const std::vector<PairTest>& pairs, Verdict& verdict) {
  if (pairs.empty()) return;
  std::set<std::string_view> known;
  for (const FleetNode& node : fleet.nodes) known.insert(node.name);
  for (const PairTest& test : pairs) {
    if (known.insert(test.peer()).second)
      verdict.groups[fleet.nodes[test.place].type].nodes.emplace_back(test.peer());
  }
  for (Group& group : verdict.groups) std::ranges::sort(group.nodes, host_before);
}

std::vector<std::string> unjudged_nodes(const Fleet& fleet, const std::vector<Coverage>& of_nodes,
                                        const std::vector<PairTest>& pairs) {
  std::set<std::string_view> paired;
  for (const PairTest& test : pairs) paired.insert({test.node, test.peer()});
  std::vector<std::string> names;
  for (std::size_t i = 0; i < of_nodes.size(); ++i) {
    const std::string& name = fleet.nodes[i].name;
    if (of_nodes[i].judged == 0 && of_nodes[i].no_reference > 0 && !paired.contains(name))
      names.push_back(name);
  }
  return names;
}

/// Where a run gave no figure, the baseline can still know its GPUs.
bool baseline_matches(const Comparison& comparison) {
  const std::vector<Series>& series = comparison.table.series;
  return series.empty() ? std::ranges::any_of(comparison.fleet.types, &NodeType::baseline)
                        : std::ranges::any_of(
                              series, [](const Series& each) { return each.baseline.has_value(); });
}

/// The nodes of which a baseline that was given says nothing.
std::vector<std::string> beyond_baseline(const Comparison& comparison, const Criteria& criteria) {
  std::vector<std::string> names;
  if (criteria.baseline_file.empty()) return names;
  std::vector<bool> covered(comparison.fleet.types.size(), comparison.table.series.empty());
  for (const Series& series : comparison.table.series) {
    if (series.baseline) covered[series.type] = true;
  }
  for (const FleetNode& node : comparison.fleet.nodes) {
    if (!covered[node.type] || !comparison.unmatched_baseline.empty()) names.push_back(node.name);
  }
  return names;
}

}  // namespace

Comparison compare(results::Runs runs, const Criteria& criteria) {
  Comparison comparison{.fleet = group_runs(std::move(runs), criteria)};
  Fleet& fleet = comparison.fleet;
  comparison.table = build_series(fleet);
  comparison.headlines.resize(fleet.nodes.size());
  if (!criteria.baseline_file.empty() && !baseline_matches(comparison))
    comparison.unmatched_baseline = criteria.baseline_file;

  Verdict& verdict = comparison.verdict;
  UncheckedList unchecked(fleet);
  FleetContext context{.fleet = fleet, .absent = absent_nodes(fleet, criteria)};
  std::vector<Coverage> of_nodes(fleet.nodes.size());
  apply_rules(context, verdict.coverage, [&](std::size_t node) {
    NodeVerdict own = judge_node(comparison, node, unchecked);
    of_nodes[node] = own.coverage;
    return own;
  });
  verdict.unjudged = unjudged_nodes(fleet, of_nodes, context.pairs);
  for (const PairTest& test : context.pairs) record_pair(test, comparison);
  comparison.pairs = node_pairs(context.pairs);
  verdict.unread = fleet.runs.unread;
  unchecked.add_old_nodes();
  verdict.unchecked = std::move(context.unchecked);
  std::ranges::move(unchecked.folded(), std::back_inserter(verdict.unchecked));
  if (std::vector<std::string> names = beyond_baseline(comparison, criteria); !names.empty()) {
    const char* reason = comparison.unmatched_baseline.empty() ? "it has no figure for this type"
                                                               : "it matches no node";
    verdict.unchecked.insert(verdict.unchecked.begin(), {"the baseline", reason, std::move(names)});
  }
  if (!context.absent.empty()) {
    const auto names = context.absent | std::views::keys;
    verdict.unchecked.insert(
        verdict.unchecked.begin(),
        {"nodes of the types file", "no result", {names.begin(), names.end()}});
  }

  FindingsByNode findings = by_node(std::move(context.findings));
  verdict.fixed = set_in_time(fleet, findings);
  for (auto& [node, own] : findings) {
    for (Finding& finding : own) list_for(verdict, finding, criteria).push_back(std::move(finding));
  }
  describe_nodes(fleet, verdict);
  add_partners(fleet, context.pairs, verdict);
  for (std::vector<Finding>* list : {&verdict.findings, &verdict.accepted, &verdict.fixed})
    std::ranges::stable_sort(*list, worse);
  return comparison;
}

void require_baseline(const Comparison& comparison) {
  if (comparison.unmatched_baseline.empty()) return;
  throw UsageError(
      fmt::format("the baseline {} matches no node: it has no figure of these types and cases. "
                  "Give the --types that it was saved with, or save it again",
                  comparison.unmatched_baseline.string()));
}

void require_figures(const Comparison& comparison) {
  if (comparison.has_figures()) return;
  const std::vector<UnreadFile>& unread = comparison.verdict.unread;
  if (!unread.empty()) {
    const std::string more = fmt::format(" (and {} more files)", unread.size() - 1);
    throw UsageError(fmt::format("no figure to judge: {}: {}{}", unread.front().file,
                                 unread.front().reason, unread.size() > 1 ? more : ""));
  }
  if (comparison.fleet.nodes.empty())
    throw UsageError(
        "no figure to judge: found no .json file, nor output of a known tool. Subfolders are not "
        "searched");
  const FleetNode& node = comparison.fleet.nodes.front();
  const std::vector<CaseResult> gaps = open_gaps(node);
  // A suite that has nothing to measure here says less than a case that was tried.
  const auto telling = std::ranges::max_element(
      gaps, {}, [](const CaseResult& gap) { return gap.id().find('/') != std::string::npos; });
  const std::string_view reason = gaps.empty() ? "" : telling->reason();
  const std::string& file = node.runs.back()->file;
  throw UsageError(fmt::format("no figure to judge: {} holds none{}{}",
                               file.empty() ? "the result" : file, reason.empty() ? "" : ": ",
                               reason));
}

void add_finding(Verdict& verdict, Finding finding, const Criteria& criteria) {
  std::vector<Finding>& list = list_for(verdict, finding, criteria);
  const auto place = std::ranges::upper_bound(list, finding, worse);
  list.insert(place, std::move(finding));
}

std::string_view to_string(Severity severity) {
  return severity == Severity::fail ? "fail" : severity == Severity::warn ? "warn" : "info";
}

bool reaches(Severity severity, std::string_view fail_on) {
  return fail_on != "never" && severity >= (fail_on == "warn" ? Severity::warn : Severity::fail);
}

int exit_status(const Verdict& verdict, std::string_view fail_on) {
  const auto counts = [&](const Finding& finding) { return reaches(finding.severity, fail_on); };
  return std::ranges::any_of(verdict.findings, counts) ? 1 : 0;
}

}  // namespace analysis

Verdict judge(const std::vector<std::filesystem::path>& results, const JudgeOptions& options) {
  analysis::Criteria criteria = analysis::read_criteria(options);
  criteria.all_listed_are_due = true;
  analysis::Comparison comparison = analysis::compare(importers::load_runs(results), criteria);
  analysis::require_figures(comparison);
  analysis::require_baseline(comparison);
  return std::move(comparison.verdict);
}

Verdict judge_results(const std::vector<RunResult>& results, const JudgeOptions& options) {
  analysis::Criteria criteria = analysis::read_criteria(options);
  criteria.all_listed_are_due = true;
  analysis::Comparison comparison = analysis::compare(results::runs_from(results), criteria);
  if (comparison.has_figures()) analysis::require_baseline(comparison);
  return std::move(comparison.verdict);
}

}  // namespace nodegauge
