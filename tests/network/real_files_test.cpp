#include <gmock/gmock.h>

#include "network/findings.hpp"
#include "node/ports.hpp"
#include "report/exclusion.hpp"
#include "support/programs.hpp"

namespace nodegauge::test {
namespace {

TEST(RealPairs, OneClusterIsSilentAndTheOtherGivesItsPathsAndBlamesNoNode) {
  const auto folder = test_data("data/peer-outputs/nccl-tests");
  if (!folder) GTEST_SKIP() << "NODEGAUGE_TEST_DATA is not set";
  const Verdict clean = judge({*folder / "pairs-clean"});
  EXPECT_EQ(findings_in(clean), "");
  EXPECT_EQ(clean.groups.at(0).nodes.size(), 10U);

  const Verdict troubled = judge({*folder / "pairs-troubled"});
  std::map<std::string, std::set<std::string>> paths;
  for (const Finding& f : troubled.findings) {
    EXPECT_EQ(f.severity, Severity::warn);
    ASSERT_FALSE(f.peer.empty()) << f.node;
    const char* kind = f.cause == "path_slow"                  ? "slow"
                       : contains(f.evidence, "stopped short") ? "stopped"
                                                               : "failed";
    paths[kind].insert(f.node.substr(f.node.size() - 3) + "/" + f.peer.substr(f.peer.size() - 3));
  }
  EXPECT_THAT(paths["slow"], testing::ElementsAre("001/004", "002/003", "002/006", "004/006",
                                                  "004/009", "011/012", "013/016", "013/017"));
  EXPECT_THAT(paths["failed"], testing::ElementsAre("005/016", "007/016"));
  EXPECT_THAT(paths["stopped"], testing::ElementsAre("002/008", "003/008", "008/009"));
  EXPECT_EQ(troubled.findings.size(), 13U);
  EXPECT_EQ(report::exclusion_for(troubled).for_paths.size(), 6U);
}

TEST(RealPorts, AreReadFromASavedSysfs) {
  const auto root = test_data("data/sysfs/ib-procfs");
  if (!root) GTEST_SKIP() << "NODEGAUGE_TEST_DATA is not set";
  const ScopedEnvironment saved(Environment{{"NODEGAUGE_SYSROOT", *root}});
  const Node node{.ports = node::describe_ports({})};
  ASSERT_TRUE(node.find_port("hfi1_0") && node.find_port("mlx4_0.2"));
  const Port& port = *node.find_port("mlx4_0.1");
  EXPECT_EQ(port.link_layer, "infiniband");
  EXPECT_TRUE(port.active());
  EXPECT_EQ(port.bits_per_second, 40e9);
  EXPECT_EQ(port.lanes, 4);
  EXPECT_EQ(port.firmware, "2.31.5050");
  EXPECT_EQ(node::port_states({port}).begin()->second.link_downed.number(), 0U);
}

}  // namespace
}  // namespace nodegauge::test
