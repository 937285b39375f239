#include <fmt/format.h>
#include <gtest/gtest.h>

#include "report/formats.hpp"
#include "support/waiting.hpp"
#include "verdict/judged.hpp"

namespace nodegauge::test {
namespace {

/// Nodes that each have a figure with every other, at half speed where `is_slow` says so.
std::vector<SimulatedNode> paired_fleet(int nodes, const std::function<bool(int, int)>& is_slow) {
  std::vector<SimulatedNode> fleet = simulated_fleet(nodes, {.gpus = 1});
  for (int from = 1; from <= nodes; ++from) {
    for (int to = 1; to <= nodes; ++to) {
      if (from == to) continue;
      fleet[from - 1].cases.push_back(
          {{fmt::format("scaling/link/peer:gpu{:03}", to), Status::ok, 1},
           Unit::bytes,
           is_slow(from, to) ? 10e9 : 20e9});
    }
  }
  return fleet;
}

TEST(Pairs, HealthyOnesAreJudgedAndRaiseNothing) {
  const auto fleet = paired_fleet(5, [](int, int) { return false; });
  EXPECT_EQ(judged(fleet), "");
  EXPECT_EQ(compared(fleet).verdict.coverage.judged,
            compared(simulated_fleet(5, {.gpus = 1})).verdict.coverage.judged + 20);
}

TEST(Pairs, TheNodeThatSlowPairsHaveInCommonIsBlamedAndNotItsPartners) {
  for (const int nodes : {5, 6, 12}) {
    EXPECT_EQ(judged(paired_fleet(nodes, [](int from, int to) { return from == 3 || to == 3; })),
              "gpu003 node fail network_slow");
  }
  // Its own file shows nothing.
  const auto fleet = paired_fleet(6, [](int, int to) { return to == 3; });
  EXPECT_EQ(judged(fleet), "gpu003 node fail network_slow");
  EXPECT_TRUE(has(report::render(compared(fleet), "text", {}), "slow with 5 of 5 partners"));
}

TEST(Pairs, OneSlowPairIsAPathAndOneFinding) {
  const auto fleet = paired_fleet(6, [](int from, int to) { return from * to == 10; });
  EXPECT_EQ(judged(fleet), "gpu002 peer:gpu005 warn path_slow");
  EXPECT_EQ(judged(fleet, {.accepted = analysis::parse_accepted("gpu002 * peer:gpu005")}), "");
}

}  // namespace
}  // namespace nodegauge::test
