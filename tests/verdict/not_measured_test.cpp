#include <gtest/gtest.h>

#include "analysis/case_title.hpp"
#include "report/formats.hpp"
#include "report/overview.hpp"
#include "results/left_out.hpp"
#include "support/programs.hpp"
#include "support/waiting.hpp"
#include "verdict/judged.hpp"

namespace nodegauge::test {
namespace {

TEST(NotMeasured, IsAStateOfItsOwnInEveryFormat) {
  std::vector<SimulatedNode> fleet = simulated_fleet(3);
  fleet[1].end("path:scratch", Status::skipped, "no_files");
  EXPECT_EQ(judged(fleet), "gpu002 path:scratch warn not_measured");
  const analysis::Comparison comparison = compared(fleet);
  for (const auto& [format, words] : std::vector<std::pair<std::string, std::string>>{
           {"text", "No fault found on 2 of 3 nodes. 1 node was not measured in full.\n"},
           {"html", ">not measured</span>"},
           {"csv", ",partly_measured\n"},
           {"json", R"("state": "partly_measured")"},
           {"json", R"("exclude": "")"},
           {"prometheus", "nodegauge_node_state{node=\"gpu002\",state=\"partly_measured\"} 1\n"},
           {"prometheus", "nodegauge_node_state{node=\"gpu001\",state=\"no_finding\"} 1\n"}}) {
    EXPECT_TRUE(has(report::render(comparison, format), words)) << words;
  }
}

TEST(NotMeasured, ANodeWithoutAnyFigureIsOneFinding) {
  std::vector<SimulatedNode> fleet = simulated_fleet(3);
  fleet[0].cases.clear();
  for (SimulatedCase& each : fleet[1].cases) each.record.status = Status::skipped;
  EXPECT_EQ(judged(fleet), "gpu001 node warn not_measured; gpu002 node warn not_measured");
  EXPECT_EQ(report::headline(compared(fleet).verdict),
            "No fault found on 1 of 3 nodes. 2 nodes were not measured.");
}

TEST(NotMeasured, LastWeeksFiguresDoNotHideIt) {
  std::vector<SimulatedNode> runs = simulated_fleet(3);
  for (SimulatedNode node : simulated_fleet(3)) {
    node.started = "2026-01-22T10:00:00Z";
    runs.push_back(node);
  }
  runs[3].end("path:scratch", Status::skipped, "read_only");
  EXPECT_EQ(judged(runs), "gpu001 path:scratch warn not_measured");
}

TEST(NotMeasured, IsNotCalledFixedOnceItIsMeasured) {
  std::vector<SimulatedNode> runs = simulated_fleet(3);
  runs[0].end("path:scratch", Status::skipped, "no_files");
  runs[1].slow("sustained gpu:1", 0.5);
  for (SimulatedNode node : simulated_fleet(3)) {
    node.started = "2026-01-22T10:00:00Z";
    runs.push_back(node);
  }
  const Verdict verdict = compared(runs).verdict;
  ASSERT_EQ(verdict.fixed.size(), 1U);
  EXPECT_EQ(verdict.fixed[0].node, "gpu002");
}

TEST(NotMeasured, TheLibraryNamesTheNodesThatFleetLeftOut) {
  const TempDir folder;
  for (const SimulatedNode& node : simulated_fleet(3))
    folder.write("week/" + node.node.name + ".json", node.json());
  folder.write("week/logs/gpu001.1.log", "");
  results::write_left_out(folder / "week", {{"gpu003", "drained"}, {"gpu004", "drained"}});

  // gpu003 has been measured by hand since. gpu004 is missed once, and not by the types file too.
  const Verdict verdict =
      judge({folder / "week"}, {.types = folder.write("types", "gpu[001-004] a\n")});
  ASSERT_EQ(verdict.findings.size(), 1U);
  EXPECT_EQ(verdict.findings[0].node + " " + verdict.findings[0].cause, "gpu004 not_measured");
  EXPECT_TRUE(has(verdict.findings[0].evidence, "drained"));

  const std::string damaged = folder.write("week/logs/left-out.json", "{\"left_out\": {\"gpu");
  const std::vector<UnreadFile> unread = judge({folder / "week"}).unread;
  ASSERT_EQ(unread.size(), 1U);
  EXPECT_EQ(unread[0].file, damaged);
}

TEST(NotMeasured, WhatNoNodeCouldMeasureIsOnlyNotChecked) {
  std::vector<SimulatedNode> fleet = simulated_fleet(3);
  for (SimulatedNode& node : fleet) node.end("path:scratch", Status::skipped, "read_only");
  fleet[0].end("sustained gpu:1", Status::skipped, "time_limit");
  EXPECT_EQ(judged(fleet), "");
}

TEST(NotMeasured, ABusyGpuIsNoPass) {
  SimulatedNode node("n");
  node.end("gpu:1", Status::skipped, "gpu_busy");
  EXPECT_EQ(judged({node}), "n gpu:1 info gpu_shared");
  EXPECT_TRUE(
      report::headline(compared({node}).verdict).starts_with("n was not measured in full."));
  SimulatedNode single("n", {.gpus = 1});
  EXPECT_EQ(judged({single.end("gpu:0", Status::skipped, "gpu_busy")}),
            "n gpu:0 info gpu_shared; n node warn not_measured");
}

TEST(NotMeasured, ARateThatIsNoPositiveNumberIsNoFigure) {
  const std::string id = "memcpy/h2d/gpu:0/memory:pinned/numa:local/bytes:67108864";
  for (const Value& rate : {Value(0), Value(-5e9), Value("NaN"), Value()}) {
    results::Result result = SimulatedNode("n").result();
    for (Facts& row : result.rows) {
      if (row["run_name"].text().value_or("").starts_with(id)) row.set("bytes_per_second", rate);
    }
    const analysis::Comparison comparison = analysis::compare(results::runs_from(result));
    EXPECT_EQ(report::headline(comparison.verdict).starts_with("n was not measured in full"),
              rate.known());
    EXPECT_EQ(analysis::exit_status(comparison.verdict, "warn"), 0);
    EXPECT_EQ(comparison.verdict.coverage.skipped, rate.known() ? 1U : 0U);
  }
}

TEST(FileSystems, AreNotCalledCachedWhereNothingCanShowIt) {
  const auto on = [](const std::string& type, const std::string& pattern, double factor,
                     const char* cache) {
    SimulatedNode node("n");
    node.node.mounts[0].type = type;
    node.cases.push_back(*node.matching("small_files").front());
    node.cases.back().record.id = "storage/scan/path:scratch/readers:1";
    return judged({node.slow(pattern, factor, {{"cache", cache}})});
  };
  EXPECT_EQ(on("nfs4", "scan", 1, "warm"), "n path:scratch warn storage_cached");
  EXPECT_EQ(on("lustre", "scan", 1, "warm"), "");
  EXPECT_EQ(on("lustre", "sequential", 20, "unknown"), "n path:scratch warn storage_cached");
  EXPECT_EQ(on("wekafs", "sequential", 20, "unknown"), "");
  EXPECT_EQ(on("gpfs", "sequential", 20, "unknown"), "");
}

TEST(NoisyCases, JoinNoFindingAboutAnotherPart) {
  std::vector<SimulatedNode> fleet = simulated_fleet(6);
  fleet[0]
      .slow("h2d gpu:1", 0.25, {{"pcie_width", 4}})
      .slow("d2h gpu:1", 0.25, {{"pcie_width", 4}});
  fleet[0].slow("wake/idle gpu:1", 0.5).slow("cold_start gpu:1", 0.8);
  const Verdict verdict = compared(fleet).verdict;
  ASSERT_EQ(verdict.findings.size(), 1U);
  for (const std::string& id : verdict.findings[0].cases)
    EXPECT_FALSE(id.starts_with("wake/")) << id;
}

TEST(Titles, AreWordsAndNotIds) {
  for (const auto& [id, title] : std::vector<std::pair<std::string, std::string>>{
           {"memcpy/h2d/gpu:*/memory:pinned/numa:local/bytes:67108864", "pinned copy to GPU"},
           {"memcpy/d2h/gpu:3/memory:pageable/numa:remote/bytes:4096",
            "far pageable copy from gpu:3 (4 KiB)"},
           {"memcpy/peer/gpu:0/to:1/bytes:67108864", "peer copy from gpu:0 to gpu:1"},
           {"host/cores/workers:224", "CPU arithmetic (224 workers)"},
           {"storage/small_files/path:home/readers:1", "small-file reads on home (1 reader)"},
           {"compute/tensor/gpu:2/engine:cublas", "tensor arithmetic on gpu:2 (cuBLAS)"},
           {"storage/later/path:{}/new_key:{}", "storage later on {} (new key {})"}}) {
    EXPECT_EQ(analysis::case_title(id), title);
  }
}

}  // namespace
}  // namespace nodegauge::test
