#include <gtest/gtest.h>

#include <nodegauge/feed.hpp>

#include "base/units.hpp"
#include "measure/feed/knee.hpp"
#include "storage/reading.hpp"
#include "support/standin.hpp"

namespace nodegauge::test {
namespace {

std::pair<int, bool> knee(const std::map<int, double>& rates) {
  const auto found = measure::feed::find_knee(rates);
  return {found.cores, found.at_least};
}

TEST(Knee, IsWhereTheCurveFlattensOrAtLeastItsEnd) {
  EXPECT_EQ(knee({{1, 10}, {2, 20}, {4, 31}, {8, 32}, {16, 30}}), std::pair(4, false));
  EXPECT_EQ(knee({{1, 10}, {2, 20}, {4, 39}}), std::pair(4, true));
  EXPECT_EQ(knee({{1, 10}, {2, 10.5}}), std::pair(1, false));
  EXPECT_EQ(knee({{1, 10}}), std::pair(1, true));
}

TEST(Feed, TheHostHalfPaysTheCpuCostThatItIsGiven) {
  const TempDir folder;
  Session session;
  FeedRequest request{.files = brief(folder).files, .duration = Seconds(0.2)};
  EXPECT_EQ(measure_feed(session, request).params["synthetic"].flag(), true);

  request.cpu_ns_per_byte = 50;
  const Measurement result = measure_feed(session, request);
  ASSERT_TRUE(result.ok()) << result.reason;
  EXPECT_LE(*result.rate(), 1e9 / 50);
  EXPECT_GE(number(result.evidence, "cpu_seconds"), 50e-9 * number(result.evidence, "bytes_read"));
  EXPECT_EQ(result.params["synthetic"].flag(), false);
  EXPECT_FALSE(result.evidence["gpu_busy"].known());
  request.cores = 1024;
  EXPECT_EQ(measure_feed(session, request).error, "not_in_job");
  request.cpu_ns_per_byte = -1;
  EXPECT_THROW(measure_feed(session, request), UsageError);
}

class StandInFeed : public testing::Test {
 protected:
  void SetUp() override {
    if (!standin_built()) GTEST_SKIP() << "the stand-in driver is not built";
    folder.write("set/data", std::string(8 * mib, 'x'));
  }

  results::Result run(std::vector<std::string> flags, int status = 0) {
    const StandIn node(spec);
    flags.insert(flags.begin(), {"nodegauge-feed", "--dataset", folder / "set",
                                 "--read-seconds=0.2", "--benchmark_out=" + folder / "out.json"});
    Environment environment = node.environment();
    environment["NODEGAUGE_STALL_SECONDS"] = "3";
    const Output output = run_program(flags, environment);
    EXPECT_EQ(output.status, status) << output.err;
    EXPECT_EQ(node.violations(), "");
    said = output.err;
    return load_result(folder / "out.json");
  }

  NodeSpec spec = healthy_node(2);
  TempDir folder;
  std::string said;
};

TEST_F(StandInFeed, TheGpuIsAsBusyAsTheDataThatReachedItExplains) {
  const auto result = run({"--gpus=1", "--feed-cores=1,2", "--cpu-cost=100", "--gpu-demand=0.05"});
  for (const std::string cores : {"1", "2"}) {
    const auto* entry = result.find("feed/pipeline/path:set/gpu:1/cores:" + cores);
    ASSERT_TRUE(entry && entry->status == Status::ok) << said;
    const Facts& evidence = entry->evidence;
    const double rate = number(evidence, "bytes_read") / number(evidence, "read_seconds");
    EXPECT_NEAR(number(evidence, "kernel_bytes_per_second"), 5e7, 1e7);
    EXPECT_NEAR(number(evidence, "gpu_busy"), rate / 5e7, 0.5 * rate / 5e7);
    EXPECT_TRUE(evidence["knee_cores"].known());
  }
  EXPECT_EQ(said.find("synthetic"), std::string::npos);
}

TEST_F(StandInFeed, APauseOfTheHostIsNotTakenForTheKernelsTime) {
  spec.fail("cuLaunchKernel", standin::Fault::Action::pause);
  const auto result = run({"--feed-cores=1", "--gpu-demand=0.05"});
  EXPECT_NEAR(number(result.cases.at(0).evidence, "kernel_bytes_per_second"), 5e7, 1e7);
}

TEST_F(StandInFeed, ASlowGpuSetsTheRateAndTheDefaultCostIsCalledSynthetic) {
  const auto result = run({"--feed-cores=1", "--gpu-demand=0.01"});
  const Facts& evidence = result.cases.at(0).evidence;
  EXPECT_LE(result.rows.at(0)["bytes_per_second"].number(), 1.2e7);
  EXPECT_EQ(text(evidence, "limited_by"), "gpu");
  EXPECT_EQ(evidence["knee_at_least"].flag(), false);
  EXPECT_NE(said.find("synthetic"), std::string::npos) << said;
}

TEST_F(StandInFeed, AFaultyGpuGivesNoFigure) {
  const auto error = [&] {
    const auto result = run({"--feed-cores=2", "--gpu-demand=0.05"}, 1);
    EXPECT_TRUE(result.rows.empty());
    spec = healthy_node(2);
    return result.cases.at(0).error;
  };
  spec.gpu(0).corrupts_copies = true;
  EXPECT_EQ(error(), "data_mismatch");
  spec.fail("cuMemcpyAsync", standin::Fault::Action::lose_gpu).skip = 5;
  EXPECT_EQ(error(), "gpu_lost");
}

TEST_F(StandInFeed, WithoutADriverTheHostHalfRunsAndTheRestIsSkipped) {
  spec.with_cuda = false;
  const auto result = run({"--feed-cores=1"});
  EXPECT_EQ(result.find("feed/host/path:set/cores:1")->status, Status::ok);
  EXPECT_EQ(result.find("feed/pipeline/path:set")->error, "no_driver");
}

}  // namespace
}  // namespace nodegauge::test
