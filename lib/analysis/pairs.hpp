#pragma once

#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "analysis/assessment.hpp"

// The tests that belong to two nodes: those with `peer:NODE` in their id.

namespace nodegauge::analysis {

/// From best to worst.
enum class PairOutcome { good, slow, stopped_short, failed, wrong_data };

struct PairTest {
  std::size_t place;  ///< Of the node that recorded it, in `Fleet::nodes`.
  std::string_view node;
  const CaseInfo* info;
  CaseResult figure;
  std::optional<Assessment> reading;  ///< Unless it gave no figure.
  PairOutcome outcome = PairOutcome::good;
  bool explained = false;   ///< A finding accounts for it, or it says nothing of either node.
  std::string_view blamed;  ///< The node that such a finding blames, if any.

  std::string_view peer() const { return info->peer; }
  /// The port at the peer's end, if the test is of one.
  std::string_view peer_port() const;
  /// Its figure is that of the way from its node to the peer. The other way has its own.
  bool one_way() const { return info->is(family::pair_write) || info->is(family::pair_tcp); }
  bool bad() const { return outcome != PairOutcome::good; }
  bool open() const { return bad() && !explained; }
  /// The two nodes, whichever recorded it.
  std::pair<std::string_view, std::string_view> ends() const;
  /// "TCP from gpu01 to gpu02 gave 1.1 GB/s, 10% of its peers' 11 GB/s".
  std::string describe() const;
};

/// A node's, from its readings and its gaps that have a peer. One that a newer test of the peer has
/// outdated is left out.
std::vector<PairTest> pair_tests(const Fleet& fleet, std::size_t place,
                                 const std::vector<Assessment>& readings,
                                 const std::vector<CaseResult>& gaps);

/// Whether `first` shows a fault better: by its outcome, by a size that reports show, by its loss.
bool shows_more(const PairTest& first, const PairTest& second);

/// All the tests of two nodes.
struct NodePair {
  std::string first;  ///< In the order of host names.
  std::string second;
  PairOutcome outcome = PairOutcome::good;  ///< The worst.
  std::optional<double> ratio;              ///< Of the slowest figure that has a reference.
  std::string summary;                      ///< Of the test that shows most.
  std::string first_try;                    ///< What was wrong, if it was measured twice.
};

std::vector<NodePair> node_pairs(const std::vector<PairTest>& tests);

}  // namespace nodegauge::analysis
