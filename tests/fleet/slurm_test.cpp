#include "fleet/slurm.hpp"

#include <gtest/gtest.h>

#include <csignal>

#include "base/text.hpp"
#include "fleet/together.hpp"
#include "support/programs.hpp"
#include "support/waiting.hpp"

namespace nodegauge::fleet {
namespace {

using Kind = NodeState::Kind;
using test::has;

TEST(SlurmText, CountsGpus) {
  EXPECT_EQ(count_gpus("(null)"), 0);
  EXPECT_EQ(count_gpus("gpu:4"), 4);
  EXPECT_EQ(count_gpus("gpu:2147483647,gpu:-4"), 2) << "those are names, not counts";
  EXPECT_EQ(count_gpus("gpu:a100:4(S:0,2),gpu:2080:2(S:1),mps:400,gpu_mem:no_consume:16G"), 6);
}

TEST(SlurmText, ReadsNodes) {
  const std::string listing =
      "a|debug|idle|gpu:1\na|main*|idle|gpu:1\nb|debug|mixed-|(null)\nc|main*|idle*|\n"
      "d|main*|draining@|\ne|main*|idle~|\n";
  const auto nodes = parse_nodes(listing, false);
  EXPECT_EQ(nodes.at("a").partition, "main");
  EXPECT_EQ(nodes.at("b").kind, Kind::busy);
  EXPECT_EQ(nodes.at("c").kind, Kind::unavailable);
  EXPECT_EQ(nodes.at("c").words, "idle and not responding");
  EXPECT_EQ(nodes.at("d").kind, Kind::unavailable);
  EXPECT_EQ(nodes.at("e").kind, Kind::unavailable);
  EXPECT_EQ(parse_nodes(listing, false, true).at("e").kind, Kind::idle);
  EXPECT_FALSE(parse_nodes(listing, true).contains("b"));
}

TEST(SlurmText, AShellGetsEachArgumentBackUnchanged) {
  const std::vector<std::string> odd{"a b", "it's", "$HOME", "`id`;", "*", "", "~", "\\\"", "x\ny"};
  const auto out = capture({{"sh", "-c", "printf '%s|' " + shell_line(odd)}}, Seconds(60)).out;
  EXPECT_EQ(out, join(odd, "|") + "|");
}

TEST(SlurmText, TheUsersRequestsReplaceOurs) {
  const auto line = [](const std::vector<std::string>& extra) {
    const auto launcher = batch_launcher({.program = {"run"}, .extra = extra, .minutes = 5});
    return shell_line(launcher->command("n1", {.gpus = 4}, "/5%j/log").arguments);
  };
  EXPECT_TRUE(has(line({}), "--output=/5%%j/log --time=5 --exclusive --mem=0 --gres=gpu:4 "));
  EXPECT_TRUE(has(line({"-t9", "--mem-per-cpu=1G", "--gpus", "1"}),
                  "/log --exclusive -t9 --mem-per-cpu=1G --gpus 1 "));
}

TEST(SlurmText, FindsTheIdAmongASitesNotes) {
  EXPECT_EQ(parse_job_id("500 hours are left\n123;main\nsbatch: see you\n"), 123U);
  EXPECT_EQ(parse_job_id("Submitted batch job 45 on cluster a\n"), 45U);
  EXPECT_EQ(parse_job_id("500 hours are left\n"), std::nullopt);
}

TEST(SlurmText, TellsALimitThatLiftsFromOneThatStays) {
  const std::string policy =
      "sbatch: error: Batch job submission failed: Job violates accounting/QOS policy (job submit "
      "limit, user's size and/or time limits)";
  EXPECT_EQ(status_of_refusal("sbatch: error: QOSMaxSubmitJobPerUserLimit; " + policy),
            Status::skipped);
  EXPECT_EQ(status_of_refusal("sbatch: error: QOSMaxGRESPerJob; " + policy), Status::failed);
  EXPECT_EQ(status_of_refusal("Socket timed out on send/recv operation"), Status::timed_out);
  EXPECT_EQ(status_of_refusal("Invalid account"), Status::failed);
}

TEST(SlurmText, AStepNamesTheGpusThatTheJobHoldsOnItsNodes) {
  Plan plan{
      .gpus = parse_held_gpus(
          "   JOB_GRES=gpu:9\n     Nodes=n[1-2] CPU_IDs=0-1 Mem=0 GRES=gpu:a100:4(IDX:0,2-4)\n"
          "     Nodes=n3 CPU_IDs=0 Mem=0 GRES=gpu:1(IDX:0)\n     Nodes=n4 CPU_IDs=0 Mem=0 "
          "GRES=\n")};
  const auto last_flag = [&](const Names& nodes) {
    return step_command(plan, nodes, {}).arguments.back();
  };
  EXPECT_EQ(last_flag({"n1", "n2"}), "--gres=gpu:4");
  EXPECT_EQ(last_flag({"n1", "n3"}), "--gres=gpu:1");
  EXPECT_EQ(last_flag({"n4"}), "--gres=none");
  EXPECT_FALSE(has(last_flag({"unknown"}), "gres"));
  EXPECT_EQ(step_command(plan, {"n1"}, {}).environment.at("SLURM_TRES_BIND"), std::nullopt);
}

TEST(FleetSignals, ASlowSqueueDoesNotKeepItFromCancelling) {
  const test::TempDir dir;
  const auto program = [&](const std::string& name, const std::string& lines) {
    std::filesystem::permissions(dir.write(name, "#!/bin/sh\n" + lines),
                                 std::filesystem::perms::owner_all);
  };
  program("sinfo", "echo 'n1|gpu*|idle|gpu:1'");
  program("sbatch", "touch submitted; echo 1");
  program("squeue", "test -e submitted || exit 0; touch asked; exec sleep 600");
  program("scancel", "touch cancelled");
  Process fleet(test::shipped({"nodegauge", "fleet", "--out=r", "--quiet"},
                              {{"PATH", dir / ":/usr/bin:/bin"}, {"SLURM_JOB_ID", std::nullopt}},
                              dir.path()));
  ASSERT_TRUE(test::eventually([&] { return std::filesystem::exists(dir / "asked"); }));
  fleet.signal(SIGTERM);
  EXPECT_EQ(fleet.wait_until(after(Seconds(60))).value().signal, SIGTERM);
  EXPECT_TRUE(std::filesystem::exists(dir / "cancelled"));
}

TEST(FleetFlags, BadInputGetsOneLineAndChangesNothing) {
  const test::TempDir dir;
  const std::vector<std::pair<std::string, std::string>> cases{
      {"", "--out DIR is required"},
      {"--out=r", "cannot start sinfo"},
      {"--out=r gpu", "'gpu' is not a flag"},
      {"--out=r --nodes=n[1-", "--nodes"},
      {"--out=r --max-parallel=0", "--max-parallel"},
      {"--out=r --profile=fast", "--profile"},
      {"--out=r --suite=storage", "need --path"},
      {"--out=r --storage=together --path=.", "an allocation"},
      {"--out=r --baseline=missing", "missing"},
      {"--out=r -- -J mine", "-J cannot follow"},
      {"--out=r -- --partition=x", "fleet's own --partition"}};
  for (const auto& [flags, cause] : cases) {
    std::vector<std::string> arguments{"nodegauge", "fleet"};
    for (const std::string_view word : words(flags)) arguments.emplace_back(word);
    const auto output = test::run_program(
        arguments, {{"PATH", dir.path()}, {"SLURM_JOB_ID", std::nullopt}}, dir.path());
    EXPECT_EQ(output.status, 2) << flags;
    EXPECT_TRUE(has(output.err, cause)) << output.err;
    EXPECT_EQ(split(output.err, '\n').size(), 2U) << output.err;
  }
  EXPECT_TRUE(std::filesystem::is_empty(dir.path()));
}

TEST(Together, OnlyNodesThatReadThroughTheWholeWindowCount) {
  const JointRead read = read_together({{"sh", "-c", R"(
      echo 'Welcome to the cluster'
      for node in a b late gone; do echo "{\"node\": \"$node\", \"reading\": true}"; done
      echo '{"node": "full", "ended": true, "error": "the disk is full"}'
      read -r mark; read -r mark
      echo '{"node": "a", "bytes": 3e9, "seconds": 2, "cache": "cold"}'
      echo '{"node": "b", "bytes": 1e9, "seconds": 2, "cache": "warm"}'
      echo '{"node": "late", "bytes": 9e9, "seconds": 1}')"}},
                                       {"a", "b", "late", "gone", "full"}, Seconds(2));
  EXPECT_DOUBLE_EQ(read.total().value_or(0), 4e9 / read.seconds);
  const std::string text = joint_text("/data", read);
  for (const char* part :
       {"on 2 of 5 nodes", "b: read from memory", "gone: left out, as it stopped",
        "late: left out, as it did not keep", "full: left out, as the disk is full"}) {
    EXPECT_TRUE(has(text, part)) << text;
  }
}

}  // namespace
}  // namespace nodegauge::fleet
