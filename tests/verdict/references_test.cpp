#include <gtest/gtest.h>

#include "verdict/judged.hpp"

namespace nodegauge::test {
namespace {

analysis::Criteria baseline_of(const std::vector<SimulatedNode>& nodes) {
  const analysis::Comparison earlier = compared(nodes);
  return {analysis::parse_baseline(to_json(analysis::make_baseline(earlier.fleet, earlier.table)))};
}

SimulatedNode later(SimulatedNode node) {
  node.started = "2026-02-01T09:00:00Z";
  return node;
}

TEST(References, HalfAGroupMayBeSick) {
  std::vector<SimulatedNode> fleet = simulated_fleet(4);
  for (const int sick : {0, 1}) fleet[sick].slow("compute/memory", 0.8);
  EXPECT_EQ(judged(fleet), "gpu001 node fail unexplained; gpu002 node fail unexplained");
}

TEST(References, ALinkIsJudgedAloneByItsCeilingUnlessTheBufferWasShrunk) {
  SimulatedNode node("desk", {.gpus = 1});
  EXPECT_EQ(judged({node.slow("memory:pinned", 0.3)}), "desk gpu:0 fail unexplained");
  for (SimulatedCase* copy : node.matching("memory:pinned"))
    copy->record.params.set("bytes", 65536);
  EXPECT_EQ(judged({node}), "");
}

TEST(References, ASlotThatIsALittleSlowerEverywhereIsNoFault) {
  for (const int nodes : {2, 3, 8}) {
    std::vector<SimulatedNode> fleet = simulated_fleet(nodes);
    for (SimulatedNode& node : fleet) node.slow("gpu:3", 0.82);
    EXPECT_EQ(judged(fleet), "") << nodes;
  }
}

TEST(References, OnlyLikeMethodsParamsAndDisksCompare) {
  std::vector<SimulatedNode> fleet = simulated_fleet(3);
  for (SimulatedCase* each : fleet[0].slow("compute/memory", 0.5).matching("compute/memory"))
    each->record.method = 2;
  for (SimulatedCase* each : fleet[1].slow("sustained", 0.5).matching("sustained"))
    each->record.params.set("seconds", 60);
  for (SimulatedNode& node : fleet) {
    node.node.mounts[0] = {
        .label = "scratch", .type = "xfs", .source = "/dev/nvme0n1", .shared = false};
  }
  fleet[2].slow("storage", 0.1).node.mounts[0].source = "/dev/sda1";
  EXPECT_EQ(judged(fleet), "");
  fleet[2].node.mounts[0].source = "/dev/nvme1n1";
  EXPECT_EQ(judged(fleet), "gpu003 path:scratch fail unexplained");
}

TEST(References, ASmallJobsCardMeetsAnyCardButItsHostFiguresOnlyLikeShares) {
  std::vector<SimulatedNode> fleet = simulated_fleet(3);
  fleet[0].share(2).slow("scaling/host", 0.5);
  EXPECT_EQ(judged(fleet), "");
  fleet[0].slow("sustained", 0.8);
  EXPECT_EQ(judged(fleet), "gpu001 gpu:2 fail unexplained");
  fleet[0].slow("sustained", 1.25).slow("host/memory", 0.6);
  fleet[1].share(0).slow("scaling/host", 0.5);
  EXPECT_EQ(judged(fleet), "gpu001 numa:1 fail host_memory_slow");
}

TEST(References, ABaselineCatchesAFleetThatSlowedTogether) {
  std::vector<SimulatedNode> fleet = simulated_fleet(2);
  const analysis::Criteria criteria = baseline_of(fleet);
  EXPECT_EQ(judged(simulated_fleet(2, {}, 0.005, 7), criteria), "");
  for (SimulatedNode& node : fleet) node.slow("sustained", 0.8).node.driver = "580.1";
  EXPECT_EQ(judged(fleet), "");
  EXPECT_EQ(judged(fleet, criteria), "gpu001 node fail unexplained; gpu002 node fail unexplained");
  const std::string evidence = compared(fleet, criteria).verdict.findings[0].evidence;
  EXPECT_NE(evidence.find("driver 580.1 (baseline: 570.86)"), std::string::npos) << evidence;
}

TEST(References, ABaselineKnowsOtherSlotsAndHowManyGpusThereWere) {
  const analysis::Criteria criteria = baseline_of({SimulatedNode("a").share(0)});
  EXPECT_EQ(judged({SimulatedNode("b").share(3).slow("sustained", 0.7)}, criteria),
            "b gpu:3 fail unexplained");
  SimulatedNode short_of_one("b");
  short_of_one.share(0).node.gpus_installed = 3;
  EXPECT_EQ(judged({short_of_one}, criteria), "b node fail gpu_missing");
}

TEST(References, UnexplainedListsWhatDiffers) {
  std::vector<SimulatedNode> fleet = simulated_fleet(3);
  for (SimulatedNode& node : fleet) node.node.mounts[0].options = "rw,clientaddr=" + node.node.name;
  fleet[1].slow("compute/memory", 0.6).node.kernel = "4.18.0";
  fleet[1].node.mounts[0].options = "rw,sync";
  const Finding finding = compared(fleet).verdict.findings.at(0);
  EXPECT_NEAR(*finding.ratio, 0.6, 0.02);
  EXPECT_TRUE(finding.evidence.ends_with(
      "differs in kernel 4.18.0 (peers: 5.14.0), mount options of scratch rw,sync (peers: rw)."))
      << finding.evidence;
}

TEST(History, TheNewestFigureIsJudgedAndTheOneBeforeIsQuoted) {
  const SimulatedNode well("a");
  const SimulatedNode sick = SimulatedNode(well).slow("sustained gpu:1", 0.5);
  const auto history = [](const std::vector<SimulatedNode>& runs) {
    return compared(runs).verdict.findings.at(0).history;
  };
  EXPECT_EQ(judged({later(well), sick}), "");
  EXPECT_EQ(history({well, later(sick)}),
            "It is new: 19.0 TFLOP/s in the run of 2026-01-15T10:00:00Z.");
  EXPECT_TRUE(history({sick, later(sick)}).starts_with("It was there before"));
  EXPECT_EQ(history({sick, sick}), "");
  EXPECT_EQ(judged({sick, later(SimulatedNode(well).share(0))}), "a gpu:1 fail unexplained");
}

TEST(History, AShortRunShowsALinkMendedAndARunWithoutCopiesDoesNot) {
  SimulatedNode sick("a");
  for (const char* way : {"h2d gpu:1", "d2h gpu:1", "duplex gpu:1", "peer_via_host gpu:1"})
    sick.slow(way, 0.25, {{"pcie_width", 4}});
  SimulatedNode quick = later(SimulatedNode("a"));
  quick.drop("numa:remote").drop("memory:pageable").drop("duplex").drop("peer_via_host");
  EXPECT_EQ(judged({sick, quick, later(SimulatedNode("b"))}), "");
  EXPECT_EQ(judged({sick, quick.drop("memcpy"), later(SimulatedNode("b"))}),
            "a gpu:1 fail pcie_link_degraded");
}

TEST(History, OnlyARunThatRepeatsThemMakesUpForMissingFigures) {
  const SimulatedNode well("a");
  SimulatedNode hung = SimulatedNode(well).drop("storage");
  hung.cases.push_back({{.id = "storage", .status = Status::timed_out}});
  hung.complete = false;
  EXPECT_EQ(judged({hung, later(well)}), "");
  EXPECT_EQ(judged({well, later(hung)}), "a node fail unfinished");
  EXPECT_EQ(judged({hung, later(SimulatedNode(well).drop("storage"))}), "a node fail unfinished");
}

TEST(Types, LabelsSeparateChassisAndFaultsDoNot) {
  std::vector<SimulatedNode> fleet = simulated_fleet(2);
  fleet.emplace_back("half1", Hardware{.gpus = 2});
  EXPECT_EQ(judged(fleet), "half1 node fail gpu_missing");
  const analysis::Criteria criteria{
      .types = analysis::parse_types("# chassis\r\nhalf[1-4]  two-gpu\r\n")};
  EXPECT_EQ(judged(fleet, criteria), "");
  fleet[0].node.gpus.clear();
  const std::vector<Group> groups{{"Simulated CPU + Simulated GPU", {"gpu001", "gpu002"}},
                                  {"two-gpu", {"half1"}}};
  EXPECT_EQ(compared(fleet, criteria).verdict.groups, groups);
}

TEST(Accept, SilencesOnlyWhatItNames) {
  std::vector<SimulatedNode> fleet = simulated_fleet(3);
  fleet[0].slow("sustained gpu:1", 0.5).slow("sustained gpu:2", 0.5);
  const auto accepting = [](const char* text) {
    return analysis::Criteria{.accepted = analysis::parse_accepted(text)};
  };
  EXPECT_EQ(judged(fleet, accepting("gpu[001-002] unexplained gpu:1 # ticket 7")),
            "gpu001 gpu:2 fail unexplained");
  EXPECT_EQ(compared(fleet, accepting("* unexplained")).verdict.accepted.size(), 2U);
  EXPECT_EQ(compared(fleet, accepting("gpu002 *\ngpu001 gpu_thermal")).verdict.findings.size(), 2U);
  for (const char* bad : {"gpu001", "gpu001 gpu_thermals", "gpu[1 *", "gpu001 * gpu1", "a, b *"}) {
    EXPECT_THROW(accepting(bad), UsageError) << bad;
  }
  EXPECT_THROW(analysis::parse_types("a x\na y"), UsageError);
}

TEST(Coverage, CountsEveryCaseOnce) {
  SimulatedNode node("a");
  const std::size_t skipped =
      node.end("wake", Status::skipped, "time_limit").matching("wake").size();
  const Coverage alone = compared({node}).verdict.coverage;
  EXPECT_EQ(alone.skipped, skipped);
  EXPECT_GT(alone.no_reference, 0U);
  EXPECT_EQ(alone.judged + alone.skipped + alone.no_reference, node.cases.size());
  EXPECT_EQ(compared(simulated_fleet(2)).verdict.coverage,
            (Coverage{.judged = 2 * node.cases.size()}));
}

TEST(Rates, HealthyNodesRarelyFailAndLossesAreFound) {
  Rates healthy;
  Rates fifth;
  Rates halved;
  for (std::uint64_t seed = 1; seed <= 20; ++seed) {
    healthy.add(simulated_trial(8, 0.02, 1, 1, seed));
    fifth.add(simulated_trial(3, 0.02, 10, 0.8, seed));
    halved.add(simulated_trial(2, 0.02, 10, 0.5, seed));
  }
  healthy.add(simulated_trial(200, 0.02, 1, 1, 21));
  EXPECT_LT(healthy.healthy_failed, 0.01 * healthy.healthy);
  EXPECT_LT(healthy.healthy_warned, 0.05 * healthy.healthy);
  EXPECT_GE(fifth.slowed_found, 0.95 * fifth.slowed);
  EXPECT_EQ(halved.slowed_found, halved.slowed);
}

}  // namespace
}  // namespace nodegauge::test
