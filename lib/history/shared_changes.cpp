// Changes that the nodes of a type share, which no peer can show.

#include <algorithm>
#include <cmath>
#include <functional>
#include <limits>
#include <map>
#include <set>

#include "analysis/usual_facts.hpp"
#include "base/statistics.hpp"
#include "history/grouping.hpp"

namespace nodegauge::history {
namespace {

using analysis::FactChange;
using Events = std::vector<Event>;
using Nodes = std::set<std::size_t>;
/// A fact's name and its new value.
using Upgrade = std::pair<std::string, std::string>;

constexpr std::int64_t for_ever = std::numeric_limits<std::int64_t>::max();

template <class Number>
double median_over(const Events& events, const Number& number) {
  std::vector<double> numbers;
  for (const Event& event : events)
    numbers.push_back(static_cast<double>(std::invoke(number, event)));
  return analysis::upper_median(std::move(numbers));
}

double size_of(const Event& event) { return std::abs(event.shift->size()); }

Nodes nodes_of(const Events& events) {
  Nodes nodes;
  for (const Event& event : events) nodes.insert(event.track->node);
  return nodes;
}

template <class Which>
Events take_events(Events& events, const Which& which) {
  const auto rest =
      std::ranges::stable_partition(events, [&](const Event& event) { return !which(event); });
  Events taken(rest.begin(), rest.end());
  events.erase(rest.begin(), rest.end());
  return taken;
}

/// The time at which most nodes may have changed.
std::int64_t busiest_time(const Events& events) {
  std::map<std::int64_t, std::vector<std::pair<std::size_t, int>>> edges;
  for (const Event& event : events) {
    edges[event.last_before() + 1].emplace_back(event.track->node, 1);
    edges[event.settled() + 1].emplace_back(event.track->node, -1);
  }
  std::map<std::size_t, int> open;
  std::pair<std::size_t, std::int64_t> busiest;
  for (const auto& [time, of_nodes] : edges) {
    for (const auto& [node, step] : of_nodes) {
      open[node] += step;
      if (open[node] == 0) open.erase(node);
    }
    if (open.size() > busiest.first) busiest = {open.size(), time};
  }
  return busiest.second;
}

/// Groups the events of one pool and direction.
class PoolGrouper {
 public:
  PoolGrouper(const History& history, const analysis::NodeType& type)
      : history_(history), type_(type) {}

  std::vector<Change> take(Events& events) {
    std::vector<Change> changes;
    Events own;
    while (nodes_of(events).size() > 1) {
      const std::int64_t time = busiest_time(events);
      Events at_once = take_events(
          events, [&](const Event& e) { return e.last_before() < time && time <= e.settled(); });
      if (nodes_of(at_once).size() < 2) {
        events.insert(events.end(), at_once.begin(), at_once.end());
        break;
      }
      if (auto change = at_one_time(at_once, time)) {
        for (Events* rest : {&at_once, &events, &own}) absorb(*change, *rest, time);
        if (!change->events.empty()) changes.push_back(std::move(*change));
      }
      own.insert(own.end(), at_once.begin(), at_once.end());
    }
    events.insert(events.end(), own.begin(), own.end());
    while (auto change = with_one_upgrade(events)) changes.push_back(std::move(*change));
    for (Change& change : changes) settle(change);
    return changes;
  }

 private:
  const std::vector<FactChange>& facts_between(std::size_t node, const Run& before,
                                               const Run& after) {
    const auto [known, added] = facts_.try_emplace({&before, &after});
    if (added) known->second = analysis::changed_facts(history_.fleet.nodes[node], before, after);
    return known->second;
  }

  const std::vector<FactChange>& facts_of(const Event& event) {
    const auto [before, after] = event.onset(event.shift->at);
    return facts_between(event.track->node, *before, *after);
  }

  static bool holds(const std::vector<FactChange>& facts, const Upgrade& upgrade) {
    return std::ranges::any_of(
        facts, [&](const FactChange& fact) { return Upgrade(fact.name, fact.to) == upgrade; });
  }

  std::map<Upgrade, Nodes> upgrades_in(const Events& events) {
    std::map<Upgrade, Nodes> upgrades;
    for (const Event& event : events) {
      for (const FactChange& fact : facts_of(event))
        upgrades[{fact.name, fact.to}].insert(event.track->node);
    }
    return upgrades;
  }

  /// Those that most of the events' nodes had.
  std::vector<FactChange> common_facts(const Events& events) {
    const std::size_t nodes = nodes_of(events).size();
    std::vector<FactChange> common;
    for (const auto& [upgrade, with] : upgrades_in(events)) {
      if (2 * with.size() <= nodes) continue;
      for (const Event& event : events) {
        if (event.track->node != *with.begin() || !holds(facts_of(event), upgrade)) continue;
        std::ranges::copy_if(
            facts_of(event), std::back_inserter(common),
            [&, &wanted = upgrade](const FactChange& fact) { return holds({fact}, wanted); });
        break;
      }
    }
    return common;
  }

  /// Near the least shift that counts, only some nodes show one. So what decides is how all of the
  /// type's figures moved at that time.
  std::optional<Change> at_one_time(const Events& events, std::int64_t time) {
    constexpr std::ptrdiff_t runs_on_each_side = 4;
    Change change{
        .drift = 2 * std::ranges::count_if(events, [](const Event& e) { return e.shift->drift; }) >
                 std::ssize(events)};
    change.last_before = change.drift
                             ? static_cast<std::int64_t>(median_over(events, &Event::last_before))
                             : time - 1;
    change.latest =
        change.drift ? static_cast<std::int64_t>(median_over(events, &Event::settled)) : time;
    const auto lasted = static_cast<std::ptrdiff_t>(
        median_over(events, [](const Event& e) { return e.shift->lasted; }));
    const double sign = events.front().falls() ? -1 : 1;
    const double least = median_over(events, size_of) / 2;
    std::vector<double> moves;
    for (const std::size_t node : type_.nodes) {
      std::vector<double> own;
      for (const Track& track : history_.tracks[node]) {
        if (track.pool != events.front().track->pool) continue;
        const auto before = track.level(0, change.last_before, -runs_on_each_side);
        const auto after =
            track.level(change.latest, for_ever, std::min(lasted, runs_on_each_side));
        if (before && after) own.push_back(sign * (*after - *before));
      }
      if (own.empty()) continue;
      moves.push_back(median(own));
      if (moves.back() >= least) change.nodes.push_back(node);
    }
    if (2 * change.nodes.size() <= moves.size() || change.nodes.size() < 2) return std::nullopt;
    change.after = sign * 2 * least;
    change.facts = common_facts(events);
    return change;
  }

  /// Takes the events of that time or with its facts, unless they are so much larger that the node
  /// has a fault of its own too.
  void absorb(Change& change, Events& events, std::int64_t time) {
    const Events taken = take_events(events, [&](const Event& event) {
      if (size_of(event) > 1.5 * std::abs(change.after) + 4 * event.track->noise) return false;
      if (event.may_lie_in(std::min(time, change.last_before + 1), std::max(time, change.latest)))
        return true;
      return std::ranges::any_of(change.facts, [&](const FactChange& fact) {
        return holds(facts_between(event.track->node, event.earliest(), event.latest()),
                     {fact.name, fact.to});
      });
    });
    change.events.insert(change.events.end(), taken.begin(), taken.end());
  }

  std::size_t nodes_that_had(const Upgrade& upgrade) {
    return std::ranges::count_if(type_.nodes, [&](std::size_t node) {
      const std::vector<const Run*>& runs = history_.fleet.nodes[node].runs;
      return std::ranges::adjacent_find(runs, [&](const Run* before, const Run* after) {
               return holds(facts_between(node, *before, *after), upgrade);
             }) != runs.end();
    });
  }

  /// An upgrade that reached a few nodes, or one after another, and moved most of those.
  std::optional<Change> with_one_upgrade(Events& events) {
    for (const auto& [upgrade, nodes] : upgrades_in(events)) {
      if (nodes.size() < 2 || 2 * nodes.size() <= nodes_that_had(upgrade)) continue;
      Change change{.events = take_events(events, [&, &wanted = upgrade](const Event& event) {
                      return holds(
                          facts_between(event.track->node, event.earliest(), event.latest()),
                          wanted);
                    })};
      if (change.events.empty()) continue;
      change.facts = common_facts(change.events);
      return change;
    }
    return std::nullopt;
  }

  void settle(Change& change) {
    Events& events = change.events;
    Nodes nodes = nodes_of(events);
    nodes.insert(change.nodes.begin(), change.nodes.end());
    change.nodes.assign(nodes.begin(), nodes.end());
    change.before = median_over(events, [](const Event& e) { return e.shift->before; });
    change.after =
        change.before + median_over(events, [](const Event& e) { return e.shift->size(); });
    std::ranges::stable_sort(events, {}, &Event::since);
    // An event whose run brought the change of fact is dated for certain.
    Events sure;
    std::ranges::copy_if(events, std::back_inserter(sure), [&](const Event& event) {
      return !change.drift && !change.facts.empty() &&
             holds(facts_of(event), {change.facts.front().name, change.facts.front().to});
    });
    const Event& first = sure.empty() ? events[events.size() / 2] : sure.front();
    change.last_before = first.last_before();
    change.since = first.since();
    change.latest = sure.empty() || sure.back().last_before() < first.since() ? first.since()
                                                                              : sure.back().since();
    const double until = median_over(events, [](const Event& e) {
      return e.shift->undone ? e.track->time(*e.shift->undone) : for_ever;
    });
    if (until < static_cast<double>(for_ever)) change.until = static_cast<std::int64_t>(until);
    std::ranges::stable_sort(events, {}, [&](const Event& e) {
      return std::abs(e.shift->size() - (change.after - change.before));
    });
    const Component& part = change.lead().info->component;
    if (std::ranges::all_of(events,
                            [&](const Event& e) { return e.track->info->component == part; }))
      change.component = part;
  }

  const History& history_;
  const analysis::NodeType& type_;
  std::map<std::pair<const Run*, const Run*>, std::vector<FactChange>> facts_;
};

bool is_same_change(const Change& first, const Change& second) {
  const bool same_fact =
      !first.facts.empty() && std::ranges::count(second.facts, first.facts.front()) > 0;
  return first.falls() == second.falls() && first.lead().pool != second.lead().pool &&
         (same_fact || (first.last_before < second.since && second.last_before < first.since) ||
          (first.drift && second.drift));
}

}  // namespace

std::vector<Change> take_shared_changes(const History& history, const analysis::NodeType& type,
                                        std::vector<Event>& events) {
  if (type.nodes.size() < 2) return {};
  std::map<std::pair<std::size_t, bool>, Events> by_pool;
  for (const Event& event : std::exchange(events, {}))
    by_pool[{event.track->pool, event.falls()}].push_back(event);
  PoolGrouper grouper(history, type);
  std::vector<Change> of_pools;
  for (auto& [pool, own] : by_pool) {
    std::ranges::move(grouper.take(own), std::back_inserter(of_pools));
    events.insert(events.end(), own.begin(), own.end());
  }
  std::ranges::stable_sort(of_pools, [](const Change& a, const Change& b) {
    return shows_better(a.events.front(), b.events.front());
  });
  std::vector<Change> changes;
  for (Change& change : of_pools) {
    const auto same = std::ranges::find_if(
        changes, [&](const Change& other) { return is_same_change(other, change); });
    if (same == changes.end()) {
      changes.push_back(std::move(change));
      continue;
    }
    same->events.insert(same->events.end(), change.events.begin(), change.events.end());
    Nodes nodes(same->nodes.begin(), same->nodes.end());
    nodes.insert(change.nodes.begin(), change.nodes.end());
    same->nodes.assign(nodes.begin(), nodes.end());
    if (same->component != change.component) same->component = {};
  }
  return changes;
}

}  // namespace nodegauge::history
