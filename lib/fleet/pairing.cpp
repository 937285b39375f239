#include "fleet/pairing.hpp"

#include <algorithm>

#include "analysis/host_list.hpp"

namespace nodegauge::fleet {
namespace {

class RoundPlanner {
 public:
  RoundPlanner(const std::vector<std::string>& nodes, const Standing& standing)
      : nodes_(nodes), standing_(standing) {
    for (const auto& [pair, meeting] : standing.met) {
      count(pair.first, pair.second, !meeting.fault.empty());
      count(pair.second, pair.first, !meeting.fault.empty());
    }
    // Neighbours by name often share a switch, so the first round pairs nodes that are far apart.
    if (!standing.met.empty()) return;
    const std::size_t half = (nodes.size() + 1) / 2;
    for (std::size_t i = 0; i < nodes.size(); ++i) nodes_[i] = nodes[i / 2 + i % 2 * half];
  }

  std::vector<Pair> plan() && {
    std::ranges::stable_sort(nodes_, {}, [&](const std::string& node) { return tests_of(node); });
    const auto suspect = [&](const std::string& node) { return is_suspect(node); };
    const auto untried = [&](const std::string& node) { return tests_of(node) < 2; };
    const auto good = [&](const std::string& node) {
      return scores_[node].good > scores_[node].bad && !is_suspect(node) &&
             !standing_.blamed.contains(node);
    };
    const auto any = [&](const std::string& node) { return !standing_.blamed.contains(node); };
    match(suspect, good);
    match(untried, untried);
    match(untried, good);
    match(untried, any);
    for (const auto& [pair, meeting] : standing_.met) {
      if (!meeting.fault.empty() && !meeting.final && any(pair.first) && any(pair.second) &&
          !busy_.contains(pair.first) && !busy_.contains(pair.second))
        add(pair);
    }
    return std::move(round_);
  }

 private:
  struct Score {
    int good = 0;
    int bad = 0;
  };

  /// A bad pair with a blamed node says nothing of the other.
  void count(const std::string& node, const std::string& other, bool bad) {
    if (!bad) {
      ++scores_[node].good;
    } else if (!standing_.blamed.contains(other)) {
      ++scores_[node].bad;
    }
  }

  int tests_of(const std::string& node) { return scores_[node].good + scores_[node].bad; }

  bool is_suspect(const std::string& node) {
    const auto [good, bad] = scores_[node];
    if (standing_.blamed.contains(node) && bad >= good + 3) return false;
    return bad > 0 && (good < 2 || good <= bad);
  }

  void add(const Pair& pair) {
    round_.push_back(pair);
    busy_.insert({pair.first, pair.second});
  }

  template <class Needs, class Serves>
  void match(const Needs& needs, const Serves& serves) {
    std::vector<std::string> partners;
    std::ranges::copy_if(nodes_, std::back_inserter(partners), serves);
    for (const std::string& node : nodes_) {
      if (busy_.contains(node) || !needs(node)) continue;
      const auto partner = std::ranges::find_if(partners, [&](const std::string& other) {
        return other != node && !busy_.contains(other) &&
               !standing_.met.contains(pair_of(node, other));
      });
      if (partner == partners.end()) continue;
      add(pair_of(node, *partner));
      partners.erase(partner);
      std::erase(partners, node);
    }
  }

  std::vector<std::string> nodes_;
  const Standing& standing_;
  std::map<std::string, Score> scores_;
  Names busy_;
  std::vector<Pair> round_;
};

}  // namespace

Pair pair_of(const std::string& one, const std::string& other) {
  return analysis::host_before(other, one) ? Pair(other, one) : Pair(one, other);
}

std::vector<Pair> next_round(const std::vector<std::string>& nodes, const Standing& standing) {
  return RoundPlanner(nodes, standing).plan();
}

/// The circle method: one seat stays, and the others move on by one. An odd node sits out.
std::vector<std::vector<Pair>> all_rounds(const std::vector<std::string>& nodes) {
  std::vector<std::string> seats = nodes;
  if (seats.size() % 2 == 1) seats.emplace_back();
  std::vector<std::vector<Pair>> rounds;
  while (rounds.size() + 1 < seats.size()) {
    std::vector<Pair>& round = rounds.emplace_back();
    for (std::size_t i = 0; i < seats.size() / 2; ++i) {
      const std::string& opposite = seats[seats.size() - 1 - i];
      if (!seats[i].empty() && !opposite.empty()) round.push_back(pair_of(seats[i], opposite));
    }
    std::rotate(seats.begin() + 1, seats.end() - 1, seats.end());
  }
  return rounds;
}

}  // namespace nodegauge::fleet
