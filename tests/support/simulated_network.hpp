#pragma once

#include <functional>

#include "fleet/pair_rounds.hpp"

// Invented fabrics, on which the real rounds and rules are run. No figure here was measured.

namespace nodegauge::test {

/// Nodes gpu1 and so on, whose pairs give RDMA writes each way on each port and an all-reduce.
struct SimulatedNetwork {
  int nodes = 8;
  int ports = 1;
  double spread = 0.02;
  /// Changes a case of a pair. The numbers of its nodes count from 1.
  std::function<void(fleet::NodeCase&, int node, int peer)> edit;
  bool all_pairs = false;
  std::uint64_t seed = 1;

  // What `run` found.
  int rounds = 0;
  int pairs = 0;
  std::vector<results::Result> results;

  analysis::Comparison run();
};

void slow_down(fleet::NodeCase& entry, double factor);
void fail_case(fleet::NodeCase& entry, Status status = Status::failed, const char* error = "rdma");

/// What became of the nodes of some fabrics.
struct NetworkRates {
  int good = 0;
  int good_named = 0;
  int bad = 0;
  int bad_named = 0;
  int most_rounds = 0;

  /// A bad node has lost 30 to 90% of one port or of all, or fails, or hangs. Of the other pairs,
  /// `bad_paths` are slow, and as many more only by chance, once.
  void add(int nodes, double bad_share, double bad_paths, std::uint64_t seed);
};

}  // namespace nodegauge::test
