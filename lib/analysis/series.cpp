#include "analysis/series.hpp"

#include <algorithm>
#include <array>
#include <cmath>
#include <numbers>
#include <set>
#include <tuple>
#include <unordered_map>

#include "analysis/conditions.hpp"
#include "analysis/usual_facts.hpp"
#include "base/statistics.hpp"

namespace nodegauge::analysis {
namespace {

/// A few figures say little about their spread, so each pool is taken to hold `assumed_figures`
/// more that differ by `assumed_spread`.
constexpr double assumed_spread = 0.02;
constexpr double assumed_figures = 12;

/// From this many nodes on, a GPU slot is held to its own median and not to all slots'.
constexpr std::size_t enough_for_a_slot = 4;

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

/// Numbers texts in the order in which they are first seen.
class Numbering {
 public:
  std::uint32_t operator()(const std::string& text) {
    const auto [entry, added] = numbers_.emplace(text, static_cast<std::uint32_t>(texts_.size()));
    if (added) texts_.push_back(text);
    return entry->second;
  }
  const std::string& text(std::uint32_t number) const { return texts_[number]; }

 private:
  std::unordered_map<std::string, std::uint32_t> numbers_;
  std::vector<std::string> texts_;
};

class Builder {
 public:
  explicit Builder(const Fleet& fleet) : fleet_(fleet), known_(fleet.runs.names->size()) {}

  SeriesTable build() {
    for (const FleetNode& node : fleet_.nodes) add(node);
    for (const Pool& pool : pools_) settle(pool);
    for (auto& [key, speeds] : route_speeds_) {
      const auto& [id, setup, bits, rdma] = key;
      table_.routes[{id, setup}].push_back({bits, rdma, upper_median(std::move(speeds))});
    }
    attach_baseline();
    return std::move(table_);
  }

 private:
  struct Known {
    const CaseInfo* info = nullptr;
    std::uint32_t conditions_key = 0;
  };
  struct Pool {
    std::vector<std::size_t> series;
    const FleetNode* first_node = nullptr;
    bool several_nodes = false;
  };

  const Known& describe(const Figure& figure) {
    Known& known = known_[figure.packed().id];
    if (known.info == nullptr) {
      known.info = &table_.cases.emplace_back(describe_case(figure.id()));
      known.conditions_key = keys_(conditions_key(*known.info));
    }
    return known;
  }

  void add(const FleetNode& node) {
    std::vector<std::uint32_t>& places = table_.places.emplace_back();
    std::unordered_map<std::uint32_t, std::uint32_t> conditions;  // Of `run`, by key.
    const Run* run = nullptr;
    const std::vector<Figure> figures = latest_figures(node);
    places.reserve(figures.size());
    for (const Figure& figure : figures) {
      if (std::exchange(run, &figure.run()) != &figure.run()) conditions.clear();
      const Known& known = describe(figure);
      if (is_cached_by_accident(figure, *known.info)) {
        places.push_back(SeriesTable::not_comparable);
        continue;
      }
      const auto [like, added] = conditions.try_emplace(known.conditions_key);
      if (added) like->second = conditions_(conditions_of(*run, *known.info));
      const std::uint32_t place = place_of(node, figure, like->second);
      places.push_back(place);
      ++table_.series[place].count;
      const bool crowded = crowd_of(figure, *known.info).counts();
      (crowded ? crowded_logs_ : logs_)[place].push_back(std::log(figure.speed()));
      Pool& pool = pools_[table_.series[place].pool];
      pool.several_nodes |= pool.first_node != &node;
      if (!known.info->path.empty()) add_route(figure, *known.info);
    }
  }

  std::uint32_t place_of(const FleetNode& node, const Figure& figure, std::uint32_t conditions) {
    const results::PackedCase& packed = figure.packed();
    const Key key{static_cast<std::uint32_t>(node.type), packed.id, packed.setup, conditions,
                  packed.unit};
    const auto [place, added] = places_.try_emplace(key, table_.series.size());
    if (!added) return place->second;

    const CaseInfo* info = describe(figure).info;
    Key pool_key = key;
    pool_key[1] = keys_(info->pool);
    const auto [pool, is_new] = pool_places_.try_emplace(pool_key, pools_.size());
    if (is_new) pools_.push_back({.first_node = &node});
    pools_[pool->second].series.push_back(place->second);
    table_.series.push_back({info, node.type, conditions_.text(conditions) + ";" + figure.setup(),
                             figure.unit(), pool->second});
    logs_.emplace_back();
    crowded_logs_.emplace_back();
    return place->second;
  }

  void add_route(const Figure& figure, const CaseInfo& info) {
    const Mount* mount = find_mount(figure.run(), info.path);
    const Link* link = find_link(figure.run(), figure.text("link"));
    if (mount == nullptr || mount->shared != true) return;
    route_speeds_[{figure.id(), figure.setup(), link ? link->bits_per_second.value_or(0) : 0,
                   figure.text("transport") == "rdma"}]
        .push_back(figure.speed());
  }

  /// The logarithm of the speed that other nodes let one expect in a series.
  std::optional<double> centre_of(std::size_t place, const Pool& pool, const Norm& of_pool) const {
    const std::vector<double>& logs = logs_[place];
    const double common = std::log(of_pool.speed);
    const bool alone = stands_alone(*table_.series[place].info);
    if (!pool.several_nodes || (alone && table_.series[place].count == 1)) return std::nullopt;
    if (logs.size() < enough_for_a_slot) {
      if (alone) return upper_median(logs);
      return logs.size() == 1 ? common : std::min(common, std::ranges::max(logs));
    }
    // All slots together give the steadier centre, unless this one is clearly unlike the rest.
    const double own = upper_median(logs);
    const double chance = std::max(0.5, 3 / std::sqrt(static_cast<double>(logs.size())));
    return std::abs(own - common) < chance * std::min(of_pool.spread, 1.25 * assumed_spread)
               ? common
               : own;
  }

  void settle(const Pool& pool) {
    std::vector<double> all;
    for (const std::size_t place : pool.series) {
      // Figures that others disturbed are no reference while there is one that they did not.
      if (logs_[place].empty()) logs_[place] = std::move(crowded_logs_[place]);
      all.insert(all.end(), logs_[place].begin(), logs_[place].end());
    }
    const Norm of_pool{std::exp(upper_median(all)), robust_deviation(all)};

    std::vector<double> distances;
    std::set<double> centres;
    for (const std::size_t place : pool.series) {
      const auto centre = centre_of(place, pool, of_pool);
      if (!centre) continue;
      table_.series[place].peers = Norm{std::exp(*centre)};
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
        saved[{type.baseline, describe_case(figure.id).pool, figure.like, figure.unit}].push_back(
            &figure);
      }
    }
    for (Series& series : table_.series) {
      const auto pool = saved.find(
          {fleet_.types[series.type].baseline, series.info->pool, series.like, series.unit});
      if (pool == saved.end()) continue;
      std::vector<double> speeds;
      for (const BaselineFigure* figure : pool->second) {
        speeds.push_back(series.turned(figure->median));
        if (figure->id == series.info->id) series.baseline = Norm{speeds.back(), figure->spread};
      }
      if (!series.baseline && !stands_alone(*series.info)) {
        series.baseline = Norm{upper_median(speeds), pool->second.front()->spread};
      }
    }
  }

  const Fleet& fleet_;
  SeriesTable table_;
  std::vector<Known> known_;  // By the number of a case id.
  Numbering keys_;
  Numbering conditions_;
  std::unordered_map<Key, std::uint32_t, KeyHash> places_;
  std::unordered_map<Key, std::size_t, KeyHash> pool_places_;
  std::vector<Pool> pools_;
  std::vector<std::vector<double>> logs_;  // Of each series' speeds.
  std::vector<std::vector<double>> crowded_logs_;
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
    const Norm norm = series.peers.value_or(series.middle);
    baseline[series.type].figures.push_back(
        {series.info->id, series.like, series.unit, series.turned(norm.speed), norm.spread});
  }
  for (BaselineType& type : baseline) {
    std::ranges::sort(type.figures, {},
                      [](const BaselineFigure& f) { return std::tie(f.id, f.like, f.unit); });
  }
  return baseline;
}

}  // namespace nodegauge::analysis
