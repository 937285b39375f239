#include "report/checks.hpp"

#include <algorithm>
#include <array>
#include <set>
#include <tuple>

#include "analysis/causes/table.hpp"
#include "analysis/gaps.hpp"
#include "analysis/unchecked.hpp"

namespace nodegauge::report {
namespace {

using analysis::CaseInfo;

Check case_check(const analysis::Fleet& fleet, const results::CaseResult& figure,
                 std::string unless_judged) {
  const CaseInfo& info = fleet.info(figure);
  return {.title = analysis::check_title(info),
          .part = info.component,
          .gpu = info.gpu,
          .info = &info,
          .figure = figure,
          .remark = std::move(unless_judged)};
}

/// A stage of the step that scales badly is no fault while the step keeps up, and no pass either.
bool is_flat_stage(const Check& check) {
  return check.info->kind == Kind::scaling && !check.info->is(family::all_reduce) &&
         !(check.info->is(family::step) && check.info->plain) &&
         check.basis->reference == analysis::Reference::ceiling && !check.basis->is_floor &&
         check.share < analysis::poor_scaling;
}

void add_cases(const analysis::Comparison& comparison, std::vector<Check>& checks) {
  const analysis::Fleet& fleet = comparison.fleet;
  std::map<const CaseInfo*, const analysis::Assessment*> assessed;
  for (const analysis::Assessment& reading : comparison.lone_readings)
    assessed[&fleet.info(reading.figure)] = &reading;
  for (const results::CaseResult& figure : analysis::latest_figures(fleet.nodes.front())) {
    const auto found = assessed.find(&fleet.info(figure));
    Check& check = checks.emplace_back(
        case_check(fleet, figure, found == assessed.end() ? "read from memory" : "no reference"));
    if (found == assessed.end()) continue;
    const analysis::Judgement judgement = found->second->telling();
    if (judgement.basis != nullptr) check.basis = *judgement.basis;
    check.share = judgement.ratio;
    if (!check.basis && !analysis::checks_itself(*check.info)) continue;
    if (found->second->loss && found->second->explained && analysis::is_of_waking(*check.info)) {
      check.remark = "slow, but beside another fault";
      continue;
    }
    const bool flat = is_flat_stage(check);
    check.outcome = flat ? Outcome::unchecked : Outcome::pass;
    check.remark = flat ? "only the step has a limit" : "";
  }
  for (const results::CaseResult& gap : analysis::open_gaps(fleet.nodes.front()))
    checks.push_back(case_check(fleet, gap, analysis::why(gap)));
}

/// Lists the headline cases, the loads, copies to the far socket and the longest idle gap. A
/// family that ran only as a variant is shown by that.
void choose_listed(std::vector<Check>& checks) {
  std::set<const Family*> with_headline;
  int longest_gap = 0;
  for (const Check& check : checks) {
    if (check.info->headline) with_headline.insert(&check.info->id.family());
    if (check.measured())
      longest_gap = std::max(longest_gap, check.info->id.number(id_key::idle_ms).value_or(0));
  }
  for (Check& check : checks) {
    const CaseInfo& info = *check.info;
    const Family& family = info.id.family();
    const bool far_copy = info.is(family::h2d) && info.fills_link() && info.place == word::remote &&
                          info.bytes == analysis::headline_bytes;
    const bool last_wake = info.plain && info.id.number(id_key::idle_ms) == longest_gap;
    const bool stands_in = family.shown != Shown::in_findings && info.kind != Kind::foreign &&
                           !info.id.imported() && info.judged && !with_headline.contains(&family);
    check.listed = info.headline || info.is_load() || analysis::checks_itself(info) || far_copy ||
                   last_wake || stands_in;
  }
}

void add_states(const analysis::FleetNode& node, std::vector<Check>& checks) {
  for (const Gpu* gpu : node.gpus()) {
    const bool read = analysis::state_was_read(node, *gpu);
    if (!read && node.described().imported() && node.described().health.before.empty()) continue;
    checks.push_back({.title = "standing state",
                      .part = analysis::gpu_component(*gpu),
                      .gpu = gpu->index.value,
                      .state_read = read,
                      .outcome = read ? Outcome::pass : Outcome::unchecked,
                      .remark = read ? "" : "no readings",
                      .listed = true});
  }
}

/// A claim that does not hold gets the row of its finding.
void add_purchase(const analysis::Comparison& comparison, std::vector<Check>& checks) {
  const auto denies = [](const Finding& finding) {
    return finding.cause == analysis::cause::not_as_expected.id;
  };
  const Verdict& verdict = comparison.verdict;
  if (!comparison.fleet.purchase || std::ranges::any_of(verdict.findings, denies) ||
      std::ranges::any_of(verdict.accepted, denies))
    return;
  checks.push_back({.title = "GPU names and count",
                    .claim = comparison.fleet.purchase->text,
                    .outcome = Outcome::pass,
                    .listed = true});
}

/// Whether a finding is about what a GPU says of itself, with or without a loss.
bool is_standing(const Finding& finding) {
  const analysis::Cause* named = analysis::find_cause(finding.cause);
  return (named != nullptr && named->standing) ||
         (named == &analysis::cause::gpu_thermal && finding.cases.empty());
}

/// The checks that a finding is about. The one that shows it best comes first.
std::vector<Check*> checks_under(const Finding& finding, const Component& part,
                                 std::vector<Check>& checks) {
  const std::set<std::string_view> ids(finding.cases.begin(), finding.cases.end());
  const bool standing = is_standing(finding);
  std::vector<Check*> found;
  for (Check& check : checks) {
    if (check.info == nullptr) {
      if (standing && check.gpu && (part.is_node() || part == check.part)) found.push_back(&check);
    } else if (ids.contains(check.info->id.text())) {
      const bool leads = check.info->id.text() == finding.cases.front();
      found.insert(leads ? found.begin() : found.end(), &check);
    }
  }
  return found;
}

/// A finding about the whole node is about the parts that are like its first case's.
std::set<Component> parts_under(const Finding& finding, const Component& part,
                                const std::vector<Check*>& checks) {
  if (!part.is_node()) return {part};
  const analysis::Cause* cause = analysis::find_cause(finding.cause);
  const bool of_host = cause != nullptr && cause->area == analysis::area::host;
  if (checks.empty()) return of_host ? std::set{part} : std::set<Component>();
  const Check& lead = *checks.front();
  if (lead.info != nullptr && lead.info->kind == Kind::host_cores) return {part};
  if (of_host && !lead.part.is(id_key::numa)) return {part};
  std::set<Component> parts;
  for (const Check* check : checks) {
    if (!check->part.is_node() && check->part.kind() == lead.part.kind()) parts.insert(check->part);
  }
  return parts;
}

void apply_finding(const Finding& finding, bool accepted, NodeChecks& checks) {
  if (finding.cause == analysis::cause::not_measured.id) return;  // Its checks say so already.
  const Outcome outcome = accepted || finding.severity == Severity::info ? Outcome::info
                          : finding.severity == Severity::warn           ? Outcome::warn
                                                                         : Outcome::fail;
  const std::string remark = accepted ? "accepted: " + finding.cause : finding.cause;
  const Component part = Component::parse(finding.component).value_or(Component());
  const std::vector<Check*> under = checks_under(finding, part, checks.all);
  for (Check* check : under) {
    if (outcome <= check->outcome) continue;
    check->outcome = outcome;
    check->remark = remark;
  }
  if (outcome == Outcome::info) return;
  // A rule may go by something that no reference of the figure shows, such as the other pairs.
  if (Check* lead = under.empty() ? nullptr : under.front();
      lead != nullptr && lead->measured() && (!lead->basis || lead->share >= 1) &&
      finding.ratio > 0 && finding.ratio < 1) {
    lead->basis = analysis::Basis{.source = finding.reference};
    lead->share = *finding.ratio;
  }
  for (const Component& blamed : parts_under(finding, part, under))
    checks.blamed[blamed] = std::max(checks.blamed[blamed], outcome);
  if (under.empty()) {
    checks.all.push_back(
        {.title = finding.cause, .part = part, .outcome = outcome, .listed = true});
  } else if (std::ranges::none_of(under, &Check::listed)) {
    for (Check* check : under) check->listed = check->title == under.front()->title;
  }
}

}  // namespace

std::string_view to_string(Outcome outcome) {
  static constexpr std::array names{"pass", "not checked", "info", "warn", "fail"};
  return names.at(static_cast<std::size_t>(outcome));
}

const Check* NodeChecks::find(const CaseId& id) const {
  const auto found = std::ranges::find_if(all, [&](const Check& check) {
    return check.measured() && check.info->id.text() == id.text();
  });
  return found == all.end() ? nullptr : &*found;
}

bool is_lone_node(const analysis::Comparison& comparison) {
  if (comparison.fleet.nodes.size() != 1 || !comparison.pairs.empty()) return false;
  const results::Run& run = comparison.fleet.nodes.front().described();
  return run.ours || run.imported();
}

NodeChecks checks_of(const analysis::Comparison& comparison) {
  NodeChecks checks;
  add_cases(comparison, checks.all);
  choose_listed(checks.all);
  add_states(comparison.fleet.nodes.front(), checks.all);
  add_purchase(comparison, checks.all);
  for (const Finding& finding : comparison.verdict.findings) apply_finding(finding, false, checks);
  for (const Finding& finding : comparison.verdict.accepted) apply_finding(finding, true, checks);
  return checks;
}

bool tells_more(const Check& first, const Check& second) {
  const auto weight = [](const Check& check) {
    const bool by_rate = check.measured() && !check.info->path.empty();
    return std::tuple(check.alarming() ? check.outcome : Outcome::pass, check.measured(),
                      check.basis.has_value(), by_rate ? check.figure->speed() : check.info->count);
  };
  return weight(first) > weight(second);
}

}  // namespace nodegauge::report
