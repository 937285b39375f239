#include <fmt/format.h>

#include "support/fuzz.hpp"
#include "support/simulated_job.hpp"
#include "support/simulated_node.hpp"
#include "watch/job_advice.hpp"
#include "watch/page.hpp"
#include "watch/summary.hpp"
#include "watch/task_file.hpp"
#include "watching.hpp"

namespace nodegauge::test {
namespace {

// These files never change: every later release must read them.
const std::string timeline_0_1 = NODEGAUGE_FIXTURES "/format-1-timeline/job.json";
const std::string timelines_0_2 = NODEGAUGE_FIXTURES "/format-1-0.2/timelines";

class Explaining : public Watching {
 protected:
  Output nodegauge(std::vector<std::string> words) {
    words.insert(words.begin(), "nodegauge");
    return run_program(words, variables, dir.path());
  }
  Value answer(const std::string& path) {
    return parse_json(nodegauge({"explain", "--format=json", path}).out)["answer"];
  }
  void store(const std::string& name, const watch::Task& task) const {
    const std::vector tasks{task};
    dir.write(name, to_json(watch::document_of(watch::explain(tasks), 0)));
  }
};

TEST_F(Explaining, TheTimelineOf01GetsAnAnswerThatItDidNotHave) {
  EXPECT_EQ(answer(timeline_0_1)["cause"].text(), "gpu_clock_stuck");
  EXPECT_TRUE(has(nodegauge({"advise", timeline_0_1}).out, "It is the node"));
  EXPECT_TRUE(has(nodegauge({"compare", timeline_0_1}).err, "nodegauge explain"));
}

TEST_F(Explaining, TheTimelinesOf02NameTheirLaggingRank) {
  const Value found = answer(timelines_0_2);
  EXPECT_EQ(found["cause"].text(), "sleeping");
  EXPECT_EQ(found["ranks"], Value(std::vector{1}));
  EXPECT_EQ(nodegauge({"compare", timelines_0_2}).status, 0);
  EXPECT_TRUE(has(nodegauge({"advise", timelines_0_2}).out, "more would not help"));
}

TEST_F(Explaining, OneLineServesEveryTaskOfAJob) {
  variables["CUDA_VISIBLE_DEVICES"] = "";
  const std::string tasks = fmt::format(
      "for n in 0 1; do SLURM_JOB_ID=7 SLURM_PROCID=$n SLURM_STEP_NUM_TASKS=2 '{}' watch --out t/ "
      "-- sleep 1 & done; wait",
      find_program("nodegauge")->string());
  capture({.arguments = {"sh", "-c", tasks}, .environment = variables, .directory = dir.path()},
          Seconds(60));
  EXPECT_EQ(contents(dir / "t").size(), 2U);
  EXPECT_TRUE(has(nodegauge({"explain", "t"}).out, ": 2 tasks, watched for"));
}

TEST_F(Explaining, ShortTasksThatStartAcrossASecondAreOneJob) {
  for (const int rank : {0, 1}) {
    watch::Task task = SimulatedJob().with_ranks(rank, 2).pass(1).task();
    task.job = "7";
    task.node = fmt::format("n{}", rank);
    task.started = fmt::format("2026-01-16T10:00:0{}Z", rank);
    store(fmt::format("t/{}.json", rank), task);
  }
  EXPECT_TRUE(has(nodegauge({"explain", "t"}).out, ": 2 tasks, watched for"));
}

TEST_F(Explaining, EarlierJobsAndCopiesInTheFolderDoNotCount) {
  watch::Task old = SimulatedJob().with_ranks(0, 1).starve(0, 0.3, {.on_timer = 2}).pass(9).task();
  watch::Task recent = SimulatedJob().with_ranks(0, 1).pass(9).task();
  old.job = "1";
  recent.job = "2";
  recent.started = "2026-01-16T10:00:00Z";
  store("t/a.json", old);
  store("t/b.json", recent);
  store("t/b (copy).json", recent);
  dir.write("t/cut.json", file("t/a.json").substr(0, 900));
  const std::string text = unwrapped(nodegauge({"explain", "t"}).out);
  for (const char* part : {"Job 2 on n1: 1 task,", "own GPU work", "earlier jobs", "cut.json"})
    EXPECT_TRUE(has(text, part)) << part << ": " << text;
  EXPECT_TRUE(has(nodegauge({"explain", "t", "--job=1"}).out, "it sleeps"));
}

TEST_F(Explaining, BadInputIsRefusedAndNoInputIsReplaced) {
  store("t/a.json", SimulatedJob().with_ranks(0, 1).pass(9).task());
  const std::string before = file("t/a.json");
  dir.write("result.json", SimulatedNode("n1").json());
  for (const auto& [words, why] : std::vector<std::pair<std::vector<std::string>, std::string>>{
           {{"explain"}, "give a timeline"},
           {{"explain", "missing"}, "missing"},
           {{"explain", "result.json"}, "no timeline was found"},
           {{"explain", "t", "--job=9"}, "no timeline is of job 9"},
           {{"explain", "t", "--out=t/a.json"}, "t/a.json"},
           {{"explain", "t", "result.json", "--out=result.json"}, "result.json"}}) {
    const Output output = nodegauge(words);
    EXPECT_EQ(output.status, 2) << why;
    EXPECT_TRUE(has(output.err, why)) << output.err;
  }
  EXPECT_EQ(file("t/a.json"), before);
}

TEST_F(Explaining, ACheckSetsTheJobsReadsBesideTheDisks) {
  variables["CUDA_VISIBLE_DEVICES"] = "";
  for (int i = 0; i < 300; ++i) dir.write(fmt::format("set/{}", i), std::string(6000, 'x'));
  const Output output = nodegauge({"watch", "--check", "--interval=0.05", "--", "timeout", "3",
                                   "sh", "-c", "exec cat $(yes 'set/*' | head -300) >/dev/null"});
  EXPECT_TRUE(has(output.err, "in 6.00 kB files")) << output.err;
  EXPECT_TRUE(has(output.err, "that gives ")) << output.err;
  EXPECT_EQ(contents(dir.path()).size(), 301U);
}

TEST_F(Explaining, TheCheckpointOfACheckServesAdvice) {
  variables["CUDA_VISIBLE_DEVICES"] = "";
  nodegauge({"watch", "--check", "--out=job.json", "--", "true"});
  const Output advice = nodegauge({"advise", "job.json", "--checkpoint=80G"});
  EXPECT_TRUE(has(advice.out, "A checkpoint of 80 GiB")) << advice.out << advice.err;
}

TEST(TimelineFuzz, ADamagedFileIsRefusedOrExplained) {
  auto random = seeded(16);
  int explained_files = 0;
  for (const std::string& path :
       {timeline_0_1, timelines_0_2 + "/" + *contents(timelines_0_2).begin()}) {
    const std::string whole = read_file(path).value();
    for (int round = 0; round < fuzz_rounds(); ++round) {
      try {
        const std::vector tasks{watch::task_from(parse_json(mutated(whole, random)))};
        const watch::Explanation explained = watch::explain(tasks);
        EXPECT_TRUE(has(watch::page_of(explained), "Next:"));
        EXPECT_FALSE(explanation_text(explained, true).empty());
        EXPECT_FALSE(watch::advice_text({watch::advise(tasks)}).empty());
        ++explained_files;
      } catch (const UsageError&) {
        continue;
      }
    }
  }
  EXPECT_GT(explained_files, 0);
}

}  // namespace
}  // namespace nodegauge::test
