#include "report/overview.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <map>
#include <ranges>
#include <set>
#include <tuple>

#include "analysis/causes/table.hpp"
#include "analysis/host_list.hpp"
#include "report/node_states.hpp"

namespace nodegauge::report {

using analysis::Headline;
using analysis::Series;

std::vector<Column> choose_columns(const analysis::Comparison& comparison, std::size_t most) {
  struct Candidate {
    const Series* series = nullptr;
    std::size_t figures = 0;
    bool flagged = false;
    int turn = 0;  ///< Its place among those of its kind.
    std::set<std::size_t> types;
    bool first_for_a_type = false;  ///< As scaling over four GPUs is, beside nodes with eight.
  };
  std::set<const Series*> flagged;
  for (const auto& headlines : comparison.headlines) {
    for (const Headline& figure : headlines) {
      if (figure.severity > Severity::info) flagged.insert(figure.series);
    }
  }
  std::map<std::pair<std::string, Unit>, Candidate> pools;
  for (const Series& series : comparison.table.series) {
    if (!series.info->headline) continue;
    Candidate& candidate = pools[{series.info->pool, series.unit}];
    candidate.series = &series;
    candidate.figures += series.count;
    candidate.types.insert(series.type);
    candidate.flagged |= flagged.contains(&series);
  }
  std::vector<Candidate> candidates;
  candidates.reserve(pools.size());
  for (const auto& [key, candidate] : pools) candidates.push_back(candidate);

  // Of a kind, the figure with the most GPUs or readers says most.
  const auto order = [](const Candidate& c) {
    const analysis::CaseInfo& info = *c.series->info;
    const bool usual = info.id.family().shown == Shown::as_first_headline;
    return std::tuple(info.kind, info.memory == word::pageable,
                      info.kind == Kind::foreign ? -static_cast<double>(c.figures) : -info.count,
                      !usual);
  };
  std::ranges::stable_sort(candidates, {}, order);
  std::map<std::pair<Kind, std::string>, int> turns;
  std::map<std::pair<Kind, std::string>, std::set<std::size_t>> served_types;
  std::set<std::pair<Kind, std::string>> flagged_kinds;
  for (Candidate& candidate : candidates) {
    const std::pair kind(candidate.series->info->kind, candidate.series->info->path);
    candidate.turn = turns[kind]++;
    for (const std::size_t type : candidate.types)
      candidate.first_for_a_type |= served_types[kind].insert(type).second;
    // One fault can slow a whole curve, and one point of it is enough.
    if (candidate.flagged && kind.first != Kind::foreign)
      candidate.flagged = flagged_kinds.insert(kind).second;
  }
  std::ranges::stable_sort(candidates, {}, [](const Candidate& c) {
    return std::tuple(!c.flagged, c.turn > 0, !c.first_for_a_type, c.turn);
  });
  candidates.resize(std::min(most, candidates.size()));
  std::ranges::stable_sort(candidates, {}, order);

  std::vector<Column> columns;
  for (const Candidate& candidate : candidates) {
    const analysis::CaseInfo* info = candidate.series->info;
    columns.push_back({analysis::case_title(info->pool), info, candidate.series->unit});
  }
  return columns;
}

bool is_worse(const Headline& first, const Headline& second) {
  const auto weight = [](const Headline& figure) {
    return std::tuple(figure.severity, figure.ratio > 0 ? -figure.ratio : -1,
                      -figure.series->turned(figure.value));
  };
  return weight(first) > weight(second);
}

const Headline* worst_in(const std::vector<Headline>& headlines, const Column& column) {
  const Headline* worst = nullptr;
  for (const Headline& figure : headlines) {
    if (column.holds(*figure.series) && (worst == nullptr || is_worse(figure, *worst)))
      worst = &figure;
  }
  return worst;
}

std::vector<double> values_in(const analysis::Comparison& comparison,
                              const analysis::NodeType& type, const Column& column) {
  std::vector<double> values;
  for (const std::size_t node : type.nodes) {
    for (const Headline& figure : comparison.headlines[node]) {
      if (column.holds(*figure.series)) values.push_back(figure.value);
    }
  }
  return values;
}

namespace {

/// Empty without findings about the paths between nodes.
std::string paths_sentence(const Verdict& verdict) {
  std::size_t paths = 0;
  for (const Finding& finding : verdict.findings) {
    if (finding.peer.empty()) continue;
    if (finding.cause == analysis::cause::network_unusable.id)
      return "A test between the nodes works for no pair.";
    ++paths;
  }
  return paths == 1  ? "1 path between two nodes is bad."
         : paths > 1 ? fmt::format("{} paths between nodes are bad.", paths)
                     : "";
}

std::string_view why_no_verdict(const Coverage& coverage) {
  return coverage.no_reference == 0 ? "nothing was measured"
         : coverage.skipped == 0 ? "there was nothing to compare with"
                                 : "cases were skipped, and the rest had nothing to compare with";
}

}  // namespace

std::string headline(const Verdict& verdict) {
  const auto states = node_states(verdict);
  const auto count = [&](NodeState state) {
    return std::ranges::count(states | std::views::values, state);
  };
  const auto failed = count(NodeState::fail);
  const auto warned = count(NodeState::warn);
  const auto unmeasured = count(NodeState::not_measured) + count(NodeState::partly_measured);
  const char* in_full = count(NodeState::partly_measured) > 0 ? " in full" : "";
  const std::string all =
      states.size() == 1 ? std::string(states.begin()->first) : counted(states.size(), "node");
  const auto unjudged = count(NodeState::not_judged);
  std::string missing = unmeasured == 0
                            ? ""
                            : fmt::format(" {} {} not measured{}.", counted(unmeasured, "node"),
                                          unmeasured == 1 ? "was" : "were", in_full);
  if (unjudged > 0)
    missing += fmt::format(" {} had nothing to compare with.", counted(unjudged, "node"));
  const std::string between = paths_sentence(verdict);

  if (failed + warned == 0) {
    if (!between.empty())
      return fmt::format("{} None of {} is shown to be at fault.{}", between, all, missing);
    if (verdict.coverage.judged == 0)
      return fmt::format("No verdict on {}: {}.", all, why_no_verdict(verdict.coverage));
    if (missing.empty()) return fmt::format("No fault found on {}.", all);
    if (unmeasured == std::ssize(states))
      return fmt::format("{} {} not measured{}. The figures that there are show no fault.", all,
                         unmeasured == 1 ? "was" : "were", in_full);
    return fmt::format("No fault found on {} of {}.{}", count(NodeState::no_finding), all, missing);
  }
  const auto warnings = [](std::ptrdiff_t nodes) {
    return nodes == 1 ? "has a warning" : "have warnings";
  };
  const std::string more = (between.empty() ? "" : " " + between) + missing;
  if (states.size() == 1) return fmt::format("{} {}.", all, failed > 0 ? "fails" : warnings(1));
  if (failed == 0) return fmt::format("{} of {} {}.{}", warned, all, warnings(warned), more);
  return fmt::format("{} of {} {}{}.{}", failed, all, failed == 1 ? "fails" : "fail",
                     warned > 0 ? fmt::format(", and {} more {}", warned, warnings(warned)) : "",
                     more);
}

std::string coverage_line(const Verdict& verdict) {
  const Coverage& coverage = verdict.coverage;
  std::string line = fmt::format("Cases: {} judged, {} skipped, {} with no reference.",
                                 coverage.judged, coverage.skipped, coverage.no_reference);
  if (!verdict.accepted.empty()) {
    line += fmt::format(" Accepted: {}.", counted(verdict.accepted.size(), "finding"));
  }
  return line;
}

std::string dates_line(const Verdict& verdict) {
  std::set<std::string_view> dates;
  std::size_t by_file = 0;
  for (const NodeDate& date : verdict.dates) {
    if (!date.measured.empty()) dates.insert(date.measured);
    by_file += date.by_file ? 1 : 0;
  }
  if (dates.empty()) return "Undated.";
  const auto day = [](std::string_view date) { return date.substr(0, date.find('T')); };
  const std::string_view last = *dates.rbegin();
  const std::string when =
      dates.size() == 1 ? fmt::format("{} {} UTC", day(last), last.substr(day(last).size() + 1, 5))
      : day(*dates.begin()) == day(last) ? std::string(day(last))
                                         : fmt::format("{} to {}", day(*dates.begin()), day(last));
  return fmt::format("{} {}.",
                     by_file == 0                      ? "Measured"
                     : by_file == verdict.dates.size() ? "Files dated"
                                                       : "Runs and files dated",
                     when);
}

std::string unchecked_nodes(const Verdict& verdict, const Unchecked& entry) {
  // Nodes without a result are in no group.
  return std::ranges::equal(entry.nodes, verdict.dates, {}, {}, &NodeDate::node)
             ? ""
             : analysis::fold_hosts(entry.nodes);
}

std::string counted(std::size_t count, std::string_view noun) {
  return fmt::format("{} {}{}", count, noun, count == 1 ? "" : "s");
}

}  // namespace nodegauge::report
