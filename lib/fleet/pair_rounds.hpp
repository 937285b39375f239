#pragma once

#include <functional>
#include <map>

#include "analysis/comparison.hpp"
#include "fleet/network_tests.hpp"
#include "fleet/pairing.hpp"
#include "results/result.hpp"

namespace nodegauge::fleet {

/// The tests among some nodes of one type, as a result for each.
class PairRounds {
 public:
  /// Measures a round, and returns the cases of all its pairs.
  using Measure = std::function<std::vector<NodeCase>(const std::vector<Pair>&)>;
  /// Gets each result that a round has changed.
  using Save = std::function<void(const results::Result&)>;

  /// `results` has one for each node, with what an earlier call measured.
  PairRounds(std::vector<results::Result> results, Save save);

  /// Returns how many rounds it took.
  int run(bool all_pairs, const Measure& measure);
  /// Takes in the case of all nodes together, in place of an earlier one.
  void replace_whole(const NodeCase& whole);
  /// Saves all results as complete.
  void finish();

  const std::map<std::string, results::Result>& results() const { return results_; }
  /// Of these results alone.
  analysis::Comparison judge() const;

 private:
  void measure_round(const std::vector<Pair>& round, const Measure& measure);
  void add(const NodeCase& entry);
  void update_standing();
  void save_unfinished(const std::string& node);

  std::vector<std::string> nodes_;
  std::map<std::string, results::Result> results_;
  Save save_;
  Standing standing_;
  bool resumed_ = false;
};

}  // namespace nodegauge::fleet
