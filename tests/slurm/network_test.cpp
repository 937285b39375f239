// `fleet --network` on real Slurm, with real TCP between nodes in network namespaces.

#include <gmock/gmock.h>

#include <csignal>

#include <nodegauge/verdict.hpp>

#include "network/findings.hpp"
#include "on_slurm.hpp"

namespace nodegauge::test {
namespace {

using testing::HasSubstr;

class FleetNetwork : public OnSlurm {
 protected:
  FleetNetwork() { apart = true; }

  void SetUp() override {
    OnSlurm::SetUp();
    if (IsSkipped()) return;
    // At these rates the links decide the figures, and not this machine's cores.
    NodeSpec spec = healthy();
    spec.model.network_rate = 1e7;
    for (const char* node : {"n1", "n2", "n3"}) {
      Cluster::throttle(node, "200mbit");
      equip(node, spec);
    }
  }

  std::vector<std::string> command(const std::vector<std::string>& rest = {}) const {
    std::vector<std::string> all{
        *find_program("nodegauge"), "fleet",           "--out",    dir / "out",
        "--profile=quick",          "--suite=network", "--network"};
    all.insert(all.end(), rest.begin(), rest.end());
    return all;
  }
  std::string found() const { return findings_in(judge({dir / "out"})); }
  static std::string active_jobs() { return Cluster::run({"squeue", "--noheader", "--format=%j"}); }
};

TEST_F(FleetNetwork, NamesTheThrottledNodeInAnAllocationOfItsOwn) {
  Cluster::throttle("n2", "20mbit");
  const Output output = run_program(command());
  EXPECT_EQ(output.status, 1) << output.err;
  EXPECT_EQ(found(), "n2 node fail network_slow") << output.out;
  for (const char* part : {"slow with 2 of 2 partners", "eth0", "\n--exclude=n2\n",
                           "All-reduce over the 2 nodes that passed"})
    EXPECT_THAT(output.out, HasSubstr(part));
  EXPECT_TRUE(eventually([] { return active_jobs().empty(); }));

  // A second call has nothing left to run, and comes to the same verdict.
  const Output again = run_program(command());
  EXPECT_EQ(again.out, output.out);
  EXPECT_THAT(again.err, testing::Not(HasSubstr("Measuring")));
  EXPECT_THAT(again.err, testing::Not(HasSubstr("Asking")));
}

TEST_F(FleetNetwork, InsideAnAllocationHealthyNodesSumTogether) {
  std::vector<std::string> all = command();
  all.back() = "--network=all-pairs";
  all.insert(all.begin(), {"salloc", "--nodes=3", "--exclusive", "--gres=gpu:1"});
  const std::string out = Cluster::run(all);
  EXPECT_EQ(found(), "") << out;
  EXPECT_THAT(out, HasSubstr("Pairs: 3 measured of the 3 among 3 nodes; none is bad."));
  EXPECT_THAT(out, HasSubstr("through Socket"));
  EXPECT_EQ(words(Cluster::run({"squeue", "--noheader", "--states=all", "--format=%i"})).size(),
            1U);
  for (const StandIn& node : hardware) EXPECT_EQ(node.violations(), "");
}

TEST_F(FleetNetwork, ANodeThatHangsCostsOnlyItsPairsDeadlines) {
  NodeSpec spec = healthy();
  spec.fail("ncclCommInitRank", standin::Fault::Action::hang);
  equip("n3", spec);
  const Output output = run_program(command({"--patience=5"}), {{"NODEGAUGE_STALL_SECONDS", "2"}});
  EXPECT_EQ(found(), "n3 node fail unfinished") << output.out;
  EXPECT_THAT(output.out, HasSubstr("stopped short"));
}

TEST_F(FleetNetwork, CtrlCGivesTheNodesBackAndASecondCallResumes) {
  Process process({.arguments = command({"--quiet"})});
  const auto has_pairs = [&] {
    return std::filesystem::exists(dir / "out") &&
           std::ranges::any_of(contents(dir / "out"),
                               [](const std::string& name) { return contains(name, "-network-"); });
  };
  ASSERT_TRUE(eventually(has_pairs));
  process.signal(SIGINT);
  EXPECT_EQ(process.wait_until(after(Seconds(100))).value().signal, SIGINT);
  EXPECT_TRUE(eventually([] { return active_jobs().empty(); }));
  const Output output = run_program(command());
  EXPECT_EQ(found(), "") << output.out;
  EXPECT_THAT(output.err, testing::Not(HasSubstr("round 3")));
}

}  // namespace
}  // namespace nodegauge::test
