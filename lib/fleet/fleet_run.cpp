#include "fleet/fleet_run.hpp"

#include <fmt/format.h>

#include <algorithm>

#include <nodegauge/error.hpp>

#include "analysis/attendance.hpp"
#include "analysis/causes/table.hpp"
#include "analysis/host_list.hpp"
#include "base/text.hpp"
#include "importers/inputs.hpp"
#include "report/exclusion.hpp"
#include "report/node_states.hpp"
#include "results/runs.hpp"

namespace nodegauge::fleet {
namespace {

/// A second run can change a measured loss or a failure, but not a fact of the node's set-up.
Names suspects_in(const FleetRun& run) {
  Names suspects;
  if (!run.comparison) return suspects;
  for (const Finding& finding : run.comparison->verdict.findings) {
    if (finding.severity == Severity::fail ||
        (finding.severity == Severity::warn &&
         (finding.ratio || finding.cause == analysis::cause::unfinished.id ||
          finding.cause == analysis::cause::node_contended.id))) {
      suspects.insert(finding.node);
    }
  }
  return suspects;
}

/// A file that was cut short is only a warning, since its user may have stopped the run. Here that
/// is known not to be so.
void add_unfinished(Verdict& verdict, const Folder& folder, const std::string& node,
                    const std::string& last_words, const analysis::Criteria& criteria) {
  const auto says_so = [&](const Finding& found) {
    return found.node == node && found.cause == analysis::cause::unfinished.id;
  };
  std::erase_if(verdict.findings, [&](const Finding& found) {
    return says_so(found) && found.severity != Severity::fail;
  });
  if (std::ranges::any_of(verdict.findings, says_so) ||
      std::ranges::any_of(verdict.accepted, says_so))
    return;
  analysis::add_finding(
      verdict,
      {.node = node,
       .component = "node",
       .severity = Severity::fail,
       .cause = std::string(analysis::cause::unfinished.id),
       .evidence = "its job started and never reported in full: " + last_words + ".",
       .action = fmt::format("Read {}, and check that the node sees that folder.",
                             folder.log(node, folder.attempts(node)).string())},
      criteria);
}

/// What such a node left of a file is judged, but that it was cut short is no news.
void add_not_measured(Verdict& verdict, const std::map<std::string, std::string>& reasons,
                      const analysis::Criteria& criteria) {
  std::erase_if(verdict.findings, [&](const Finding& found) {
    return reasons.contains(found.node) && report::is_unmeasured(report::state_by(found));
  });
  for (const auto& [node, reason] : reasons)
    analysis::add_finding(verdict, analysis::left_out_finding(node, reason), criteria);
}

void judge_folder(FleetRun& run, Folder& folder, const Names& nodes,
                  const analysis::Criteria& criteria,
                  std::vector<std::filesystem::path> files = {}) {
  folder.refresh();
  run.unfinished.clear();
  for (const std::string& node : still_to_measure(folder, nodes)) {
    if (folder.attempts(node) == 0) continue;
    run.unfinished[node] = folder.last_words(node);
    run.not_measured.erase(node);
  }
  std::ranges::move(folder.result_files(), std::back_inserter(files));
  results::Runs runs = importers::load_runs(files);
  // With no result at all the fault is likelier in the command than in every node.
  if (runs.runs.empty()) return;
  run.comparison.emplace(analysis::compare(std::move(runs), criteria));
  for (const auto& [node, last_words] : run.unfinished) {
    add_unfinished(run.comparison->verdict, folder, node, last_words, criteria);
  }
  add_not_measured(run.comparison->verdict, run.not_measured, criteria);
}

/// Those of `nodes` whose files have gaps. A node without a port has figures only from its pairs.
Names partly_measured(const FleetRun& run, Folder& folder, const Names& nodes,
                      const analysis::Criteria& criteria) {
  if (nodes.empty()) return {};
  FleetRun with_pairs;
  if (!folder.network_files().empty())
    judge_folder(with_pairs, folder, nodes, criteria, folder.network_files());
  const auto& comparison = with_pairs.comparison ? with_pairs.comparison : run.comparison;
  if (!comparison) return {};
  Names found;
  for (const Finding& finding : comparison->verdict.findings) {
    if (finding.cause == analysis::cause::not_measured.id && nodes.contains(finding.node))
      found.insert(finding.node);
  }
  return found;
}

std::string counted(const Names& nodes, std::string_view noun) {
  return fmt::format("{} {}{}", nodes.size(), noun, nodes.size() == 1 ? "" : "s");
}

std::string lines_by_reason(std::string_view heading,
                            const std::map<std::string, std::string>& reasons) {
  constexpr std::size_t most_lines = 8;
  std::map<std::string, Names> by_reason;
  for (const auto& [node, reason] : reasons) by_reason[reason].insert(node);
  std::string text;
  Names rest;
  for (std::size_t lines = 0; auto& [reason, nodes] : by_reason) {
    if (lines++ < most_lines) {
      text += fmt::format("{}: {}: {}\n", heading, fold(nodes), printable(reason));
    } else {
      rest.merge(nodes);
    }
  }
  if (!rest.empty()) text += fmt::format("{}: {}: for other reasons\n", heading, fold(rest));
  return text;
}

}  // namespace

std::string fold(const Names& nodes) {
  return printable(analysis::fold_hosts({nodes.begin(), nodes.end()}));
}

Names still_to_measure(Folder& folder, const Names& nodes) {
  Names left = nodes;
  std::erase_if(left, [&](const std::string& node) { return folder.complete_runs(node) > 0; });
  return left;
}

FleetRun fleet_run(Launcher& launcher, Folder& folder, const Names& nodes, const Pace& pace,
                   const analysis::Criteria& criteria,
                   const std::function<void(const std::string&)>& announce) {
  FleetRun run;
  const Names first = still_to_measure(folder, nodes);
  Names earlier;
  std::ranges::set_difference(nodes, first, std::inserter(earlier, earlier.end()));
  if (!earlier.empty()) {
    announce(fmt::format("Resuming: {} of {} measured already.", earlier.size(),
                         counted(nodes, "node")));
  }
  if (!first.empty())
    announce(fmt::format("Measuring {}: {}", counted(first, "node"), fold(first)));
  LeftOut left_out = run_round(launcher, folder, first, pace);
  run.not_measured = std::move(left_out.reasons);
  run.refused = std::move(left_out.refused);
  judge_folder(run, folder, nodes, criteria);

  // What kept an earlier call from a part of a node may have been mended since.
  if (Names gaps = partly_measured(run, folder, earlier, criteria); !gaps.empty()) {
    announce(fmt::format("Measuring again what gave no figure before: {}", fold(gaps)));
    run_round(launcher, folder, gaps, pace);
    judge_folder(run, folder, nodes, criteria);
  }

  // A second run can shift the reference and make a new suspect, so this goes on until none is new.
  const auto runs_of = [&](const std::string& node) {
    return folder.complete_runs(node) > 0 ? folder.complete_runs(node) : folder.attempts(node);
  };
  Names tried;
  while (true) {
    Names again = suspects_in(run);
    std::erase_if(again, [&](const std::string& node) {
      return !nodes.contains(node) || runs_of(node) > 1 || !tried.insert(node).second;
    });
    if (again.empty()) break;
    announce(
        fmt::format("Running {} again to confirm: {}", counted(again, "suspect"), fold(again)));
    run_round(launcher, folder, again, pace);
    judge_folder(run, folder, nodes, criteria);
  }
  run.cleared = tried;
  for (const std::string& node : suspects_in(run)) {
    run.cleared.erase(node);
    (runs_of(node) > 1 ? run.confirmed : run.unconfirmed).insert(node);
  }
  std::map<std::string, std::string> without_result = run.not_measured;
  without_result.insert(run.unfinished.begin(), run.unfinished.end());
  folder.save_left_out(nodes, without_result);
  return run;
}

void judge_with_network(FleetRun& run, Folder& folder, const Names& nodes,
                        const analysis::Criteria& criteria) {
  folder.refresh();
  if (!folder.network_files().empty())
    judge_folder(run, folder, nodes, criteria, folder.network_files());
  std::map<std::string, std::vector<std::string>> by_reason;
  for (const auto& [node, reason] : run.not_paired) by_reason[reason].push_back(node);
  for (auto& [reason, left_out] : by_reason) {
    std::vector<Unchecked>& list = run.comparison->verdict.unchecked;
    list.insert(list.begin(), {"the network between nodes", reason, std::move(left_out)});
  }
}

std::string fleet_run_text(const FleetRun& run) {
  std::string text;
  const auto line = [&](std::string_view heading, const Names& nodes) {
    if (!nodes.empty()) text += fmt::format("{}: {}\n", heading, fold(nodes));
  };
  line("Confirmed by a second run", run.confirmed);
  line("Cleared by a second run", run.cleared);
  line("Suspect, but without a second run", run.unconfirmed);
  text += lines_by_reason("unfinished", run.unfinished);
  text += lines_by_reason("not measured", run.not_measured);
  text += lines_by_reason("not paired", run.not_paired);
  return run.comparison ? text + report::exclusion_text(run.comparison->verdict) : text;
}

}  // namespace nodegauge::fleet
