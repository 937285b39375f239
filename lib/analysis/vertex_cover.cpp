#include "analysis/vertex_cover.hpp"

#include <algorithm>
#include <map>
#include <set>

namespace nodegauge::analysis {
namespace {

using Neighbours = std::map<int, std::set<int>>;

/// Branch and bound. Its first descent is the greedy choice.
class CoverSearch {
 public:
  std::vector<int> best;
  bool gave_up = false;

  void search(Neighbours graph, std::vector<int> taken) {
    constexpr std::size_t most_work = 3'000'000;  // About a second.
    while (true) {
      take_beside_leaves(graph, taken);
      if (graph.empty()) break;
      if (!best.empty() && taken.size() + disjoint_paths(graph) >= best.size()) return;
      const auto busiest =
          std::ranges::max_element(graph, {}, [](const auto& node) { return node.second.size(); });
      for (const auto& [node, others] : graph) work_ += others.size();
      if (work_ < most_work) {
        // Either it is left out, and then all of its neighbours are taken, or it is taken.
        Neighbours rest = graph;
        std::vector<int> with_it = taken;
        take(busiest->first, rest, with_it);
        search(std::move(rest), std::move(with_it));
        for (const int other : std::set(busiest->second)) take(other, graph, taken);
        continue;
      }
      gave_up = true;
      if (!best.empty()) return;
      take(busiest->first, graph, taken);
    }
    if (best.empty() || taken.size() < best.size()) best = std::move(taken);
  }

 private:
  static void take(int node, Neighbours& graph, std::vector<int>& taken) {
    const auto entry = graph.extract(node);
    if (!entry) return;
    taken.push_back(node);
    for (const int other : entry.mapped()) {
      graph[other].erase(node);
      if (graph[other].empty()) graph.erase(other);
    }
  }

  /// The neighbour of a node with one path is never the worse choice.
  static void take_beside_leaves(Neighbours& graph, std::vector<int>& taken) {
    const auto is_leaf = [](const auto& node) { return node.second.size() == 1; };
    for (auto leaf = std::ranges::find_if(graph, is_leaf); leaf != graph.end();
         leaf = std::ranges::find_if(graph, is_leaf))
      take(*leaf->second.begin(), graph, taken);
  }

  /// Each needs a node of its own.
  static std::size_t disjoint_paths(const Neighbours& graph) {
    std::set<int> used;
    for (const auto& [node, others] : graph) {
      const auto free = std::ranges::find_if(others, [&](int n) { return !used.contains(n); });
      if (!used.contains(node) && free != others.end()) used.insert({node, *free});
    }
    return used.size() / 2;
  }

  std::size_t work_ = 0;
};

}  // namespace

Cover smallest_cover(const std::vector<std::pair<std::string, std::string>>& paths) {
  std::set<std::string> sorted;
  for (const auto& [first, second] : paths) sorted.insert({first, second});
  const std::vector<std::string> names(sorted.begin(), sorted.end());
  const auto number = [&](const std::string& name) {
    return static_cast<int>(std::ranges::lower_bound(names, name) - names.begin());
  };
  Neighbours graph;
  for (const auto& [first, second] : paths) {
    if (first == second) continue;
    graph[number(first)].insert(number(second));
    graph[number(second)].insert(number(first));
  }
  CoverSearch search;
  search.search(std::move(graph), {});
  Cover cover{.proven = !search.gave_up};
  for (const int node : search.best) cover.nodes.push_back(names[node]);
  return cover;
}

}  // namespace nodegauge::analysis
