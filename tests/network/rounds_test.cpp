// The rounds of `fleet --network` and the rules about pairs, on simulated fabrics.

#include <fmt/format.h>
#include <gmock/gmock.h>

#include <bit>

#include "analysis/vertex_cover.hpp"
#include "base/json.hpp"
#include "network/findings.hpp"
#include "report/exclusion.hpp"
#include "report/formats.hpp"
#include "support/simulated_network.hpp"
#include "support/simulated_node.hpp"

namespace nodegauge::test {
namespace {

using fleet::NodeCase;
using testing::HasSubstr;
using Edit = std::function<void(NodeCase&, int, int)>;

std::string found_on(int nodes, const Edit& edit, int ports = 1) {
  return findings_in(SimulatedNetwork{.nodes = nodes, .ports = ports, .edit = edit}.run().verdict);
}

TEST(Rounds, HealthyNodesEachMeetTwoOthersAndRaiseNothing) {
  for (const int nodes : {3, 4, 7, 64}) {
    SimulatedNetwork network{.nodes = nodes};
    const analysis::Comparison comparison = network.run();
    EXPECT_EQ(findings_in(comparison.verdict), "");
    EXPECT_EQ(network.rounds, nodes % 2 == 0 ? 2 : 3);
    std::map<std::string, int> met;
    for (const analysis::NodePair& pair : comparison.pairs) {
      ++met[pair.first];
      ++met[pair.second];
    }
    EXPECT_EQ(std::ssize(met), nodes);
    for (const auto& [node, count] : met) EXPECT_GE(count, 2) << node;
    network.run();
    EXPECT_EQ(network.pairs, 0);  // A second call has nothing left to do.
  }
}

TEST(Rounds, AllPairsMeetOnce) {
  for (const int nodes : {2, 7, 8}) {
    SimulatedNetwork network{.nodes = nodes, .all_pairs = true};
    EXPECT_EQ(std::ssize(network.run().pairs), nodes * (nodes - 1) / 2);
    EXPECT_EQ(network.pairs, nodes * (nodes - 1) / 2);
    EXPECT_EQ(network.rounds, nodes - 1 + nodes % 2);
  }
}

TEST(Rounds, NameANodeOrItsPortAndNotItsPartners) {
  for (const int nodes : {3, 4, 5, 16}) {
    for (const int bad : {1, nodes}) {
      const auto with_it = [&](const auto& change) {
        return [&, change](NodeCase& entry, int node, int peer) {
          if (node == bad || peer == bad) change(entry);
        };
      };
      const std::string name = fmt::format("gpu{} ", bad);
      EXPECT_EQ(found_on(nodes, with_it([](NodeCase& c) { slow_down(c, 0.4); }), 2),
                name + "node fail network_slow");
      EXPECT_EQ(found_on(nodes, with_it([](NodeCase& c) {
                           if (c.id[id_key::port] != "mlx5_0") slow_down(c, 0.4);
                         }),
                         2),
                name + "port:mlx5_1 fail network_slow");
      EXPECT_EQ(found_on(nodes, with_it([](NodeCase& c) { fail_case(c); }), 2),
                name + "node fail unfinished");
      EXPECT_EQ(found_on(nodes, with_it([](NodeCase& c) {
                           if (!c.id[id_key::port]) fail_case(c, Status::failed, "data_mismatch");
                         })),
                name + "node fail data_mismatch");
    }
  }
}

TEST(Rounds, TwoBadNodesThatMeetEachOtherAreBothNamed) {
  EXPECT_EQ(found_on(8,
                     [](NodeCase& c, int node, int peer) {
                       if (node % 4 == 1 || peer % 4 == 1) slow_down(c, 0.3);
                     }),
            "gpu1 port:mlx5_0 fail network_slow; gpu5 port:mlx5_0 fail network_slow");
}

TEST(Rounds, ABadPathIsAWarningForThePairAndAPassingOneIsCleared) {
  SimulatedNetwork network{.edit = [](NodeCase& c, int node, int peer) {
    if (node * peer == 5) slow_down(c, 0.4);
  }};
  const analysis::Comparison comparison = network.run();
  EXPECT_EQ(findings_in(comparison.verdict), "gpu1 peer:gpu5 warn path_slow");
  const Value json = parse_json(report::render(comparison, "json", {}));
  EXPECT_EQ(json["findings"].list().at(0)["peer"], "gpu5");
  EXPECT_EQ(json["exclude"], json["exclude_for_paths"]);
  EXPECT_THAT(report::exclusion_text(comparison.verdict), HasSubstr("is not shown to be at fault"));

  int cases = 0;
  const analysis::Comparison passing =
      SimulatedNetwork{.edit = [&](NodeCase& c, int node, int peer) {
        if (node * peer == 5 && ++cases <= 3) slow_down(c, 0.4);
      }}.run();
  EXPECT_EQ(findings_in(passing.verdict), "");
  EXPECT_THAT(report::render(passing, "text", {}), HasSubstr("1 good only on a second try"));
  EXPECT_EQ(found_on(2, [](NodeCase& c, int, int) { fail_case(c); }),
            "gpu1 peer:gpu2 warn unfinished");
}

TEST(Rounds, WhatWorksForNoPairBlamesNoNode) {
  SimulatedNetwork network{.ports = 2, .edit = [](NodeCase& c, int, int) {
                             if (c.id[id_key::port]) fail_case(c);
                           }};
  const Verdict verdict = network.run().verdict;
  ASSERT_EQ(verdict.findings.size(), 1U) << findings_in(verdict);
  EXPECT_EQ(verdict.findings[0].cause, "network_unusable");
  EXPECT_EQ(report::exclusion_for(verdict).hosts(), "");

  SimulatedNetwork storage_port{.ports = 2, .edit = [](NodeCase& c, int, int) {
                                  if (c.id[id_key::port] == "mlx5_1") fail_case(c);
                                }};
  const Verdict other = storage_port.run().verdict;
  EXPECT_EQ(findings_in(other), "");
  EXPECT_EQ(other.unchecked.at(0).what, "port:mlx5_1 between nodes");
}

TEST(Rounds, SlowLinksBetweenSwitchesArePathsAndBlameNoNode) {
  using Switches = std::function<int(int)>;
  const auto paths = [](const Switches& switch_of, double factor, bool all_pairs) {
    const auto edit = [&](NodeCase& c, int node, int peer) {
      if (switch_of(node) != switch_of(peer)) slow_down(c, factor);
    };
    const Verdict verdict =
        SimulatedNetwork{.nodes = 16, .edit = edit, .all_pairs = all_pairs}.run().verdict;
    EXPECT_EQ(report::exclusion_for(verdict).failed.size(), 0U) << findings_in(verdict);
    return verdict.findings.size();
  };
  const Switches four = [](int node) { return (node - 1) / 4; };
  const Switches one_cut_off = [](int node) { return node > 12 ? 1 : 0; };
  EXPECT_EQ(paths(four, 0.1, true), 96U);
  EXPECT_EQ(paths(one_cut_off, 0.4, true), 48U);
  EXPECT_GT(paths(four, 0.1, false), 7U);
  EXPECT_EQ(paths(four, 0.5, true), 0U);  // Many a fabric is built so.
}

TEST(Rounds, NodesBehindASlowUplinkThatNeverMeetEachOtherAreNamed) {
  const auto edit = [](NodeCase& c, int node, int peer) {
    if ((node > 12) != (peer > 12)) slow_down(c, 0.4);
  };
  const Verdict verdict = SimulatedNetwork{.nodes = 16, .edit = edit}.run().verdict;
  EXPECT_EQ(report::exclusion_for(verdict).hosts(), "gpu[13-16]");
  EXPECT_THAT(verdict.findings.at(0).action, HasSubstr("uplinks"));
}

TEST(Rounds, APairThatWasSkippedIsTriedAgainByASecondCall) {
  SimulatedNetwork network{
      .edit = [](NodeCase& c, int, int) { fail_case(c, Status::skipped, "unsupported"); }};
  EXPECT_EQ(network.run().pairs.size(), 0U);
  network.edit = {};
  const analysis::Comparison comparison = network.run();
  EXPECT_EQ(comparison.pairs.size(), 8U);
  EXPECT_EQ(comparison.verdict.coverage.skipped, 0U);

  for (results::Result& result : network.results) result.complete = false;
  const Verdict stopped = analysis::compare(results::runs_from(network.results)).verdict;
  EXPECT_EQ(findings_in(stopped), "");
  EXPECT_EQ(stopped.unchecked.at(0).what, "the rest of the network");
}

TEST(Rounds, SocketsAreAFindingOnlyWhereRdmaWorks) {
  const auto on_sockets = [](int bad, bool rdma) {
    return [=](NodeCase& c, int node, int peer) {
      if (c.id[id_key::port]) return;
      const bool fell_back = bad == 0 || node == bad || peer == bad;
      evidence::nccl_transport.set(c.result.evidence, fell_back ? "Socket" : "IB");
      evidence::rdma_works.set(c.result.evidence, rdma);
      if (fell_back) slow_down(c, 0.1);
    };
  };
  EXPECT_EQ(found_on(6, on_sockets(2, true)), "gpu2 node warn nccl_on_sockets");
  EXPECT_EQ(found_on(2, on_sockets(0, true)),
            "gpu1 node warn nccl_on_sockets; gpu2 node warn nccl_on_sockets");
  EXPECT_EQ(found_on(6, on_sockets(0, false)), "");
}

TEST(Rounds, ALaterTestOutdatesThePairsOfAnEarlierOne) {
  SimulatedNetwork before{.edit = [](NodeCase& c, int node, int peer) {
    if (node == 3 || peer == 3) slow_down(c, 0.4);
  }};
  SimulatedNetwork now;
  before.run();
  now.run();
  for (results::Result& result : before.results) result.started = "2026-01-01T00:00:00Z";
  now.results.insert(now.results.end(), before.results.begin(), before.results.end());
  EXPECT_EQ(findings_in(analysis::compare(results::runs_from(now.results)).verdict), "");
}

TEST(Rounds, NameTheBadNodesOfLargeFabricsAndNoOthers) {
  NetworkRates rates;
  for (const int nodes : {8, 9, 16, 63, 256}) {
    for (int trial = 1; trial <= 600 / nodes; ++trial) rates.add(nodes, 0.05, 0.01, trial);
  }
  EXPECT_GE(rates.bad_named, 0.99 * rates.bad);
  EXPECT_LT(rates.good_named, 0.001 * rates.good);
  EXPECT_LE(rates.most_rounds, 6);
}

TEST(Cover, IsAsSmallAsAnySetOfNodesThatAvoidsEveryPath) {
  constexpr unsigned nodes = 10;
  std::mt19937_64 random = seeded(1);
  for (int trial = 0; trial < 200; ++trial) {
    std::vector<std::pair<std::string, std::string>> paths;
    std::vector<unsigned> masks;
    for (int i = 0; i < trial % 25; ++i) {
      const std::uint64_t first = random() % nodes;
      const std::uint64_t second = (first + 1 + random() % (nodes - 1)) % nodes;
      paths.emplace_back(std::to_string(first), std::to_string(second));
      masks.push_back(1U << first | 1U << second);
    }
    const auto covers = [&](unsigned set) {
      return std::ranges::all_of(masks, [&](unsigned path) { return (path & set) != 0; });
    };
    int fewest = nodes;
    for (unsigned set = 0; set < 1U << nodes; ++set) {
      if (covers(set)) fewest = std::min(fewest, std::popcount(set));
    }
    const analysis::Cover cover = analysis::smallest_cover(paths);
    unsigned chosen = 0;
    for (const std::string& node : cover.nodes) chosen |= 1U << std::stoi(node);
    EXPECT_TRUE(covers(chosen) && cover.proven);
    EXPECT_EQ(std::ssize(cover.nodes), fewest);
  }
}

TEST(Cover, OfTooManyPathsStillAvoidsThemAllAndSaysThatItMayNotBeTheSmallest) {
  std::mt19937_64 random = seeded(1);
  std::vector<std::pair<std::string, std::string>> paths(2000);
  for (auto& path : paths) path = {std::to_string(random() % 300), std::to_string(random() % 300)};
  const analysis::Cover cover = analysis::smallest_cover(paths);
  EXPECT_FALSE(cover.proven);
  const std::set<std::string> chosen(cover.nodes.begin(), cover.nodes.end());
  for (const auto& [a, b] : paths) EXPECT_TRUE(a == b || chosen.contains(a) || chosen.contains(b));
}

}  // namespace
}  // namespace nodegauge::test
