#include <csignal>

#include "base/random.hpp"
#include "base/text.hpp"
#include "watch/processes.hpp"
#include "watching.hpp"

namespace nodegauge::test {
namespace {

using namespace std::string_view_literals;

class Tree : public Watching {
 protected:
  Tree() { variables["CUDA_VISIBLE_DEVICES"] = ""; }

  double total(const char* name) const { return saved()["totals"][name].number().value_or(-1); }
  std::string job_verdict() const { return verdicts().back(); }

  /// The CPU time in the output of the shell's `times`.
  static double cpu_seconds_in(const std::string& times) {
    double seconds = 0;
    for (const std::string_view word : words(times)) {
      seconds += *parse_number<double>(word.substr(2, word.size() - 3));  // "0m0.123s"
    }
    return seconds;
  }
};

TEST_F(Tree, CountsWorkersOnceHoweverShortTheirLives) {
  // Most of these end between two samples, and the rest are seen alive and then in their parent.
  const Output output = watch(
      "for n in $(seq 40); do sh -c 'head -c 4000000 /dev/zero | cksum' >/dev/null; done;"
      "for n in 1 2 3; do sh -c 'dd if=/dev/zero of=/dev/null bs=1000 count=200000 status=none; "
      "sleep 0.1'; done;"
      "LC_ALL=C times");
  EXPECT_NEAR(total("cpu_seconds"), cpu_seconds_in(output.out), 0.08);
  EXPECT_NEAR(total("read_bytes"), 40 * 2 * 4e6 + 3 * 2e8, 5e6);
}

TEST_F(Tree, FollowsWorkersWhoseParentHasGone) {
  watch(
      "( (sleep 0.1; head -c 50000000 /dev/zero >/dev/null; : >done) & );"
      "until [ -e done ]; do sleep 0.05; done; sleep 0.1");
  EXPECT_NEAR(total("read_bytes"), 5e7, 5e6);
}

TEST_F(Tree, ShortLivedComputingWorkersAreCpuBound) {
  const Output output =
      watch("for n in $(seq 60); do bash -c 'for ((i = 0; i < 8000; ++i)); do :; done'; done");
  EXPECT_EQ(job_verdict(), "job cpu_bound") << output.err;
}

TEST_F(Tree, ASleeperIsWaitingWhateverItsNeighboursDo) {
  const Process neighbour({{"sh", "-c", "while :; do :; done"}});
  const Output output = watch("exec sleep 1");
  EXPECT_EQ(job_verdict(), "job waiting") << output.err;
  EXPECT_LT(total("cpu_seconds"), 0.1);
}

TEST_F(Tree, AJobThatWaitsForItsInputIsIoBound) {
  const Process source({.arguments = {"sh", "-c",
                                      "mkfifo pipe; echo >up; for n in $(seq 15); do "
                                      "head -c 1000000 /dev/zero; sleep 0.1; done >pipe"},
                        .directory = dir.path(),
                        .own_group = true});
  ASSERT_TRUE(appears("up"));
  const Output output = watch("exec cat pipe >/dev/null");
  EXPECT_EQ(job_verdict(), "job io_bound") << output.err;
}

TEST_F(Tree, SeesTheAffinityOfTheWorkerAndNotOfItsLauncher) {
  const std::string cpu = std::to_string(*watch::affinity_of(0).begin());
  watch("taskset -c " + cpu + " timeout 1 sh -c 'while :; do :; done'; true");
  const Value allowed = saved()["timeline"]["job"]["cpus_allowed"];
  EXPECT_EQ(allowed.list().at(allowed.list().size() / 2).number(), 1);
}

TEST_F(Tree, BlamesACgroupQuota) {
  variables["NODEGAUGE_SYSROOT"] = dir.path();
  dir.write("sys/fs/cgroup/job/cpu.max", "50000 100000\n");
  const Output output = watch(
      "mkdir -p proc/$$; echo 0::/job >proc/$$/cgroup; for ((n = 1; SECONDS < 2; ++n)); do "
      "for ((i = 0; i < 3000; ++i)); do :; done;"
      "printf 'nr_periods %9d\\nnr_throttled %9d\\n' $((10 * n)) $((9 * n)) "
      "1<>sys/fs/cgroup/job/cpu.stat; done");
  EXPECT_TRUE(has(output.err, "ran out of its quota of 0.5 CPUs in 90% of periods")) << output.err;
}

TEST_F(Tree, AttachesToAProcessAndLeavesOutItsPast) {
  Process job({.arguments = {"sh", "-c",
                             "head -c 90000000 /dev/zero >/dev/null; echo >up;"
                             "until [ -s log ]; do sleep 0.05; done;"
                             "head -c 20000000 /dev/zero >/dev/null; echo >read; exec sleep 100"},
               .directory = dir.path()});
  ASSERT_TRUE(appears("up"));
  Process watcher = start({"--live", "--pid", std::to_string(job.id())});
  ASSERT_TRUE(appears("read"));
  watcher.signal(SIGTERM);
  EXPECT_EQ(watcher.wait_until(after(Seconds(60)))->signal, SIGTERM);
  EXPECT_NEAR(total("read_bytes"), 2e7, 5e6);
  EXPECT_FALSE(job.wait_until(Clock::now()));
}

TEST_F(Tree, FindsASchedulersJobAndStopsAfterTheDuration) {
  const std::string id = random_hex(8);
  const Command sleeper{.arguments = {"sleep", "100"}, .environment = {{"LSB_JOBID", id}}};
  Process first(sleeper);
  const Process second(sleeper);
  const Process other({.arguments = {"sleep", "100"}, .environment = {{"LSB_JOBID", id + "0"}}});
  const Output output =
      run_program(arguments({"--job", id, "--duration=0.4"}), {{"LSB_JOBID", id}});
  EXPECT_EQ(output.status, 0);
  EXPECT_TRUE(has(output.err, "up to 2 processes")) << output.err;
  EXPECT_FALSE(first.wait_until(Clock::now()));
}

TEST_F(Tree, StopsWhenTheAttachedProcessEnds) {
  Process job({{"sleep", "100"}});
  Process watcher = start({"--live", "--pid", std::to_string(job.id())});
  ASSERT_TRUE(appears("log"));
  job.signal(SIGKILL);  // Not waited for, so it stays a zombie.
  EXPECT_TRUE(watcher.wait_until(after(Seconds(60)))->ok());
}

TEST(Processes, ANameMayLookLikeFields) {
  const auto stat = watch::parse_stat(
      "7 (a) R 1 (b) D 42 7 7 0 -1 0 0 0 0 0 100 50 200 25 20 0 3 0 999 0 0 0 0 0 0 0 0 0 0 65536 "
      "0\n");
  ASSERT_TRUE(stat);
  EXPECT_EQ(stat->name, "a) R 1 (b");
  EXPECT_EQ(stat->state, 'D');
  EXPECT_EQ(stat->parent, 42);
  EXPECT_EQ(stat->threads, 3);
  EXPECT_EQ(stat->started, 999U);
  EXPECT_DOUBLE_EQ(stat->children_seconds / stat->own_seconds, 1.5);
  EXPECT_TRUE(stat->ignores_children);
  for (const char* cut : {"", "7 (a", ") (", "7 (a) R 1"}) EXPECT_FALSE(watch::parse_stat(cut));
}

TEST(Processes, KnowsEachSchedulersJobIds) {
  using watch::names_job;
  EXPECT_TRUE(names_job("A=b\0SLURM_JOB_ID=12\0"sv, "", "12"));
  EXPECT_TRUE(names_job("SLURM_ARRAY_JOB_ID=12\0SLURM_ARRAY_TASK_ID=3\0"sv, "", "12_3"));
  EXPECT_TRUE(names_job("LSB_JOBID=12\0LSB_JOBINDEX=3\0"sv, "", "12[3]"));
  EXPECT_TRUE(names_job("PBS_JOBID=12.server\0"sv, "", "12"));
  EXPECT_TRUE(names_job("PBS_JOBID=12.server\0"sv, "", "12.server"));
  EXPECT_TRUE(names_job("", "0::/system.slice/slurmstepd.scope/job_12/step_0\n", "12"));
  EXPECT_FALSE(names_job("SLURM_JOB_ID=123\0PBS_JOBID=123.server\0"sv, "0::/job_123\n", "12"));
}

}  // namespace
}  // namespace nodegauge::test
