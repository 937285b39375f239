#include <gtest/gtest.h>

#include <algorithm>

#include "base/number_list.hpp"
#include "base/units.hpp"
#include "storage/reading.hpp"
#include "suites/suite.hpp"

namespace nodegauge::test {
namespace {

using suites::Profile;
using Ids = std::vector<std::string>;

Node node_with(int cores) {
  return {.mounts = {{.label = "s", .directory = "/scratch"}},
          .job = {.cpus = *parse_number_list("0-" + std::to_string(cores - 1)), .cores = cores}};
}

Ids ids_of(const char* suite, const Node& node, const suites::Options& options) {
  Ids ids;
  for (const auto& group : suites::find_suite(suite).plan(node, options)) {
    ids.insert(ids.end(), group.ids.begin(), group.ids.end());
  }
  return ids;
}

double estimate(const char* suite, int cores, Profile profile, bool writes = false) {
  Seconds total{0};
  for (const auto& group : suites::find_suite(suite).plan(node_with(cores), {.profile = profile})) {
    if (group.ids.at(0).starts_with("storage/checkpoint") == writes) total += group.estimate;
  }
  return total.count();
}

TEST(Plan, AnyTwoJobsShareCasesAndNoIdComesTwice) {
  const Ids quick = ids_of("storage", node_with(1), {.profile = Profile::quick});
  EXPECT_EQ(quick,
            (Ids{"storage/sequential/path:s/readers:1", "storage/sequential/path:s/readers:4",
                 "storage/small_files/path:s/readers:4"}));
  for (const Profile profile : {Profile::standard, Profile::full}) {
    const Ids ids = ids_of("storage", node_with(128), {.profile = profile});
    const std::set distinct(ids.begin(), ids.end());
    EXPECT_EQ(distinct.size(), ids.size());
    for (const std::string& id : quick) EXPECT_TRUE(distinct.contains(id)) << id;
  }
}

TEST(Plan, KeepsToTheProfilesTimeAndScratchCaps) {
  EXPECT_LE(estimate("storage", 128, Profile::quick), 2);
  EXPECT_LE(estimate("storage", 128, Profile::standard), 12);
  EXPECT_EQ(estimate("storage", 128, Profile::quick, true), 0);
  EXPECT_LE(estimate("storage", 128, Profile::standard, true), 5);
  EXPECT_EQ(estimate("feed", 128, Profile::quick), 0);
  EXPECT_LE(estimate("feed", 128, Profile::standard), 4);
  const FileSource quick = suites::files_under({}, {.profile = Profile::quick});
  const FileSource standard = suites::files_under({}, {.profile = Profile::standard});
  EXPECT_TRUE(quick.scratch_bytes < 256 * mib && quick.scratch_files < 200);
  EXPECT_TRUE(standard.scratch_bytes < 2 * gib && standard.scratch_files < 2000);
}

TEST(Plan, FeedEndsAtTheLastCoreThatTheJobMayUse) {
  Node node = node_with(96);
  node.job.cpu_quota = 4.5;
  EXPECT_EQ(ids_of("feed", node, {}).back(), "feed/host/path:s/cores:5");
  node.gpus = {{.index = GpuIndex(3)}, {.index = GpuIndex(4)}};
  EXPECT_EQ(ids_of("feed", node, {}).back(), "feed/pipeline/path:s/gpu:3/cores:5");
}

TEST(Flags, ShowInTheIdsAndListingWritesNothing) {
  const TempDir folder;
  folder.write("my set=1/a", "x");
  const Output output =
      run_program({"nodegauge-storage", "--path=here=.", "--dataset=./my set=1/", "--readers=3",
                   "--block-size=8k", "--queue-depth=2", "--engine=pread", "--access=cached",
                   "--benchmark_filter=random", "--benchmark_list_tests"},
                  {}, folder.path());
  for (const std::string label : {"here", "my_set_1"}) {
    const auto id =
        "storage/random/path:" + label + "/readers:3/block:8192/cache:warm/depth:2/engine:pread";
    EXPECT_NE(output.out.find(id), std::string::npos) << output.out << output.err;
  }
  EXPECT_EQ(contents(folder.path()).size(), 2U);
}

TEST(Flags, BadOnesGetOneLineThatNamesTheCause) {
  const TempDir folder;
  folder.write("file", "");
  const std::vector<std::pair<Ids, std::string>> cases{
      {{"--path=absent"}, "No such file"},     {{"--dataset=file"}, "Not a directory"},
      {{"--path=a b=."}, "not a label"},       {{"--path=a="}, "no directory"},
      {{"--readers=0"}, "--readers"},          {{"--readers=1-9999"}, "--readers"},
      {{"--block-size=5000"}, "4 KiB"},        {{"--queue-depth=0"}, "--queue-depth"},
      {{"--engine=aio"}, "io_uring, pread"},   {{"--read-seconds=nan"}, "--read-seconds"},
      {{"--path=.", "--path=./"}, "two paths"}};
  for (auto [arguments, cause] : cases) {
    arguments.insert(arguments.begin(), "nodegauge-storage");
    const Output output = run_program(arguments, {}, folder.path());
    EXPECT_EQ(output.status, 2) << cause;
    EXPECT_NE(output.err.find(cause), std::string::npos) << output.err;
    EXPECT_EQ(std::ranges::count(output.err, '\n'), 1) << output.err;
  }
}

}  // namespace
}  // namespace nodegauge::test
