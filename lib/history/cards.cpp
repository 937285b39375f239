#include "history/cards.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <map>
#include <set>

#include "base/clock.hpp"
#include "base/statistics.hpp"
#include "base/text.hpp"

namespace nodegauge::history {
namespace {

/// A card is known by its place on the bus, as its number changes when another drops off it.
std::vector<Stay> stays_in(const analysis::FleetNode& node, std::size_t place,
                           std::set<std::string>& replaced) {
  std::vector<Stay> stays;
  std::map<std::string, std::size_t> current;
  for (const Run* run : node.runs) {
    for (const Gpu& gpu : run->node.gpus) {
      if (gpu.uuid.empty() || gpu.mig == true || run->started_seconds == 0) continue;
      const auto [stay, added] = current.try_emplace(
          gpu.pci.empty() ? std::to_string(gpu.index.value) : gpu.pci, stays.size());
      if (!added && stays[stay->second].uuid != gpu.uuid) {
        replaced.insert({stays[stay->second].uuid, gpu.uuid});
        stay->second = stays.size();
      }
      if (stay->second == stays.size())
        stays.push_back({gpu.uuid, place, gpu.index.value, run->started_seconds});
      stays[stay->second].to = run->started_seconds;
    }
  }
  return stays;
}

/// Whether the figures of a stay are nearer to the level after a loss than to the one before it.
std::optional<bool> is_slow(const History& history, const Change& loss, const Stay& stay,
                            std::ptrdiff_t runs) {
  std::vector<double> levels;
  for (const Track& track : history.tracks[stay.node]) {
    if (track.info->pool != loss.lead().info->pool || track.unit != loss.lead().unit ||
        !track.info->involves(stay.gpu))
      continue;
    if (const auto level = track.level(stay.from, stay.to, runs)) levels.push_back(*level);
  }
  // Another kind of machine is faster or slower for reasons of its own.
  const Fleet& fleet = history.fleet;
  if (levels.empty() || fleet.nodes[stay.node].type != fleet.nodes[loss.nodes.front()].type)
    return std::nullopt;
  return median(levels) < (loss.before + loss.after) / 2;
}

}  // namespace

std::string slot_name(const Fleet& fleet, const Stay& stay) {
  return fmt::format("{} {}", fleet.nodes[stay.node].name, Component(id_key::gpu, stay.gpu).text());
}

std::vector<Stay> stays_of(const Fleet& fleet) {
  std::vector<Stay> stays;
  std::set<std::string> of_interest;
  for (std::size_t node = 0; node < fleet.nodes.size(); ++node)
    std::ranges::move(stays_in(fleet.nodes[node], node, of_interest), std::back_inserter(stays));
  std::ranges::stable_sort(stays, {}, &Stay::from);
  std::map<std::string_view, std::int64_t> last_seen;
  std::set<std::string> everywhere;  // No real card is in two places at once.
  for (const Stay& stay : stays) {
    const auto [seen, added] = last_seen.try_emplace(stay.uuid, stay.to);
    if (!added) (stay.from > seen->second ? of_interest : everywhere).insert(stay.uuid);
    seen->second = stay.to;
  }
  std::erase_if(stays, [&](const Stay& stay) {
    return !of_interest.contains(stay.uuid) || everywhere.contains(stay.uuid);
  });
  return stays;
}

void follow_card(const History& history, Change& change) {
  constexpr std::ptrdiff_t runs = 5;
  if (change.nodes.size() > 1 || !change.component.is(id_key::gpu)) return;
  const Track& track = change.lead();
  const Run& run = **std::ranges::lower_bound(track.runs, change.since, {}, &Run::started_seconds);
  const auto gpu = std::ranges::find(run.node.gpus, change.component, [](const Gpu& each) {
    return Component(id_key::gpu, each.index.value);
  });
  if (gpu == run.node.gpus.end()) return;
  change.uuid = gpu->uuid;
  const std::vector<Stay>& stays = history.stays;
  const auto here = std::ranges::find_if(stays, [&](const Stay& stay) {
    return stay.uuid == change.uuid && stay.from <= change.since && change.since <= stay.to;
  });
  if (here == stays.end() || !change.falls()) return;

  std::vector<std::string> told;
  const auto ask = [&](const Stay& stay, std::ptrdiff_t which, const std::string& subject,
                       std::string_view when) {
    const auto slow = is_slow(history, change, stay, which);
    if (slow)
      told.push_back(fmt::format("{} {} {}", subject, *slow ? "was slow too" : "was well", when));
    return slow;
  };
  std::optional<bool> slow_before;
  std::optional<bool> slow_later;
  std::optional<bool> successor_slow;
  const auto earlier = std::find_if(std::make_reverse_iterator(here), stays.rend(),
                                    [&](const Stay& s) { return s.uuid == change.uuid; });
  if (earlier != stays.rend() && here->from > change.last_before)
    slow_before = ask(*earlier, -1, "this card",
                      fmt::format("in {}, where it came from", slot_name(history.fleet, *earlier)));
  const auto later =
      std::find_if(here + 1, stays.end(), [&](const Stay& s) { return s.uuid == change.uuid; });
  if (later != stays.end())
    slow_later = ask(*later, runs, "this card",
                     fmt::format("in {} from {}", slot_name(history.fleet, *later),
                                 format_utc(later->from, "%F")));
  const auto successor = std::find_if(here + 1, stays.end(), [&](const Stay& s) {
    return s.node == here->node && s.gpu == here->gpu;
  });
  if (successor != stays.end())
    successor_slow = ask(*successor, runs, "the next card",
                         "in this slot from " + format_utc(successor->from, "%F"));

  const bool follows_card = slow_before == true || slow_later == true;
  if (follows_card != (successor_slow == true)) {
    change.blame = follows_card ? "card" : "slot";
  } else if (!follows_card && slow_later.has_value() != successor_slow.has_value()) {
    change.blame = slow_later ? "slot" : "card";  // The other of the two was well.
  }
  if (told.empty()) return;
  change.moves =
      fmt::format("{}: {}.", change.blame.empty() ? "Cards moved" : "It is the " + change.blame,
                  join(told, ", and "));
}

}  // namespace nodegauge::history
