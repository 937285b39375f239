#include "analysis/series.hpp"

#include <algorithm>
#include <array>
#include <cmath>
#include <numbers>
#include <ranges>
#include <set>
#include <tuple>
#include <unordered_map>

#include "analysis/conditions.hpp"
#include "analysis/disturbance.hpp"
#include "analysis/past.hpp"
#include "analysis/usual_facts.hpp"
#include "base/parallel.hpp"
#include "base/statistics.hpp"

namespace nodegauge::analysis {
namespace {

/// A few figures say little about their spread, so each pool is taken to hold `assumed_figures`
/// more that differ by `assumed_spread`.
constexpr double assumed_spread = 0.02;
constexpr double assumed_figures = 12;

/// From this many nodes on, a GPU slot is held to its own median and not to all slots'.
constexpr std::size_t enough_for_a_slot = 4;
/// A slot is unlike the others from this many standard errors, and this share of their spread,
/// which counts only so far. These and the three above were set on the simulated fleets of
/// docs/figures.md.
constexpr double slot_errors = 3;
constexpr double least_slot_offset = 0.5;
constexpr double widest_slot_spread = 1.25 * assumed_spread;

/// Pairs are wired in different ways, so one pair of GPUs or NUMA nodes says nothing about another.
bool stands_alone(const CaseInfo& info) { return info.other_gpu || (info.numa && !info.plain); }

/// The deviation to expect of a healthy figure, from each figure's distance to its centre.
double spread_of(std::vector<double> distances, std::size_t centres) {
  constexpr double normal_scale = 1.4826;
  const auto count = static_cast<double>(distances.size());
  // A figure that is its own centre is no evidence of a small spread.
  const double free = count - static_cast<double>(centres);
  if (free <= 0) return assumed_spread * std::numbers::sqrt2;
  const auto lower_middle = distances.begin() + (std::ssize(distances) - 1) / 2;
  std::ranges::nth_element(distances, lower_middle);
  const double seen = normal_scale * *lower_middle * count / free;
  const double spread =
      std::sqrt((free * seen * seen + assumed_figures * assumed_spread * assumed_spread) /
                (free + assumed_figures));
  // A centre that rests on a few figures is itself uncertain.
  const bool few = distances.size() < 2 * enough_for_a_slot * centres;
  return std::max(spread, few ? assumed_spread : 0) * std::sqrt(count / free);
}

using Key = std::array<std::uint32_t, 5>;

struct KeyHash {
  std::size_t operator()(const Key& key) const {
    return std::hash<std::string_view>()({reinterpret_cast<const char*>(key.data()), sizeof key});
  }
};

/// A condition that no other node meets.
constexpr std::string_view own_file = ";file=";
std::string apart(const FleetNode& node) {
  return node.may_be_no_peer ? std::string(own_file) + node.name : "";
}

class Builder {
 public:
  explicit Builder(const Fleet& fleet) : fleet_(fleet), last_(fleet.cases.size()) {}

  SeriesTable build() {
    for (const FleetNode& node : fleet_.nodes) add(node);
    sources_.resize(table_.series.size());
    logs_.resize(table_.series.size());
    for (const auto& [slots, nodes] : table_.layouts) {
      for (const Slot& slot : slots) {
        if (slot.series != Slot::not_comparable) sources_[slot.series].emplace_back(&slot, &nodes);
      }
    }
    parallel_for(pools_.size(), [&] { return [&](std::size_t pool) { settle(pools_[pool]); }; });
    for (auto& [key, speeds] : route_speeds_) {
      const auto& [id, setup, bits, rdma] = key;
      table_.routes[{id, setup}].push_back({bits, rdma, upper_median(std::move(speeds))});
    }
    attach_baseline();
    attach_past(fleet_, table_);
    return std::move(table_);
  }

 private:
  /// Where a case's figure went in the node before, as it most likely does again.
  struct Last {
    Key key{};
    std::optional<std::uint32_t> place;
  };
  struct Pool {
    std::vector<std::size_t> series;
    const FleetNode* first_node = nullptr;
    bool several_nodes = false;
  };

  void add(const FleetNode& node) {
    std::vector<Slot> slots;
    slots.reserve(unsorted_.size());
    const Run* run = nullptr;
    for (const CaseResult& figure : latest_figures(node)) {
      if (std::exchange(run, &figure.run()) != &figure.run()) of_run_.clear();
      const CaseInfo& info = fleet_.info(figure);
      Slot& slot = slots.emplace_back(
          Slot{info.order,
               static_cast<std::uint32_t>(std::ranges::find(node.runs, run) - node.runs.begin()),
               static_cast<std::uint32_t>(figure.place()), Slot::not_comparable});
      if (is_cached_by_accident(figure, info)) continue;
      if (info.conditions >= of_run_.size()) of_run_.resize(info.conditions + 1);
      std::optional<std::uint32_t>& conditions = of_run_[info.conditions];
      if (!conditions) conditions = texts_.add(conditions_of(*run, info) + apart(node)).second;
      const std::uint32_t place = slot.series = place_of(node, figure, *conditions);
      ++table_.series[place].count;
      Pool& pool = pools_[table_.series[place].pool];
      pool.several_nodes |=
          pool.first_node != &node || (!info.peer.empty() && pool.series.size() > 1);
      if (!info.path.empty()) add_route(figure, info);
    }
    if (layout_ == nullptr || slots != unsorted_) {
      unsorted_ = slots;
      std::ranges::sort(slots);
      layout_ = &*table_.layouts.try_emplace(std::move(slots)).first;
    }
    table_.slots.push_back(&layout_->first);
    layout_->second.push_back(&node - fleet_.nodes.data());
  }

  std::uint32_t place_of(const FleetNode& node, const CaseResult& figure,
                         std::uint32_t conditions) {
    const Key key{static_cast<std::uint32_t>(node.type), figure.shape().id, figure.shape().setup,
                  conditions, static_cast<std::uint32_t>(figure.unit())};
    Last& last = last_[figure.shape().id];
    if (last.place && last.key == key) return *last.place;
    const auto [place, added] = places_.try_emplace(key, table_.series.size());
    last = {key, place->second};
    if (!added) return place->second;

    const CaseInfo* info = &fleet_.info(figure);
    Key pool_key = key;
    pool_key[1] = texts_.add(info->pool).second;
    const auto [pool, is_new] = pool_places_.try_emplace(pool_key, pools_.size());
    if (is_new) pools_.push_back({.first_node = &node});
    pools_[pool->second].series.push_back(place->second);
    table_.series.push_back(
        {info, node.type, texts_[conditions] + ";" + figure.setup(), figure.unit(), pool->second});
    return place->second;
  }

  void add_route(const CaseResult& figure, const CaseInfo& info) {
    const Mount* mount = find_mount(figure.run(), info.path);
    const Link* link = find_link(figure.run(), figure.text(evidence::link));
    if (mount == nullptr || mount->shared != true) return;
    route_speeds_[{figure.id(), figure.setup(), link ? link->bits_per_second.value_or(0) : 0,
                   figure.text(evidence::transport) == word::rdma}]
        .push_back(figure.speed());
  }

  /// The logarithm of the speed that other nodes let one expect in a series.
  std::optional<double> centre_of(std::size_t place, const Pool& pool,
                                  const Expected& of_pool) const {
    const std::vector<double>& logs = logs_[place];
    const double common = std::log(of_pool.speed);
    const bool alone = stands_alone(*table_.series[place].info);
    if (!pool.several_nodes || (alone && table_.series[place].count == 1)) return std::nullopt;
    // Were each peer a slot of its own, all would be expected to be slow towards a sick one.
    if (!table_.series[place].info->peer.empty()) return common;
    if (logs.size() < enough_for_a_slot) {
      if (alone) return upper_median(logs);
      return logs.size() == 1 ? common : std::min(common, std::ranges::max(logs));
    }
    // All slots together give the steadier centre, unless this one is clearly unlike the rest.
    const double own = upper_median(logs);
    const double chance =
        std::max(least_slot_offset, slot_errors / std::sqrt(static_cast<double>(logs.size())));
    return std::abs(own - common) < chance * std::min(of_pool.spread, widest_slot_spread) ? common
                                                                                          : own;
  }

  /// Figures that others disturbed are no reference while there is one that they did not.
  std::vector<double> logs_of(std::size_t place) const {
    // In a loop of their own, the fetches from many runs overlap.
    std::vector<CaseResult> figures;
    figures.reserve(table_.series[place].count);
    for (const auto& [slot, nodes] : sources_[place]) {
      for (const std::size_t node : *nodes) figures.push_back(slot->in(fleet_.nodes[node]));
    }
    std::vector<double> calm;
    std::vector<double> crowded;
    calm.reserve(figures.size());
    for (const CaseResult& figure : figures) {
      (crowd_of(figure, *table_.series[place].info).counts() ? crowded : calm)
          .push_back(std::log(figure.speed()));
    }
    return calm.empty() ? std::move(crowded) : std::move(calm);
  }

  /// The figures of a pool of pairs, less those of nodes that are slow with every partner. One such
  /// node has a part in two of three nodes' pairs, and suspects are measured most.
  std::vector<double> logs_of_sound_pairs(const Pool& pool) const {
    constexpr double least_share = 0.8;  // Of the usual node's best figure. A guess.
    const auto each_figure = [&](const auto& visit) {
      for (const std::size_t place : pool.series) {
        for (const auto& [slot, nodes] : sources_[place]) {
          for (const std::size_t node : *nodes) {
            visit(fleet_.nodes[node].name, table_.series[place].info->peer,
                  slot->in(fleet_.nodes[node]).speed());
          }
        }
      }
    };
    std::map<std::string_view, double> best;
    each_figure([&](std::string_view node, std::string_view peer, double speed) {
      for (const std::string_view end : {node, peer}) best[end] = std::max(best[end], speed);
    });
    const auto speeds = best | std::views::values;
    const double usual_best = upper_median({speeds.begin(), speeds.end()});
    const double least = least_share * usual_best;
    std::vector<double> logs;
    each_figure([&](std::string_view node, std::string_view peer, double speed) {
      if (best[node] >= least && best[peer] >= least) logs.push_back(std::log(speed));
    });
    // Most pairs cross between switches. Those may be slower by design, but not by so much.
    constexpr double most_oversubscribed = 3;  // A guess.
    if (!logs.empty() && upper_median(logs) < std::log(usual_best / most_oversubscribed))
      std::erase_if(logs, [&](double log) { return log < std::log(least); });
    return logs;
  }

  void settle(const Pool& pool) {
    std::vector<double> all;
    for (const std::size_t place : pool.series) {
      logs_[place] = logs_of(place);
      all.insert(all.end(), logs_[place].begin(), logs_[place].end());
    }
    if (!table_.series[pool.series.front()].info->peer.empty()) all = logs_of_sound_pairs(pool);
    const Expected of_pool{std::exp(upper_median(all)), robust_deviation(all)};

    std::vector<double> distances;
    std::set<double> centres;
    for (const std::size_t place : pool.series) {
      const auto centre = centre_of(place, pool, of_pool);
      if (!centre) continue;
      table_.series[place].peers = Expected{std::exp(*centre)};
      centres.insert(*centre);
      for (const double log : logs_[place]) distances.push_back(std::abs(log - *centre));
    }
    const double spread = spread_of(std::move(distances), centres.size());
    for (const std::size_t place : pool.series) {
      Series& series = table_.series[place];

      series.middle = {std::exp(upper_median(std::move(logs_[place]))), spread};
      if (series.peers) series.peers->spread = spread;
    }
  }

  /// A GPU slot that the baseline lacks is held to the baseline's other slots.
  void attach_baseline() {
    std::map<std::tuple<const BaselineType*, std::string, std::string, Unit>,
             std::vector<const BaselineFigure*>>
        saved;
    for (const NodeType& type : fleet_.types) {
      if (type.baseline == nullptr) continue;
      for (const BaselineFigure& figure : type.baseline->figures) {
        saved[{type.baseline, CaseInfo(figure.id).pool, figure.like, figure.unit}].push_back(
            &figure);
      }
    }
    for (Series& series : table_.series) {
      const BaselineType* type = fleet_.types[series.type].baseline;
      if (type == nullptr) continue;
      auto pool = saved.find({type, series.info->pool, series.like, series.unit});
      if (const auto file = series.like.find(own_file);
          pool == saved.end() && file != std::string::npos)
        pool =
            saved.find({type, series.info->pool, series.like.substr(0, file) + ";", series.unit});
      if (pool == saved.end()) continue;
      std::vector<double> speeds;
      for (const BaselineFigure* figure : pool->second) {
        speeds.push_back(series.turned(figure->median));
        if (figure->id == series.info->id.text())
          series.baseline = Expected{speeds.back(), figure->spread};
      }
      if (!series.baseline && !stands_alone(*series.info)) {
        series.baseline = Expected{upper_median(speeds), pool->second.front()->spread};
      }
    }
  }

  const Fleet& fleet_;
  SeriesTable table_;
  std::vector<Last> last_;                            // By the number of a case id.
  results::Interned<std::string> texts_;              // Conditions and pools.
  std::vector<std::optional<std::uint32_t>> of_run_;  // By `CaseInfo::conditions`.
  std::unordered_map<Key, std::uint32_t, KeyHash> places_;
  std::unordered_map<Key, std::size_t, KeyHash> pool_places_;
  std::vector<Pool> pools_;
  std::vector<Slot> unsorted_;  // Of the node before, and its layout.
  std::pair<const std::vector<Slot>, std::vector<std::size_t>>* layout_ = nullptr;
  // For each series: a slot and the nodes that have it, and while its pool is settled, the
  // logarithms of its speeds.
  std::vector<std::vector<std::pair<const Slot*, const std::vector<std::size_t>*>>> sources_;
  std::vector<std::vector<double>> logs_;
  std::map<std::tuple<std::string, std::string, double, bool>, std::vector<double>> route_speeds_;
};

}  // namespace

SeriesTable build_series(const Fleet& fleet) { return Builder(fleet).build(); }

Baseline make_baseline(const Fleet& fleet, const SeriesTable& table) {
  Baseline baseline;
  for (const NodeType& type : fleet.types) {
    baseline.push_back(
        {type.name, fleet.nodes[type.nodes.front()].described().node.cpu.model, type.usual});
  }
  for (const Series& series : table.series) {
    const Expected expected = series.peers.value_or(series.middle);
    baseline[series.type].figures.push_back({series.info->id.text(), series.like, series.unit,
                                             series.turned(expected.speed), expected.spread});
  }
  for (BaselineType& type : baseline) {
    std::ranges::sort(type.figures, {},
                      [](const BaselineFigure& f) { return std::tie(f.id, f.like, f.unit); });
  }
  return baseline;
}

}  // namespace nodegauge::analysis
