#include "history/history.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <cmath>
#include <map>
#include <tuple>

#include "analysis/attendance.hpp"
#include "history/cards.hpp"
#include "history/grouping.hpp"
#include "history/wording.hpp"
#include "schema/errors.hpp"

namespace nodegauge::history {
namespace {

void find_changes(History& history) {
  for (const analysis::NodeType& type : history.fleet.types) {
    std::vector<Event> events;
    for (const std::size_t node : type.nodes) {
      for (const Track& track : history.tracks[node]) {
        for (const Shift& shift : track.shifts) events.push_back({&track, &shift});
      }
    }
    std::ranges::move(take_shared_changes(history, type, events),
                      std::back_inserter(history.changes));
    std::map<std::size_t, std::vector<Event>> by_node;
    for (const Event& event : events) by_node[event.track->node].push_back(event);
    for (auto& [node, own] : by_node)
      std::ranges::move(node_changes(history.fleet.nodes[node], std::move(own)),
                        std::back_inserter(history.changes));
  }
  for (Change& change : history.changes) {
    follow_card(history, change);
    describe(change);
  }
  std::ranges::stable_sort(history.changes, std::greater(), [](const Change& change) {
    return std::tuple(change.severity, change.falls(), change.nodes.size(), change.since);
  });
}

/// Whether a figure that was followed is missing from the newest run that should have had it.
bool has_lost_figures(const analysis::FleetNode& node, const std::vector<Track>& tracks) {
  const std::vector<results::CaseResult> gaps = analysis::open_gaps(node);
  const auto installed = node.described().node.gpus_installed;
  const auto had_a_figure = [&](const results::CaseResult& gap) {
    return gap.error() == errors::job_limit || std::ranges::any_of(tracks, [&](const Track& track) {
             return track.info->id.text() == gap.id();
           });
  };
  return std::ranges::any_of(gaps,
                             [&](const results::CaseResult& gap) {
                               return gap.status() != Status::skipped || had_a_figure(gap);
                             }) ||
         (!node.described().node.no_gpus.error.empty() && !node.gpus().empty()) ||
         std::ranges::any_of(node.runs, [&](const Run* run) {
           return installed && run->node.gpus_installed > installed;
         });
}

/// A single run that both neighbours contradict is no change, but several are no chance either.
std::string describe_dips(const std::vector<Track>& tracks) {
  constexpr std::size_t several = 3;
  // A guess. The track's noise is no guide, as frequent dips are most of it.
  constexpr double least_dip = 0.2;
  for (const Track& track : tracks) {
    const double least = std::max(least_dip, -2 * std::log(1 - track.info->tolerance.warn_floor));
    std::size_t dips = 0;
    for (std::size_t i = 1; i + 1 < track.logs.size(); ++i)
      dips += track.logs[i] < std::min(track.logs[i - 1], track.logs[i + 1]) - least ? 1 : 0;
    if (dips >= several) {
      return fmt::format("{} was far slower in {} single runs of {}",
                         analysis::case_title(track.info->id), dips, track.logs.size());
    }
  }
  return {};
}

/// The newest run that follows nothing before it, though it has figures.
bool newest_stands_alone(const analysis::FleetNode& node, const std::vector<Track>& tracks) {
  const Run& newest = *node.runs.back();
  return !tracks.empty() && !newest.between_nodes() &&
         std::ranges::any_of(newest.figures(), &results::CaseResult::ok) &&
         std::ranges::none_of(tracks, [&](const Track& track) {
           return !analysis::is_earlier(*track.runs.back(), newest);
         });
}

void list_unchecked(History& history, const analysis::Criteria& criteria) {
  const Fleet& fleet = history.fleet;
  std::map<std::tuple<int, std::string, std::string>, std::vector<std::string>> entries;
  std::map<std::string, std::string> absent = criteria.types;
  for (std::size_t place = 0; place < fleet.nodes.size(); ++place) {
    const analysis::FleetNode& node = fleet.nodes[place];
    absent.erase(node.name);
    if (has_lost_figures(node, history.tracks[place]))
      entries[{2, "figures that it no longer gives", "`nodegauge compare` says why"}].push_back(
          node.name);
    if (const std::string dips = describe_dips(history.tracks[place]); !dips.empty())
      entries[{2, "a loss that comes and goes", dips}].push_back(node.name);
    if (newest_stands_alone(node, history.tracks[place]))
      entries[{3, "the newest run", "no earlier one measured in the same way"}].push_back(
          node.name);
    if (history.tracks[place].empty())
      entries[{3, "speed", "no figure was measured twice in the same way"}].push_back(node.name);
    if (std::ranges::count(node.runs, 0, &Run::started_seconds) > 0)
      entries[{4, "some runs", "they have no date"}].push_back(node.name);
    if (std::ranges::any_of(node.runs, [](const Run* run) { return run->origin.dated_by_file; }))
      entries[{5, "the dates of some runs", "they are those of their files"}].push_back(node.name);
  }
  for (const auto& [name, type] : absent)
    entries[{0, "nodes of the types file", "no result"}].push_back(name);
  for (const analysis::StaleNode& stale : analysis::stale_nodes(fleet))
    entries[{1, "a stale node", analysis::describe_staleness(fleet, stale)}].push_back(
        fleet.nodes[stale.node].name);
  for (auto& [key, nodes] : entries)
    history.unchecked.push_back({std::get<1>(key), std::get<2>(key), std::move(nodes)});
}

void require_two_runs(const Fleet& fleet) {
  const auto has_two = [](const analysis::FleetNode& node) {
    return std::ranges::any_of(
        node.runs, [&](const Run* run) { return analysis::is_earlier(*run, *node.runs.back()); });
  };
  if (std::ranges::any_of(fleet.nodes, has_two)) return;
  if (!fleet.nodes.empty())
    throw UsageError("no history: no node has two runs with different dates");
  const std::vector<UnreadFile>& unread = fleet.runs.unread;
  throw UsageError(unread.empty() ? "no history: no result was found"
                                  : fmt::format("no history: {}: {}", unread.front().file,
                                                unread.front().reason));
}

}  // namespace

double Change::ratio() const { return std::exp(after - before); }

History trace(results::Runs runs, const analysis::Criteria& criteria) {
  History history{analysis::group_runs(std::move(runs), criteria)};
  require_two_runs(history.fleet);
  for (const Run& run : history.fleet.runs.runs) {
    if (run.started_seconds == 0) continue;
    history.first =
        history.first == 0 ? run.started_seconds : std::min(history.first, run.started_seconds);
    history.last = std::max(history.last, run.started_seconds);
  }
  history.tracks = tracks_of(history.fleet);
  history.stays = stays_of(history.fleet);
  find_changes(history);
  list_unchecked(history, criteria);
  return history;
}

}  // namespace nodegauge::history
