#include "analysis/common_ends.hpp"

#include <algorithm>
#include <cstdint>
#include <numeric>
#include <optional>

namespace nodegauge::analysis {
namespace {

// With these, two bad pairs of two are just enough among three nodes, and three of sixteen never
// are. docs/figures.md has the rates that they give.

/// An end is blamed if a sound one would be so unlucky less often than this.
constexpr double least_chance = 2e-3;
/// A few good pairs do not show that paths never fail, so so many more are assumed, and so many
/// bad.
constexpr double assumed_pairs = 5;
constexpr double assumed_bad = 0.2;
/// How many pairs at the common rate a partner's own are weighed against.
constexpr double common_weight = 2;

struct Tally {
  double bad = 0;
  double all = 0;

  void add(bool is_bad, double count = 1) {
    bad += is_bad ? count : 0;
    all += count;
  }
};

/// The chance that at least `count` of some independent events occur.
double chance_of_at_least(std::size_t count, const std::vector<double>& chances) {
  std::vector<double> exactly{1};
  for (const double chance : chances) {
    exactly.push_back(0);
    for (std::size_t n = exactly.size() - 1; n > 0; --n)
      exactly[n] = exactly[n] * (1 - chance) + exactly[n - 1] * chance;
    exactly[0] *= 1 - chance;
  }
  return std::accumulate(exactly.begin() + static_cast<std::ptrdiff_t>(count), exactly.end(), 0.0);
}

class EdgeCounts {
 public:
  EdgeCounts(std::size_t ends, const std::vector<Edge>& edges)
      : own_(ends), sound_(ends), partners_(ends) {
    for (const Edge& edge : edges) {
      for (const auto& [end, other] :
           {std::pair(edge.first, edge.second), std::pair(edge.second, edge.first)}) {
        own_[end].add(edge.bad);
        partners_[end].emplace_back(other, edge.bad);
      }
    }
    for (const Edge& edge : edges) {
      if (is_hopeless(edge.first) || is_hopeless(edge.second)) continue;
      for (Tally* tally : {&sound_[edge.first], &sound_[edge.second], &common_})
        tally->add(edge.bad);
    }
  }

  std::optional<CommonEnd> judge(std::size_t end) const {
    if (own_[end].bad < 2) return std::nullopt;
    const double common = (common_.bad - sound_[end].bad + assumed_bad) /
                          (common_.all - sound_[end].all + assumed_pairs);
    std::vector<double> chances;
    std::size_t bad = 0;
    for (const auto& [other, is_bad] : partners_[end]) {
      if (is_hopeless(other)) continue;
      Tally elsewhere = sound_[other];
      if (!is_hopeless(end)) elsewhere.add(is_bad, -1);
      if (is_bad && elsewhere.bad == elsewhere.all) continue;  // It may be the partner's fault.
      chances.push_back(std::max(
          common, (elsewhere.bad + common_weight * common) / (elsewhere.all + common_weight)));
      bad += is_bad ? 1 : 0;
    }
    if (bad < 2 || 2 * bad <= chances.size() || chance_of_at_least(bad, chances) >= least_chance)
      return std::nullopt;
    return CommonEnd{end, bad, chances.size()};
  }

 private:
  /// Its pairs say nothing of its partners, nor of how often a path is bad.
  bool is_hopeless(std::size_t end) const {
    return own_[end].bad >= 2 && own_[end].bad >= 0.9 * own_[end].all;
  }

  std::vector<Tally> own_;
  std::vector<Tally> sound_;  // Without the pairs of hopeless ends.
  Tally common_;              // The same.
  std::vector<std::vector<std::pair<std::size_t, bool>>> partners_;
};

}  // namespace

std::vector<CommonEnd> common_ends(std::size_t ends, std::vector<Edge> edges) {
  std::vector<Edge> good = edges;
  std::erase_if(good, [](const Edge& edge) { return edge.bad; });
  std::vector<CommonEnd> blamed;
  std::vector<bool> is_blamed(ends);
  // Without the pairs of those that are blamed, others may stand out.
  for (std::size_t known = SIZE_MAX; known != blamed.size();) {
    known = blamed.size();
    const EdgeCounts counts(ends, edges);
    for (std::size_t end = 0; end < ends; ++end) {
      if (const auto found = counts.judge(end)) {
        blamed.push_back(*found);
        is_blamed[end] = true;
      }
    }
    std::erase_if(
        edges, [&](const Edge& edge) { return is_blamed[edge.first] || is_blamed[edge.second]; });
  }
  // Two that are well with each other and with few else have a switch in common, and no fault each.
  std::vector<bool> has_a_mate(ends);
  for (const Edge& edge : good) {
    if (is_blamed[edge.first] && is_blamed[edge.second])
      has_a_mate[edge.first] = has_a_mate[edge.second] = true;
  }
  std::erase_if(blamed, [&](const CommonEnd& each) { return has_a_mate[each.end]; });
  return blamed;
}

}  // namespace nodegauge::analysis
