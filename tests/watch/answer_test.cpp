#include "watch/answer.hpp"

#include <fmt/format.h>
#include <gtest/gtest.h>

#include "support/simulated_job.hpp"
#include "support/simulated_node.hpp"
#include "watch/job_advice.hpp"
#include "watch/summary.hpp"
#include "watching.hpp"

namespace nodegauge::test {
namespace {

/// The answer as "job sleeping 1", with the ranks that it names, and in words.
struct Told {
  explicit Told(const std::vector<SimulatedJob>& jobs,
                const std::vector<SimulatedNode>& measured = {}) {
    std::vector<watch::Task> tasks;
    tasks.reserve(jobs.size());
    for (SimulatedJob job : jobs) tasks.push_back(job.pass(30).task());
    std::vector<results::Result> files;
    files.reserve(measured.size());
    for (const SimulatedNode& node : measured) files.push_back(node.result());
    const analysis::Comparison results = analysis::compare(results::runs_from(files));
    const watch::Explanation explained = watch::explain(tasks, &results);
    const Value answer = to_value(explained.answer);
    brief = *answer["culprit"].text() + " " + explained.answer.cause;
    for (const int rank : explained.answer.ranks) brief += fmt::format(" {}", rank);
    words = unwrapped(explanation_text(explained, true));
  }

  std::string brief;
  std::string words;
};

SimulatedJob ranks(int count) { return SimulatedJob(count).with_ranks(0, count); }

SimulatedJob reading(double bytes_per_second, double file_bytes, bool shared) {
  SimulatedJob job = ranks(1).starve(0, 0.3, {.cpus = 0.4, .running = 0.4, .in_io = 1.5});
  job.now.ranks[0].used = {.read_bytes = bytes_per_second,
                           .read_calls = bytes_per_second / std::min(file_bytes, 1e6)};
  job.now.host.used.add(job.now.ranks[0].used);
  job.tally.files = {
      20,
      file_bytes,
      {.directory = "/scratch/set", .path = "/scratch", .type = "xfs", .shared = shared}};
  return job;
}

TEST(Answer, AFedJobIsBoundByItsOwnGpuWork) { EXPECT_EQ(Told({ranks(4)}).brief, "job gpu_bound"); }

TEST(Answer, AStuckClockIsTheNodesAndNamesTheRankOnIt) {
  SimulatedJob job = ranks(3);
  job.now.gpus[1].sm_mhz = 423;
  const Told told({job});
  EXPECT_EQ(told.brief, "node gpu_clock_stuck 1") << told.words;
  EXPECT_TRUE(has(told.words, "gpu:1 gives 30% of what it should")) << told.words;
}

TEST(Answer, ALowClockIsNoFaultOfACardWithLittleToDoOrAtItsDefaultPowerLimit) {
  SimulatedJob idle = ranks(1).starve(0, 0.2, {.on_timer = 2});
  idle.now.gpus[0].sm_mhz = 210;
  EXPECT_EQ(Told({idle}).brief, "job sleeping");
  SimulatedJob capped = ranks(2);
  capped.now.gpus[0].sm_mhz = 1050;
  capped.now.gpus[0].watts = 398;
  capped.now.gpus[0].throttling->power_cap = true;
  for (int i = 0; i < 5; ++i) *capped.pass(1).now.gpus[0].watts += 0.3;
  EXPECT_EQ(Told({capped}).brief, "job gpu_bound") << Told({capped}).words;
}

TEST(Answer, ASpinningHostDoesNotMakeASleepingLoaderShortOfCpus) {
  EXPECT_EQ(Told({ranks(1).starve(0, 0.3, {.on_timer = 2})}).brief, "job sleeping");
}

TEST(Answer, BusyLoadersAreTooFewOnlyWhileThereAreCpusToSpare) {
  const Told few({ranks(1).starve(0, 0.4, computing(2))});
  EXPECT_EQ(few.brief, "job too_few_loaders");
  EXPECT_TRUE(has(few.words, "Use about 6 loaders")) << few.words;
  EXPECT_EQ(Told({SimulatedJob().with_ranks(0, 1, 8).starve(0, 0.4, computing(7.5))}).brief,
            "job too_few_cpus");
}

TEST(Answer, AChildThatSleepsIsNotTheLimitOfARankThatComputes) {
  SimulatedJob job = SimulatedJob().with_ranks(0, 1, 1).starve(0, 0.2, {.on_timer = 1});
  job.now.ranks[0].trainer = computing(1);
  job.now.host = SimulatedJob::host({.cpu_seconds = 1}, 1, 0);
  EXPECT_EQ(Told({job}).brief, "job host_code");
  job.now.ranks[0].used = {.read_bytes = 1.5e6, .read_calls = 190};  // Python's imports.
  EXPECT_EQ(Told({job}).brief, "job host_code");
}

TEST(Answer, OnePauseIsToldFromASteadyLimit) {
  SimulatedJob job = ranks(1).pass(3).starve(0, 0, computing(2)).pass(40);
  EXPECT_TRUE(has(Told({job.starve(0, 0.97, computing(0.4))}).words, "one pause of 40 s"));
  EXPECT_FALSE(has(Told({ranks(1).starve(0, 0.4, computing(2))}).words, "one pause"));
}

TEST(Answer, NeighboursAreBlamedOnlyIfTheJobQueuesBehindThem) {
  SimulatedJob job = ranks(1).starve(0, 0.3, {.cpus = 0.8, .queued = 1.2, .running = 2});
  job.now.host.foreign_cpus = 6.5;
  job.now.host.main_threads = {1.1, 1.4};
  EXPECT_EQ(Told({job}).brief, "other_users cores_taken");
  job.starve(0, 0.3, computing(2)).now.host.foreign_cpus = 5;
  job.now.host.main_threads = {2.3, 0.05};
  EXPECT_EQ(Told({job}).brief, "job too_few_loaders");
}

TEST(Answer, SmallFilesGiveTheirRateAndSizeAndALocalDiskIsAdvisedOnlyOffOne) {
  const Told local({reading(150e6, 6000, false)});
  EXPECT_EQ(local.brief, "job small_files");
  EXPECT_TRUE(has(local.words, "150 MB/s in 6.00 kB files (about 25000 a second, 6.00 kB a read)"))
      << local.words;
  EXPECT_FALSE(has(local.words, "a local disk"));
  EXPECT_TRUE(has(Told({reading(150e6, 6000, true)}).words, "a local disk"));
}

TEST(Answer, AGpuThatIsNeverSeenBusyIsUnusedUnlessTheJobWaitsForItsData) {
  SimulatedJob job = reading(150e6, 6000, false);
  job.now.gpus[0].busy = 0;
  EXPECT_EQ(Told({job}).brief, "job small_files");
  EXPECT_EQ(Told({ranks(1).starve(0, 0, computing(2))}).brief, "job gpu_unused");
}

TEST(Answer, SlowLargeReadsAreNobodysFaultUntilTheStorageIsMeasured) {
  const SimulatedJob job = reading(100e6, 1e9, true);
  EXPECT_EQ(Told({job}).brief, "unknown storage");
  std::vector<SimulatedNode> fleet = simulated_fleet(4);
  fleet[0].node.name = job.node;
  const Told healthy({job}, fleet);
  EXPECT_EQ(healthy.brief, "job storage");
  EXPECT_TRUE(has(healthy.words, "a file system that gives")) << healthy.words;
  fleet[0].slow("storage/sequential", 0.05);
  EXPECT_TRUE(Told({job}, fleet).brief.starts_with("node ")) << Told({job}, fleet).words;
}

TEST(Answer, ReadsThatAreHiddenAreNotTakenForNone) {
  SimulatedJob job = reading(0, 1e9, true);
  job.now.host.reads_known = false;
  std::vector<SimulatedNode> fleet = simulated_fleet(4);
  fleet[0].node.name = job.node;
  const Told told({job}, fleet);
  EXPECT_EQ(told.brief, "unknown storage");
  EXPECT_FALSE(has(told.words, "0 B/s")) << told.words;
}

TEST(Answer, ANodesLossCountsOnlyInThePartThatTheJobWaitsFor) {
  std::vector<SimulatedNode> fleet = simulated_fleet(4);
  fleet[0].slow("storage/sequential", 0.05).slow("sustained gpu:3", 0.5).node.name = "n1";
  const Told told({ranks(1)}, fleet);
  EXPECT_EQ(told.brief, "job gpu_bound");
  EXPECT_TRUE(has(told.words, "Also: unexplained on path:scratch")) << told.words;
  EXPECT_FALSE(has(told.words, "gpu:3"));
}

TEST(Answer, ALaggingRankIsNamedHoweverTheOthersWait) {
  for (const double others_busy : {0.29, 0.99}) {
    SimulatedJob job = ranks(3).starve(1, 0.29, {.on_timer = 2});
    for (const int other : {0, 2}) job.starve(other, others_busy, computing(0.1));
    const Told told({job});
    EXPECT_EQ(told.brief, "job sleeping 1") << told.words;
    EXPECT_FALSE(has(told.words, "well_fed")) << told.words;
  }
}

TEST(Answer, RanksThatAllStarveAlikeNameNobody) {
  SimulatedJob job = ranks(3);
  for (const int rank : {0, 1, 2}) job.starve(rank, 0.3 + 0.03 * rank, computing(1.9));
  EXPECT_EQ(Told({job}).brief, "job too_few_loaders");
}

TEST(Answer, ActivityTellsWorkFromWaitingInAKernel) {
  SimulatedJob job = ranks(3);
  for (watch::GpuSample& gpu : job.now.gpus) gpu.sm_active = 0.15;
  EXPECT_EQ(Told({job}).brief, "unknown communication");
  job.now.gpus[2].sm_active = 0.9;
  EXPECT_EQ(Told({job}).brief, "job uneven_work 2");
}

TEST(Answer, TheTasksOfSeveralNodesGiveOneAnswer) {
  const SimulatedJob first = SimulatedJob(2).with_ranks(0, 4);
  SimulatedJob second = SimulatedJob(2).with_ranks(2, 4).starve(1, 0.3, computing(2));
  second.node = "n2";
  EXPECT_EQ(Told({first}).brief, "unknown ranks_unseen");
  const Told told({first, second});
  EXPECT_EQ(told.brief, "job too_few_loaders 3");
  EXPECT_TRUE(has(told.words, "rank 3 is process 103 on n2")) << told.words;
}

TEST(Answer, ARankThatIsWatchedAloneIsWellFedOnlyIfItsMultiprocessorsAre) {
  SimulatedJob job = SimulatedJob().with_ranks(0, 4);
  job.now.gpus[0].sm_active = 0.4;
  EXPECT_EQ(Told({job}).brief, "unknown ranks_unseen");
  EXPECT_FALSE(has(Told({job}).words, "well_fed"));
  job.now.gpus[0].sm_active = 0.9;
  EXPECT_EQ(Told({job}).brief, "job gpu_bound");
}

TEST(Answer, AnotherJobOnTheGpuIsBlamedOnlyIfItWasSeenToCompute) {
  for (const auto& [busy_before, brief] :
       {std::pair{0.6, "other_users gpu_shared"}, std::pair{0.0, "job gpu_bound"}}) {
    SimulatedJob job;
    job.now.gpus[0].busy = busy_before;
    job.now.gpus[0].others = job.now.gpus[0].strangers = true;
    EXPECT_EQ(Told({job.pass(5).with_ranks(0, 1)}).brief, brief);
  }
}

TEST(Answer, TooFewSamplesAreNoAnswer) {
  const std::vector tasks{ranks(1).pass(2).task()};
  EXPECT_EQ(watch::explain(tasks).answer.cause, "too_short");
}

TEST(JobAdvice, AsksForMoreCpusOnlyWhereTheyWouldHelp) {
  EXPECT_EQ(watch::advise({ranks(1).starve(0, 0.5, computing(2)).pass(9).task()}).ask_for, 6);
  EXPECT_EQ(watch::advise({ranks(1).starve(0, 0.5, {.on_timer = 2}).pass(9).task()}).ask_for,
            std::nullopt);
}

}  // namespace
}  // namespace nodegauge::test
