#include "fleet/round.hpp"

#include <fmt/format.h>
#include <gtest/gtest.h>

#include <algorithm>
#include <thread>

#include "support/programs.hpp"

namespace nodegauge::fleet {
namespace {

using Kind = NodeState::Kind;
using Reasons = std::map<std::string, std::string>;

/// A scheduler whose jobs run for two looks at the queue, unless their node is busy.
class Rounds : public testing::Test, public Launcher {
 protected:
  Rounds() { folder.claim(); }

  std::map<std::string, NodeState> nodes() override { return cluster; }
  Command command(const std::string&, const NodeState&,
                  const std::filesystem::path&) const override {
    return {};
  }
  void start(const std::string& node, const NodeState&, const std::filesystem::path&) override {
    if (node == "refused") throw Error("slurm", "over the limit");
    if (node == "unheard") throw Error("slurm", "timed out", Status::timed_out);
    if (count(Phase::pending) + count(Phase::running) >= most_submitted)
      throw Error("slurm", "QOSMaxSubmit", Status::skipped);
    started.push_back(node);
    queue[node] = {Phase::pending, "Resources"};
    most_active = std::max(most_active, count(Phase::pending) + count(Phase::running));
    if (node.starts_with("slow")) throw Error("slurm", "timed out", Status::timed_out);
  }

  std::ptrdiff_t count(Phase phase) const {
    return std::ranges::count_if(queue, [&](const auto& job) { return job.second.phase == phase; });
  }
  std::map<std::string, JobState> jobs() override {
    if (failures-- > 0) throw Error("slurm", "no answer");
    for (auto& [node, job] : queue) {
      if (job.phase == Phase::pending && count(Phase::running) >= most_running) {
        job.words = "QOSMaxJobsPerUserLimit";
      } else if (job.phase == Phase::pending && cluster[node].kind == Kind::idle) {
        job.phase = Phase::running;
        std::this_thread::sleep_for(job_time);
      } else if (job.phase == Phase::running && !endings[node].empty()) {
        job = endings[node].back();
        endings[node].pop_back();
        folder.note(node, folder.attempts(node) + 1, job.words);
      } else if (job.phase == Phase::running) {
        job = node == "dies" ? JobState{Phase::lost, "NODE_FAIL"} : JobState{Phase::succeeded};
        if (node != "dies" && node != "late") report(node);
      } else if (node == "late" && ++looks_since_end == 5) {
        report(node);
      }
    }
    return queue;
  }
  void withdraw(const std::string& node) override { queue[node].phase = Phase::withdrawn; }
  void cancel_all() override { ADD_FAILURE(); }

  void report(const std::string& node) {
    dir.write(node + "-abc123.json", R"({"nodegauge": {"complete": true}})");
  }
  Reasons run() {
    Names all;
    for (const auto& [name, state] : cluster) all.insert(name);
    const LeftOut left_out = run_round(*this, folder, all, pace);
    refused = left_out.refused;
    return left_out.reasons;
  }

  test::TempDir dir;
  Folder folder{dir.path()};
  Pace pace{.max_parallel = 2, .glance = Seconds(1e-4)};
  std::map<std::string, NodeState> cluster;
  std::map<std::string, JobState> queue;
  std::vector<std::string> started;
  std::ptrdiff_t most_active = 0;
  std::ptrdiff_t most_submitted = 100;
  std::ptrdiff_t most_running = 100;
  Seconds job_time{0};
  std::map<std::string, std::vector<JobState>> endings;  ///< Of a node's jobs before one succeeds.
  Names refused;
  int failures = 0;
  int looks_since_end = 0;
};

TEST_F(Rounds, KeepsToTheLimitAndMeasuresEachNodeOnce) {
  for (int i = 0; i < 30; ++i) cluster[fmt::format("rack-{}", i)] = {};
  pace.max_parallel = 8;
  EXPECT_EQ(run(), Reasons());
  EXPECT_EQ(most_active, 8);
  EXPECT_EQ(started.size(), 30U);
  for (const auto& [node, state] : cluster) EXPECT_EQ(folder.complete_runs(node), 1);
}

TEST_F(Rounds, IdleNodesGoFirstAndBusyOnesShareOneWait) {
  for (int i = 0; i < 50; ++i) cluster[fmt::format("busy{:02}", i)] = {Kind::busy};
  cluster["idle"] = {};
  pace.wait = Seconds(0.05);
  const Reasons reasons = run();
  EXPECT_EQ(started.front(), "idle");
  EXPECT_LE(started.size(), 5U);
  EXPECT_EQ(reasons.size(), 50U);
  EXPECT_EQ(reasons.at("busy00"), "still pending (Resources)");
  EXPECT_EQ(reasons.at("busy49"), "still busy");
  EXPECT_EQ(folder.attempts("busy00"), 0);
}

TEST_F(Rounds, TellsWhatNeverStartedFromWhatNeverReported) {
  cluster = {{"dies", {}}, {"off", {Kind::unavailable, "drained"}}, {"refused", {}}};
  EXPECT_EQ(run(), (Reasons{{"off", "drained"}, {"refused", "over the limit"}}));
  EXPECT_EQ(folder.attempts("dies"), 1);
  EXPECT_EQ(folder.last_words("dies"), "NODE_FAIL");
}

TEST_F(Rounds, WaitsForAFileThatShowsLate) {
  cluster["late"] = {};
  run();
  EXPECT_EQ(folder.complete_runs("late"), 1);
}

TEST_F(Rounds, TakesOverAJobThatAnEarlierCallLeft) {
  cluster["a"] = {};
  queue["a"] = {Phase::pending};
  run();
  EXPECT_TRUE(started.empty());
  EXPECT_EQ(folder.complete_runs("a"), 1);
}

TEST_F(Rounds, OutlastsAShortOutageButNotALongOne) {
  cluster["a"] = {};
  failures = 3;
  run();
  EXPECT_EQ(folder.complete_runs("a"), 1);
  failures = 1 << 30;
  pace.outage = Seconds(0.01);
  EXPECT_THROW(run(), Error);
}

TEST_F(Rounds, AFolderHasOneNameAndOneUser) {
  EXPECT_EQ(Folder(dir / "new").job_name(), Folder(dir / "logs/../new/").job_name());
  const std::string before = Folder(dir / "new").job_name();
  Folder(dir / "new").claim();
  EXPECT_EQ(Folder(dir / "new").job_name(), before);
  EXPECT_NE(folder.job_name(), before);
  EXPECT_THROW(Folder(dir.path()).claim(), UsageError);
  EXPECT_THROW(Folder(dir.write("file", "")).claim(), UsageError);
}

TEST_F(Rounds, ALimitOnSubmittedJobsOnlySlowsIt) {
  cluster = {{"a", {}}, {"b", {}}, {"c", {}}};
  most_submitted = 1;
  EXPECT_EQ(run(), Reasons());
  EXPECT_EQ(started.size(), 3U);

  most_submitted = 0;
  pace.wait = Seconds(0.01);
  EXPECT_EQ(run().size(), 3U);
  EXPECT_EQ(refused, (Names{"a", "b", "c"}));
}

TEST_F(Rounds, AJobThatWaitsForOurOwnIsNotWithdrawn) {
  for (int i = 0; i < 8; ++i) cluster[fmt::format("n{}", i)] = {};
  most_running = 1;
  job_time = Seconds(0.1);
  pace.max_parallel = 8;
  pace.wait = Seconds(0.5);
  EXPECT_EQ(run(), Reasons());
}

TEST_F(Rounds, AJobThatSbatchDidNotConfirmIsFollowedOrSubmittedAgain) {
  cluster = {{"slow1", {}}, {"slow2", {}}, {"slow3", {}}, {"unheard", {}}};
  pace.max_parallel = 1;
  pace.doubt = Seconds(0.01);
  EXPECT_EQ(run(), (Reasons{{"unheard", "timed out"}}));
  EXPECT_EQ(started.size(), 3U);
  EXPECT_EQ(most_active, 1);
}

TEST_F(Rounds, AJobThatOthersEndedIsNoAttemptOnItsNode) {
  const JobState preempted{Phase::preempted, "PREEMPTED"};
  endings = {{"once", {preempted}},
             {"always", {preempted, preempted, preempted}},
             {"cancelled", {{Phase::withdrawn, "CANCELLED"}}},
             {"limited", {{Phase::failed, "nodegauge: the job's limit"}}}};
  for (const auto& [node, ends] : endings) cluster[node] = {};
  EXPECT_EQ(run(), (Reasons{{"always", "PREEMPTED"},
                            {"cancelled", "CANCELLED"},
                            {"limited", "the job's limit"}}));
  EXPECT_EQ(folder.complete_runs("once"), 1);
  for (const char* node : {"always", "cancelled", "limited"}) EXPECT_EQ(folder.attempts(node), 0);
}

}  // namespace
}  // namespace nodegauge::fleet
