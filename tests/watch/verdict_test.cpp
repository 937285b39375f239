#include <gtest/gtest.h>

#include "base/text.hpp"
#include "support/simulated_job.hpp"
#include "watch/summary.hpp"
#include "watch/timeline.hpp"

namespace nodegauge::watch {
namespace {

class Judging : public testing::Test, public test::SimulatedJob {
 protected:
  void spend(int seconds, double busy, bool present = true) {
    now.gpus[0].busy = busy;
    now.gpus[0].ours = present;
    pass(seconds);
  }
  /// The job computes on its CPUs while the GPU works, and does `pause` while it does not.
  void alternate(const HostSample& pause) {
    for (int i = 0; i < 10; ++i) {
      now.host = host({.cpu_seconds = 8}, 8, 0);
      spend(2, 1);
      now.host = pause;
      spend(6, 0);
    }
  }
  std::vector<Remark> remarks() const {
    const std::vector tasks{task()};
    return explain(tasks).tasks.at(0).remarks;
  }
  std::string verdicts() const {
    std::vector<std::string> words;
    for (const Remark& remark : remarks()) words.push_back(remark.verdict);
    return join(words, " ");
  }
  std::string first_line() const { return remark_lines(remarks()).at(0); }
};

TEST_F(Judging, OnlyWhatHappensInThePausesIsBlamed) {
  alternate(host({.cpu_seconds = 0.2, .storage_bytes = 3e7}, 0, 4));
  EXPECT_EQ(
      first_line(),
      "gpu:0: starved by I/O: busy 25% of 80 s, with pauses of up to 6.0 s; meanwhile the job "
      "had 4.0 threads blocked on I/O and read 29.8 MB/s. Read with more loaders, so that more "
      "reads are under way.");
}

TEST_F(Judging, AHungMountIsIoThoughNothingIsRead) {
  alternate(host({}, 0, 1));
  EXPECT_EQ(verdicts(), "starved_by_io");
}

TEST_F(Judging, OneBusyLoaderAmongIdleCpusIsCpuEvenAsItReads) {
  alternate(host({.cpu_seconds = 1, .read_bytes = 1e8}, 1, 0));
  EXPECT_EQ(verdicts(), "starved_by_cpu");
  EXPECT_TRUE(first_line().ends_with("more workers (`num_workers`)."));
}

TEST_F(Judging, FullCpusOutweighAFewBlockedThreads) {
  alternate(host({.cpu_seconds = 7.8}, 16, 4));
  EXPECT_TRUE(first_line().ends_with("used 7.8 of 8 CPUs. Ask for more CPUs."));
}

TEST_F(Judging, ASleepingJobIsNotBlamedOnAQuotaThatOthersUseUp) {
  HostSample pause = host({}, 0, 0);
  pause.quota = 2;
  pause.throttled = 1;
  alternate(pause);
  EXPECT_EQ(verdicts(), "starved");
}

TEST_F(Judging, StartUpAndWindDownAreNotStarvation) {
  spend(30, 0, false);
  spend(30, 0);
  spend(100, 0.95);
  spend(20, 0, false);
  EXPECT_EQ(first_line(), "gpu:0: well fed: busy 95% of 100 s (unused for the other 80 s).");
}

TEST_F(Judging, GapsBetweenGpuProcessesAre) {
  for (int i = 0; i < 5; ++i) {
    spend(2, 1);
    spend(8, 0, false);
  }
  EXPECT_EQ(verdicts(), "starved");
}

TEST_F(Judging, ABlipWhileAllocatingIsNotWork) {
  now.gpus[0].held_bytes = 1 << 30;
  spend(1, 0.2);
  spend(599, 0);
  EXPECT_TRUE(first_line().starts_with("gpu:0: held 1 GiB of memory for 10 min but did no work"));
}

TEST_F(Judging, APowerCapCountsOnlyBelowTheDefaultLimit) {
  now.gpus[0].throttling->power_cap = true;
  spend(10, 1);
  EXPECT_EQ(verdicts(), "well_fed");
  gpus[0].facts.power_limit_watts = 200;
  now.gpus[0].sm_mhz = 700;
  spend(90, 1);
  EXPECT_EQ(verdicts(), "throttled");
}

TEST_F(Judging, ALinkIsJudgedByItsBestUnderLoad) {
  now.gpus[0].pcie_width = 8;
  spend(10, 1);
  EXPECT_EQ(verdicts(), "well_fed narrow_link");
  now.gpus[0].pcie_width = 16;
  spend(1, 1);
  EXPECT_EQ(verdicts(), "well_fed");
}

TEST_F(Judging, OneNearCoreIsNotFar) {
  now.gpus[0].owner_cpus = {3, 4, 5};
  spend(10, 1);
  EXPECT_EQ(verdicts(), "well_fed");
  now.gpus[0].owner_cpus = {4, 5};
  spend(30, 1);
  EXPECT_EQ(verdicts(), "well_fed far_cores");
}

TEST_F(Judging, OnlyTheJobsOwnGpusAreCalledUnused) {
  static_cast<SimulatedJob&>(*this) = SimulatedJob(5);
  gpus[3].offered = false;
  now.gpus[4] = {.busy = 1, .others = true};
  spend(10, 1);
  const auto lines = remark_lines(remarks());
  ASSERT_EQ(lines.size(), 2U);
  EXPECT_TRUE(lines[1].starts_with("gpu:1-2: never used.")) << lines[1];
}

TEST_F(Judging, WhatTheDriverDoesNotSayIsNotIdleness) {
  now.gpus[0] = {};
  pass(10);
  EXPECT_EQ(verdicts(), "unknown waiting");
  now.gpus[0].processes.emplace();
  now.gpus[0].ours = true;
  pass(10);
  EXPECT_EQ(verdicts(), "unknown waiting");
}

TEST_F(Judging, AGpuThatFallsSilentIsLostAndNotWellFed) {
  spend(10, 1);
  now.gpus[0] = {};
  pass(10);
  EXPECT_EQ(verdicts(), "gpu_lost");
}

TEST_F(Judging, ABurstOfThreadsAtStartUpDoesNotMarkASleepingJob) {
  now.host = host({}, 300, 300);
  spend(2, 0, false);
  now.host = host({}, 0, 0);
  spend(60, 0, false);
  EXPECT_EQ(verdicts(), "never_used waiting");
}

TEST_F(Judging, AWeekFitsTheTimelineAndKeepsItsTotals) {
  constexpr int samples = 7 * 24 * 60;
  Timeline timeline;
  now.seconds = 60;
  now.host.cpus = {0};
  const auto gpu = now.gpus;
  for (int i = 0; i < samples; ++i) {
    now.host.used.cpu_seconds = i % 7 == 0 ? 60 : 0;
    now.gpus = i < samples / 2 ? std::vector<GpuSample>() : gpu;
    timeline.add(now, gpus);
  }
  const Facts facts = timeline.to_facts();
  const Value::List& ends = facts["seconds"].list();
  EXPECT_LE(ends.size(), Timeline::most_points);
  EXPECT_GT(ends.size(), Timeline::most_points / 2);
  EXPECT_EQ(ends.back().number(), 60 * samples);
  double cpu_seconds = 0;
  for (std::size_t i = 0; i < ends.size(); ++i) {
    const double span = *ends[i].number() - (i > 0 ? *ends[i - 1].number() : 0);
    cpu_seconds += span * *facts["job"]["cpus_used"].list().at(i).number();
  }
  EXPECT_NEAR(cpu_seconds, 60 * samples / 7.0, 60 * samples * 0.0005);
  EXPECT_FALSE(facts["gpu:0"]["busy"].list().front().known());
  EXPECT_EQ(facts["gpu:0"]["busy"].list().back().number(), 0);
}

}  // namespace
}  // namespace nodegauge::watch
