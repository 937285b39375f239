#include "history/tracks.hpp"

#include <algorithm>
#include <cmath>
#include <map>
#include <numbers>
#include <set>
#include <tuple>

#include "analysis/conditions.hpp"
#include "analysis/disturbance.hpp"
#include "analysis/past.hpp"
#include "base/parallel.hpp"
#include "base/statistics.hpp"

namespace nodegauge::history {
namespace {

/// By the number of a case id: the headline cases and the latencies, and of a family that ran
/// without its headline, the cases that did.
std::vector<bool> followed_cases(const Fleet& fleet) {
  std::set<const Family*> with_headline;
  for (const auto& info : fleet.cases) {
    if (info && info->headline) with_headline.insert(&info->id.family());
  }
  std::vector<bool> followed;
  for (const auto& info : fleet.cases) {
    const Family* family = info ? &info->id.family() : nullptr;
    followed.push_back(info && info->judged &&
                       (info->headline ||
                        (info->plain && (info->kind == Kind::wake || info->kind == Kind::launch)) ||
                        (family->shown != Shown::in_findings && !with_headline.contains(family))));
  }
  return followed;
}

std::vector<Track> tracks_of_node(const Fleet& fleet, std::size_t node,
                                  const std::vector<bool>& followed) {
  analysis::Likeness likeness(fleet);
  std::map<std::tuple<std::uint32_t, results::TextId, std::uint32_t, Unit>, Track> by_key;
  for (const Run* run : fleet.nodes[node].runs) {
    if (run->started_seconds == 0) continue;
    for (const results::PackedCase& packed : run->cases) {
      const results::CaseResult figure(*run, packed);
      const CaseInfo& info = fleet.info(figure);
      if (!followed[figure.shape().id] || !figure.ok() ||
          analysis::is_cached_by_accident(figure, info) ||
          analysis::crowd_of(figure, info).counts())
        continue;
      Track& track =
          by_key[{info.order, figure.shape().setup, likeness.conditions(figure), figure.unit()}];
      if (track.runs.empty()) track = {node, &info, figure.unit()};
      if (!track.runs.empty() && !analysis::is_earlier(*track.runs.back(), *run)) continue;
      track.runs.push_back(run);
      track.logs.push_back(std::log(figure.speed()));
    }
  }
  std::vector<Track> tracks;
  for (auto& [key, track] : by_key) {
    const auto excess =
        static_cast<std::ptrdiff_t>(track.runs.size() - std::min(track.runs.size(), longest_track));
    track.runs.erase(track.runs.begin(), track.runs.begin() + excess);
    track.logs.erase(track.logs.begin(), track.logs.begin() + excess);
    if (track.runs.size() > 1) tracks.push_back(std::move(track));
  }
  // The numbers of texts depend on the order of reading, and a report must not.
  std::ranges::stable_sort(
      tracks, {}, [](const Track& track) { return std::pair(track.info->order, track.time(0)); });
  return tracks;
}

void add_moves(const Track& track, std::vector<double>& moves) {
  for (std::size_t i = 1; i < track.logs.size(); ++i)
    moves.push_back(track.logs[i] - track.logs[i - 1]);
}

/// The noise that moves from run to run show. A shift is one move among many, and a drift or a step
/// that all share moves them all alike. While they are few, `assumed` counts too.
double noise_in(std::vector<double> moves, double assumed, double assumed_moves) {
  const auto free = static_cast<double>(moves.size() - 1);
  const double seen = robust_deviation(std::move(moves)) / std::numbers::sqrt2;
  return std::sqrt((free * seen * seen + assumed_moves * assumed * assumed) /
                   (free + assumed_moves));
}

void find_shifts_of(Track& track, double pool_noise) {
  // Less than this is not worth a search for its cause, and real figures wander by as much.
  constexpr double least_shift = 0.05;
  constexpr double least_noise = 0.004;
  constexpr double weight_of_the_pool = 20;
  std::vector<double> moves;
  add_moves(track, moves);
  track.noise = std::max(
      {least_noise, pool_noise, noise_in(std::move(moves), pool_noise, weight_of_the_pool)});
  // A run or two can be off by more than the noise suggests, so they need nearly the loss that
  // would be a warning beside peers.
  const Tolerance& tolerance = track.info->tolerance;
  track.shifts =
      find_shifts(track.logs, {track.noise, least_shift,
                               std::max(least_shift, -0.75 * std::log(1 - tolerance.warn_floor))});
  if (track.unit != Unit::none) return;
  std::erase_if(track.shifts, [&](const Shift& shift) {
    return std::abs(track.figure(shift.after) - track.figure(shift.before)) < tolerance.seconds;
  });
}

}  // namespace

double Track::figure(double log) const { return std::exp(unit == Unit::none ? -log : log); }

std::string Track::shown(double log) const {
  return analysis::format_figure(info->id.family(), figure(log), unit);
}

std::optional<double> Track::level(std::int64_t from, std::int64_t to, std::ptrdiff_t most) const {
  auto first = std::ranges::lower_bound(runs, from, {}, &Run::started_seconds) - runs.begin();
  auto last = std::ranges::upper_bound(runs, to, {}, &Run::started_seconds) - runs.begin();
  if (first >= last) return std::nullopt;
  if (most > 0) last = std::min(last, first + most);
  if (most < 0) first = std::max(first, last + most);
  return median({logs.begin() + first, logs.begin() + last});
}

std::vector<std::vector<Track>> tracks_of(const Fleet& fleet) {
  std::vector<std::vector<Track>> tracks(fleet.nodes.size());
  const std::vector<bool> followed = followed_cases(fleet);
  parallel_for(tracks.size(), [&] {
    return [&](std::size_t node) { tracks[node] = tracks_of_node(fleet, node, followed); };
  });

  std::map<std::tuple<std::size_t, std::string_view, Unit>, std::size_t> places;
  std::vector<std::vector<Track*>> pools;
  for (std::vector<Track>& own : tracks) {
    for (Track& track : own) {
      const auto [place, added] = places.try_emplace(
          {fleet.nodes[track.node].type, track.info->pool, track.unit}, pools.size());
      if (added) pools.emplace_back();
      pools[track.pool = place->second].push_back(&track);
    }
  }
  parallel_for(pools.size(), [&] {
    return [&](std::size_t pool) {
      constexpr double weight_of_the_class = 4;
      std::vector<double> moves;
      for (const Track* track : pools[pool]) add_moves(*track, moves);
      const double noise =
          noise_in(std::move(moves), pools[pool].front()->info->tolerance.warn_floor / 2,
                   weight_of_the_class);
      for (Track* track : pools[pool]) find_shifts_of(*track, noise);
    };
  });
  return tracks;
}

}  // namespace nodegauge::history
