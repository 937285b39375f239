#include "watch/lag.hpp"

#include <algorithm>
#include <array>
#include <set>

namespace nodegauge::watch {
namespace {

// Guesses, tried on the jobs of scripts/check_answers.py.
constexpr double pressed = 0.75;  ///< Of the time, for what feeds a rank.
constexpr double clear_gap = 0.3;

using Figure = double (*)(const Worker&);

/// What shows that a rank's own input is its limit, from the surest sign to the weakest: a rank
/// that waits for others may well spin.
constexpr std::array<Figure, 3> pressures{
    [](const Worker& each) { return each.loaders_occupied(); },
    [](const Worker& each) { return each.trainer_in_io() + each.trainer_on_timer(); },
    [](const Worker& each) { return each.trainer_on_cpu(); }};

bool is_pressed(const Worker& worker) {
  return std::ranges::any_of(pressures, [&](Figure figure) { return figure(worker) >= pressed; });
}

/// Parts the workers at the widest gap in a figure, if that is a clear one. The slow are above it.
std::optional<Lag> split_by(const std::vector<Worker>& workers, Figure figure) {
  std::vector<const Worker*> sorted;
  sorted.reserve(workers.size());
  for (const Worker& worker : workers) sorted.push_back(&worker);
  std::ranges::stable_sort(sorted, std::greater{},
                           [&](const Worker* each) { return figure(*each); });
  const auto gap_before = [&](auto place) { return figure(**(place - 1)) - figure(**place); };
  auto widest = sorted.begin() + 1;
  for (auto place = widest; place != sorted.end(); ++place) {
    if (gap_before(place) > gap_before(widest)) widest = place;
  }
  Lag lag{{sorted.begin(), widest}, {widest, sorted.end()}};
  if (mean_of(lag.slow, figure) - mean_of(lag.waiting, figure) < clear_gap) return std::nullopt;
  return lag;
}

/// Whether the others' GPUs were busier than the slow ones' by real work, and not by waiting.
bool others_work_on(const Lag& lag) {
  constexpr double most_for_waiting = 0.45;  // Of the multiprocessors.
  const double busier = mean_of(lag.waiting, &Worker::busy) - mean_of(lag.slow, &Worker::busy);
  if (busier < clear_gap) return false;
  if (!lag.waiting.front()->sm_active) return !lag.slow.front()->number();
  return mean_of(lag.waiting, &Worker::sm_active) - mean_of(lag.slow, &Worker::sm_active) >
         most_for_waiting * busier;
}

std::optional<Lag> lag_in_feeding(const std::vector<Worker>& workers) {
  // The others wait inside a collective's kernel, which counts as busy.
  auto idler = split_by(workers, [](const Worker& each) { return 1 - each.busy; });
  if (idler && std::ranges::all_of(idler->slow, [](auto* each) { return is_pressed(*each); }))
    return idler;
  for (const Figure figure : pressures) {
    auto lag = split_by(workers, figure);
    if (lag && figure(*lag->slow.back()) >= pressed && mean_of(lag->slow, &Worker::busy) < fed_from)
      return lag;
  }
  // With no sign of why, the few idle ones are more likely late than the many.
  if (idler && (idler->slow.size() < idler->waiting.size() || idler->slow.front()->sm_active))
    return idler;
  return std::nullopt;
}

std::optional<Lag> lag_on_gpus(const std::vector<Worker>& workers) {
  auto lag =
      split_by(workers, [](const Worker& each) { return each.sm_active.value_or(each.busy); });
  if (!lag || !lag->slow.front()->number() || mean_of(lag->slow, &Worker::busy) < fed_from ||
      std::ranges::any_of(lag->waiting,
                          [](auto* each) { return each->busy < fed_from && is_pressed(*each); }))
    return std::nullopt;
  if (!lag->slow.front()->sm_active && lag->slow.size() > lag->waiting.size()) return std::nullopt;
  lag->on_gpu = true;
  return lag;
}

}  // namespace

std::optional<Lag> find_lag(const std::vector<Worker>& workers) {
  std::set<const RankTally*> ranks;
  for (const Worker& worker : workers) ranks.insert(worker.rank);
  if (ranks.size() < 2) return std::nullopt;
  if (auto lag = lag_in_feeding(workers); lag && !others_work_on(*lag)) return lag;
  return lag_on_gpus(workers);
}

}  // namespace nodegauge::watch
