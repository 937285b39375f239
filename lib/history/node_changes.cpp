#include <algorithm>
#include <cmath>
#include <map>
#include <set>
#include <tuple>

#include "history/grouping.hpp"

namespace nodegauge::history {
namespace {

/// Its figure follows those of the parts that it uses.
bool is_composite(const CaseInfo& info) {
  return info.peer.empty() &&
         (info.kind == Kind::scaling || info.kind == Kind::collective || info.kind == Kind::feed);
}

bool is_beside(const Change& change, const Event& event) {
  const Event& lead = change.events.front();
  return lead.falls() == event.falls() && event.may_lie_in(lead.since(), lead.settled());
}

/// The GPU that most of the pairs which changed with `pair` include.
Component common_gpu(const Event& pair, const std::vector<Event>& events) {
  const CaseInfo& info = *pair.track->info;
  const auto pairs_with = [&](int gpu) {
    return std::ranges::count_if(events, [&](const Event& other) {
      return other.track->info->other_gpu && other.track->info->involves(gpu) &&
             other.may_lie_in(pair.since(), pair.settled());
    });
  };
  return {id_key::gpu,
          pairs_with(*info.other_gpu) > pairs_with(*info.gpu) ? *info.other_gpu : *info.gpu};
}

bool accounts_for(const Change& change, const Event& event, const Component& part) {
  const CaseInfo& info = *event.track->info;
  if (!is_beside(change, event)) return false;
  if (info.gpu && info.other_gpu)
    return change.component == Component(id_key::gpu, *info.gpu) ||
           change.component == Component(id_key::gpu, *info.other_gpu);
  return change.component == part || is_composite(info);
}

/// A change of most GPUs, or of most NUMA nodes, is one of the node.
void merge_parts(std::vector<Change>& changes, const IdKey& kind, std::size_t count) {
  for (std::size_t i = 0; i < changes.size(); ++i) {
    if (!changes[i].component.is(kind)) continue;
    const Change first = changes[i];
    const auto is_alike = [&](const Change& other) {
      // A card that lost far more than the rest has a fault of its own.
      const double sizes = other.events.front().shift->size() / first.events.front().shift->size();
      return other.component.is(kind) && is_beside(first, other.events.front()) && sizes > 0.4 &&
             sizes < 2.5;
    };
    const auto alike = static_cast<std::size_t>(std::ranges::count_if(changes, is_alike));
    if (alike < 2 || 2 * alike <= count) continue;
    for (Change& change : changes) {
      if (is_alike(change)) change.component = {};
    }
  }
}

void merge_whole_node(std::vector<Change>& changes) {
  std::vector<Change> merged;
  for (Change& change : changes) {
    const auto same = std::ranges::find_if(merged, [&](const Change& other) {
      return other.component.is_node() && change.component.is_node() &&
             is_beside(other, change.events.front());
    });
    if (same == merged.end()) {
      merged.push_back(std::move(change));
    } else {
      same->events.insert(same->events.end(), change.events.begin(), change.events.end());
    }
  }
  changes = std::move(merged);
}

/// The place in the first event's track at which a step fits all of the events best.
std::size_t joint_place(const std::vector<Event>& events) {
  const Event& lead = events.front();
  if (lead.shift->drift) return lead.shift->at;
  const auto misfit_at = [](const Event& event, std::int64_t time) {
    const Shift& shift = *event.shift;
    for (std::size_t i = 0; i < shift.misfit.size(); ++i) {
      if (shift.at + i - 1 < event.track->runs.size() &&
          event.track->time(shift.at + i - 1) == time)
        return shift.misfit.at(i);
    }
    return std::ranges::max(shift.misfit);
  };
  std::map<double, std::size_t> places;
  for (const std::size_t place : {lead.shift->at, lead.shift->at - 1, lead.shift->at + 1}) {
    if (place == 0 || place >= lead.track->runs.size()) continue;
    double misfit = 0;
    for (const Event& event : events) misfit += misfit_at(event, lead.track->time(place));
    places.emplace(misfit, place);
  }
  return places.begin()->second;
}

void date(Change& change, const analysis::FleetNode& node) {
  const Shift& shift = *change.events.front().shift;
  const Track& track = change.lead();
  const std::size_t at = joint_place(change.events);
  change.drift = shift.drift;
  change.before = shift.before;
  change.after = shift.after;
  change.last_before = track.time(at - 1);
  change.since = change.latest = track.time(at);
  if (shift.undone) change.until = track.time(*shift.undone);
  const auto [before, after] = change.events.front().onset(at);
  change.facts =
      analysis::bearing_on(analysis::changed_facts(node, *before, *after), change.component);
}

}  // namespace

bool shows_better(const Event& first, const Event& second) {
  const auto weight = [](const Event& event) {
    const CaseInfo& info = *event.track->info;
    return std::tuple(!is_composite(info), !info.other_gpu, info.tolerance.quorum == 0,
                      std::abs(event.shift->size()) / event.track->noise);
  };
  return weight(first) > weight(second);
}

std::vector<Change> node_changes(const analysis::FleetNode& node, std::vector<Event> events) {
  std::ranges::stable_sort(events, shows_better);
  std::vector<Change> changes;
  std::set<int> gpus;
  for (const Event& event : events) {
    const CaseInfo& info = *event.track->info;
    if (info.gpu) gpus.insert(*info.gpu);
    const Component part = info.peer.empty() ? info.component : Component(id_key::peer, info.peer);
    auto change = std::ranges::find_if(changes, [&](const Change& each) {
      // Two shifts of one figure are two changes, however close.
      return accounts_for(each, event, part) &&
             std::ranges::count(each.events, event.track, &Event::track) == 0;
    });
    if (change == changes.end()) {
      change = changes.insert(
          change,
          {{event.track->node}, info.gpu && info.other_gpu ? common_gpu(event, events) : part});
    }
    change->events.push_back(event);
  }
  merge_parts(changes, id_key::gpu, std::max(gpus.size(), node.gpus().size()));
  merge_parts(changes, id_key::numa, node.described().node.numa.size());
  merge_whole_node(changes);
  for (Change& change : changes) date(change, node);
  return changes;
}

}  // namespace nodegauge::history
