#include "base/text.hpp"
#include "on_slurm.hpp"

namespace nodegauge::test {
namespace {

namespace fs = std::filesystem;

class ClusterExamples : public OnSlurm {
 protected:
  /// Runs a shell command on that hardware, with as bare an environment as slurmd gives.
  Captured on(const std::string& setup, const std::string& command) const {
    return capture(
        {.arguments = {"env", "-i", "SLURM_CONF=" + *environment("SLURM_CONF"),
                       "PATH=/usr/bin:/bin:" + find_program("nodegauge")->parent_path().string(),
                       "bash", "-c", setup + command, NODEGAUGE_EXAMPLES},
         .directory = dir.path()},
        Seconds(300));
  }
  std::string check(const NodeSpec& spec, const std::string& settings = "") {
    fs::remove_all(dir / "kept");
    const Captured output = on(exports(spec),
                               "SLURMD_NODENAME=n1 NODEGAUGE=nodegauge NODEGAUGE_RESULTS=kept "
                               "NODEGAUGE_SUITES=memcpy " +
                                   settings + " \"$0/slurm-health-check.sh\"");
    EXPECT_TRUE(output.exit && output.exit->ok()) << output.err;
    return output.out;
  }
  static std::string state() {
    return Cluster::run(
        {"sinfo", "--partition=gpu", "--noheader", "--Node", "--nodes=n1", "--format=%T %E"});
  }
};

TEST_F(ClusterExamples, TheHealthCheckDrainsOnlyOnOptInAfterASecondRun) {
  EXPECT_EQ(check(healthy(), "NODEGAUGE_DRAIN=yes"), "");
  EXPECT_TRUE(fs::exists(dir / "kept/first.json"));
  EXPECT_FALSE(fs::exists(dir / "kept/second.json"));

  EXPECT_EQ(check(slow()), "nodegauge: n1: gpu:0 pcie_link_degraded\n");
  EXPECT_EQ(state(), "idle none");

  const std::string passing =
      dir.write("passing", fmt::format("#!/bin/sh\nif [ -e kept/first.json ]; then\n{}fi\n"
                                       "exec nodegauge \"$@\"\n",
                                       exports(healthy())));
  fs::permissions(passing, fs::perms::owner_all);
  EXPECT_EQ(check(slow(), "NODEGAUGE_DRAIN=yes NODEGAUGE=" + passing), "");
  EXPECT_TRUE(fs::exists(dir / "kept/second.json"));
  EXPECT_EQ(state(), "idle none");

  check(slow(), "NODEGAUGE_DRAIN=yes");
  EXPECT_EQ(state(), "drained nodegauge: gpu:0 pcie_link_degraded");
}

TEST_F(ClusterExamples, TheHealthCheckLeavesBusyAndDrainedNodesAlone) {
  Cluster::run({"scontrol", "update", "NodeName=n1", "State=drain", "Reason=repair"});
  check(slow(), "NODEGAUGE_DRAIN=yes");
  EXPECT_EQ(state(), "drained repair");
  EXPECT_FALSE(fs::exists(dir / "kept"));

  Cluster::run({"scontrol", "update", "NodeName=n1", "State=resume"});
  Cluster::run({"sbatch", "--nodelist=n1", "--output=/dev/null", "--wrap=sleep 600"});
  ASSERT_TRUE(eventually([] { return state() == "mixed none" || state() == "allocated none"; }))
      << state();
  check(slow(), "NODEGAUGE_DRAIN=yes");
  EXPECT_FALSE(fs::exists(dir / "kept"));
}

TEST_F(ClusterExamples, TheLsfScriptsResultBecomesATextFileThatPromtoolAccepts) {
  if (!find_program("promtool")) GTEST_SKIP() << "promtool is not installed";
  const Captured output = on(exports(slow()),
                             "set -e; LSB_JOBID=7 \"$0/lsf-job.sh\" --profile quick --suite memcpy;"
                             "\"$0/node-exporter.sh\" . nodegauge-results;"
                             "promtool check metrics <nodegauge.prom");
  EXPECT_TRUE(output.exit && output.exit->ok()) << output.out << output.err;
  EXPECT_TRUE(has(read_file(dir / "nodegauge.prom").value_or(""), "pcie_link_degraded"));
  const auto result = load_result(*fs::directory_iterator(dir / "nodegauge-results"));
  EXPECT_EQ(result.node.job.scheduler, "lsf");
}

}  // namespace
}  // namespace nodegauge::test
