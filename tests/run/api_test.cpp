#include <algorithm>
#include <csignal>

#include <nodegauge/run.hpp>

#include "base/files.hpp"
#include "importers/inputs.hpp"
#include "results/runs.hpp"
#include "run/running.hpp"
#include "support/faults.hpp"

namespace nodegauge::test {
namespace {

using RunApi = Running;
using GpuApi = RunningOnGpus;

TEST_F(RunApi, AResultIsMeasuredSavedLoadedAndJudgedAlike) {
  std::vector<double> shares;
  const RunReport report =
      run_profile({.suites = {"host"},
                   .flags = {"--profile=quick"},
                   .progress = [&](double share, const std::string&) { shares.push_back(share); }});
  ASSERT_FALSE(shares.empty());
  EXPECT_GT(shares.back(), shares.front());
  EXPECT_TRUE(std::ranges::is_sorted(shares));
  EXPECT_TRUE(report.result.file.empty());
  const auto rate = report.result.figure("host/cores/workers:1");
  EXPECT_GT(rate, 0);
  EXPECT_EQ(report.result.figure("host/nothing"), std::nullopt);

  save_result(report.result, folder / "saved.json");
  save_result(report.result, folder / "saved.json");
  EXPECT_THROW(save_result(report.result, folder.write("notes.csv", "a,b\n")), UsageError);
  EXPECT_EQ(read_file(folder / "notes.csv"), "a,b\n");
  const RunResult loaded = nodegauge::load_result(folder / "saved.json");
  EXPECT_EQ(loaded.figure("host/cores/workers:1"), rate);
  EXPECT_EQ(loaded.node().name, report.result.node().name);
  EXPECT_EQ(judge_results({loaded}), report.verdict);
  EXPECT_EQ(judge({folder / "saved.json"}), report.verdict);
}

TEST_F(RunApi, ARunEndsWithTheScreenThatCompareShows) {
  run({"--profile=quick", "--suite=host"});
  const std::string screen = start({"nodegauge", "compare", "result.json"}).out;
  EXPECT_TRUE(has(screen, "  CPU arithmetic ")) << screen;
  EXPECT_TRUE(output.out.starts_with(screen + "Wrote ")) << output.out;
}

TEST_F(RunApi, ACancelledRunReturnsWhatItHasAndSaysThatItIsNotWhole) {
  bool begun = false;
  const RunReport report = run_profile(
      {.suites = {"host"},
       .flags = {"--profile=full"},
       .out = folder / "result.json",
       .progress = [&](double, const std::string& what) { begun |= has(what, "host/"); },
       .cancelled = [&] { return begun; }});
  EXPECT_FALSE(load_result(folder / "result.json").complete);
  ASSERT_EQ(report.verdict.findings.size(), 1U);
  EXPECT_EQ(report.verdict.findings[0].cause, "unfinished");
}

TEST_F(RunApi, ACallbackThatThrowsLeavesNoScratchFile) {
  const auto throw_once_written = [&] {
    if (!contents(folder.path()).empty()) throw std::domain_error("the caller's own");
    return false;
  };
  EXPECT_THROW(run_profile({.suites = {"storage"},
                            .flags = {"--path", folder.path()},
                            .cancelled = throw_once_written}),
               std::domain_error);
  EXPECT_EQ(contents(folder.path()), std::set<std::string>{});
}

TEST_F(RunApi, ACutOffFileIsJudgedAlikeInMemory) {
  const std::string whole = *read_file(NODEGAUGE_FIXTURES "/format-1-0.2/result.json");
  const auto file = folder.write("cut.json", whole.substr(0, whole.size() - 300));
  const RunResult loaded = nodegauge::load_result(file);
  EXPECT_TRUE(loaded.cut_off);
  EXPECT_EQ(judge_results({loaded}), judge({file}));
}

TEST_F(GpuApi, ACrashCostsOneCaseWhereNoExitStatusIsKept) {
  std::ranges::find(faults(), "driver-crash", &InjectedFault::name)->apply(spec);
  const ScopedEnvironment on_node(node().environment());
  const auto earlier = std::signal(SIGCHLD, SIG_IGN);
  run_profile({.suites = {"memcpy"}, .flags = {"--profile=quick"}, .out = folder / "result.json"});
  std::signal(SIGCHLD, earlier);
  const results::Result result = load_result(folder / "result.json");
  EXPECT_TRUE(all_end(result, "gpu:0/memory", "ok"));
  EXPECT_TRUE(outcomes(result, "gpu:1").contains("crashed"));
}

TEST_F(RunApi, BadInputIsAUsageError) {
  EXPECT_THROW(run_profile({.suites = {"hots"}}), UsageError);
  EXPECT_THROW(run_profile({.flags = {"--profile=slow"}}), UsageError);
  EXPECT_THROW(run_profile({.patience = Seconds(0)}), UsageError);
  EXPECT_THROW(run_profile({.references = {.baseline = folder / "absent"}}), UsageError);
  EXPECT_THROW(nodegauge::load_result(folder.write("list.json", "[]")), UsageError);
  EXPECT_THROW(judge_results({RunResult{}}), UsageError);
}

TEST_F(GpuApi, HealthIsReadBeforeAndAfterARunAndNeedsNoFigure) {
  run({"--profile=quick", "--suite=compute"});
  const results::Runs loaded = importers::load_runs({folder / "result.json"});
  const Health& health = loaded.runs.at(0).health;
  ASSERT_EQ(health.before.size(), 2U);
  EXPECT_EQ(health.before.at({id_key::gpu, 1}).uncorrected_memory_errors, Reading{0});
  EXPECT_EQ(health.after, health.before);
}

}  // namespace
}  // namespace nodegauge::test
