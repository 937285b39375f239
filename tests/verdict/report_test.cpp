#include <fmt/format.h>
#include <gtest/gtest.h>

#include <set>

#include "report/checks.hpp"
#include "report/formats.hpp"
#include "report/overview.hpp"
#include "report/table_script.hpp"
#include "support/waiting.hpp"
#include "verdict/judged.hpp"

namespace nodegauge::test {
namespace {

TEST(Text, AThousandNodesFitOneScreenWorstFirst) {
  const analysis::Comparison fleet = analysis::compare(simulated_trial(1000, 0.02, 4, 0.5, 1).runs);
  const std::string text = report::render(fleet, "text");
  EXPECT_TRUE(text.starts_with("250 of 1000 nodes fail")) << text;
  EXPECT_TRUE(has(text, "gpu[00001-01000]")) << text;
  EXPECT_LT(text.find("FAIL"), text.find("WARN"));
  EXPECT_FALSE(has(text, "\x1b"));
  const auto lines = split(text, '\n');
  EXPECT_LE(lines.size(), 50U);
  for (const std::string_view line : lines) EXPECT_LE(line.size(), 100U) << line;

  EXPECT_TRUE(has(report::render(fleet, "text", {.colour = true}), "\x1b[1;31mFAIL"));
  const std::string all = report::render(fleet, "text", {.all = true});
  for (const Finding& finding : fleet.verdict.findings) EXPECT_TRUE(has(all, finding.node));
}

TEST(Columns, EachTypeHasAFigureOfEachKindThatItMeasured) {
  std::vector<SimulatedNode> nodes;
  for (const int gpus : {2, 4, 8}) {
    nodes.emplace_back(
        fmt::format("n{}", gpus),
        Hardware{.gpu = fmt::format("Model {}", gpus), .gpus = gpus, .cores = 16 * gpus});
  }
  const analysis::Comparison comparison = compared(nodes);
  ASSERT_EQ(comparison.fleet.types.size(), 3U);
  const std::vector<report::Column> columns = report::choose_columns(comparison, 20);
  for (const auto& headlines : comparison.headlines) {
    std::set<Kind> missing;
    for (const analysis::Headline& figure : headlines) missing.insert(figure.series->info->kind);
    for (const report::Column& column : columns) {
      if (report::worst_in(headlines, column) != nullptr) missing.erase(column.info->kind);
    }
    EXPECT_EQ(missing, std::set<Kind>());
  }
}

/// The line of a screen with that title and those parts, with single spaces between its words.
std::string row(const std::string& screen, std::string_view title, std::string_view parts) {
  for (const std::string_view line : split(screen, '\n')) {
    const std::vector<std::string_view> cells = words(line);
    std::string text = join({cells.begin(), cells.end()}, " ");
    if (text.find(fmt::format(" {} {} ", title, parts)) <= 4) return text;
  }
  return {};
}

void expect_one_screen(const std::string& text) {
  EXPECT_LT(std::ranges::count(text, '\n'), 50) << text;  // `run` adds a line.
  for (const std::string_view line : split(text, '\n')) EXPECT_LE(line.size(), 100U) << line;
}

std::string screen_of(const SimulatedNode& node) {
  std::string text = report::render(compared({node}), "text");
  expect_one_screen(text);
  return text;
}

/// Why `what` was not checked, and on which nodes.
std::string unchecked(const Verdict& verdict, std::string_view what) {
  for (const Unchecked& entry : verdict.unchecked) {
    if (has(entry.what, what)) return entry.reason + " @ " + join(entry.nodes, " ");
  }
  return "checked";
}

/// A node whose GPUs' memory errors were read, but for the last's.
analysis::Comparison with_health(const SimulatedNode& node) {
  results::Result result = node.result();
  for (const Gpu& gpu : node.node.gpus) {
    result.health.before[{id_key::gpu, gpu.index.value}].uncorrected_memory_errors =
        &gpu == &node.node.gpus.back() ? Reading{{}, Absence::not_permitted} : Reading{0};
  }
  return analysis::compare(results::runs_from(result));
}

TEST(Text, SilenceDoesNotPassForHealth) {
  SimulatedNode idle("idle", {.gpus = 0, .numa_nodes = 1});
  idle.end("host", Status::skipped, "time_limit").drop("storage");
  const std::string text = screen_of(idle);
  EXPECT_TRUE(text.starts_with("No verdict on idle")) << text;
  EXPECT_FALSE(has(text, "pass"));
  EXPECT_TRUE(has(text, "simulated time_limit"));
  const std::string fleet = report::render(compared(simulated_fleet(2)), "text");
  EXPECT_TRUE(fleet.starts_with("No fault found on 2 nodes.\nNot checked: ")) << fleet;
}

TEST(Screen, LikeGpusShareARowAndAnOddOneHasItsOwn) {
  SimulatedNode node("a", {.gpus = 8});
  for (const char* way : {"h2d gpu:3", "d2h gpu:3"}) node.slow(way, 0.25, {{"pcie_width", 4}});
  node.slow("sustained gpu:0", 0.99).slow("h2d gpu:6 memory:pageable", 3);
  const std::string text = screen_of(node);
  SCOPED_TRACE(text);
  EXPECT_TRUE(
      row(text, "pinned copy to GPU", "gpu:0-2,4-7").ends_with("25.8 GB/s 25.2 82% of Gen4 x16"));
  EXPECT_TRUE(row(text, "pinned copy to GPU", "gpu:3")
                  .starts_with("FAIL pinned copy to GPU gpu:3 6.45 GB/s 25.8 pcie_link_degraded"));
  EXPECT_TRUE(has(text, "82% of Gen4 x4"));
  EXPECT_TRUE(has(row(text, "FP32 arithmetic", "gpu:0-7"), "18.8-19.0 TFLOP/s"));
  EXPECT_TRUE(has(row(text, "FP32 arithmetic", "gpu:0-7"), "1400 MHz"));
  EXPECT_TRUE(has(row(text, "pageable copy to GPU", "gpu:6"), "39.0 GB/s"));
  EXPECT_TRUE(has(row(text, "peer copy", "gpu:0-7"), "56 pairs"));
  EXPECT_TRUE(has(row(text, "sequential reads", "path:scratch"), "4.40 GB/s"));
  EXPECT_TRUE(has(text, "cold over ib0"));
}

TEST(Screen, ManyFaultsAndPathsStillFitAndLoseNoFailure) {
  SimulatedNode node("a", {.gpus = 16});
  for (const char* way : {"h2d gpu:3", "d2h gpu:3"}) node.slow(way, 0.25, {{"pcie_width", 4}});
  node.slow("sustained gpu:5", 0.5,
            {{"sm_mhz", 700}, {"celsius", 90}, {"throttled", Facts{{"thermal", 1}}}});
  node.slow("compute/memory gpu:9", 0.3).slow("host/memory numa:1", 0.4);
  node.end("sustained gpu:12", Status::failed, "cuda");
  for (const int paths : {0, 30}) {
    for (int i = 0; i < paths; ++i) {
      SimulatedCase read = *node.matching("sequential path:scratch readers:4").front();
      read.record.id = fmt::format("storage/sequential/path:{:x<{}}/readers:4", i, 4 * i + 1);
      node.cases.push_back(read);
    }
    const std::string text = screen_of(node);
    SCOPED_TRACE(text);
    EXPECT_TRUE(has(row(text, "pinned copy to GPU", "gpu:3"), "FAIL"));
    EXPECT_TRUE(has(row(text, "FP32 arithmetic", "gpu:5"), "FAIL"));
    EXPECT_TRUE(has(row(text, "FP32 arithmetic", "gpu:12"), "failed"));
    EXPECT_TRUE(has(row(text, "GPU memory", "gpu:9"), "FAIL"));
    EXPECT_TRUE(has(row(text, "host memory", "numa:1"), "FAIL"));
    EXPECT_EQ(has(text, " more rows."), paths > 0);
  }
  EXPECT_TRUE(has(report::render(compared({node}), "text", {.all = true}), "path:29xxx"));
}

TEST(Screen, AFigureWithoutAReferenceIsNoPass) {
  SimulatedNode node("a", {.gpus = 1});
  node.node.gpus[0].pcie = {};
  node.slow("h2d", 1, {{"pcie_gen", 0}}).slow("d2h", 1, {{"pcie_gen", 0}});
  const analysis::Comparison comparison = compared({node});
  const report::NodeChecks checks = report::checks_of(comparison);
  int without = 0;
  for (const report::Check& check : checks.all) {
    if (check.basis) continue;
    ++without;
    EXPECT_EQ(check.outcome, report::Outcome::unchecked) << check.title;
  }
  EXPECT_GT(without, 5);
  EXPECT_TRUE(
      has(row(screen_of(node), "pinned copy to GPU", "gpu:0"), "not checked: no reference"));
  EXPECT_EQ(unchecked(comparison.verdict, "pinned copy to GPU"),
            "measured, but with no reference @ a");
}

TEST(Screen, ShowsWhetherItIsWhatWasPaidFor) {
  const auto screen = [](const char* claim) {
    return report::render(
        compared({SimulatedNode("a")}, analysis::read_criteria({.expect = claim})), "text");
  };
  EXPECT_EQ(row(screen("4 GPUs"), "GPU names and count", "node"),
            "pass GPU names and count node as stated 4 GPUs");
  EXPECT_FALSE(has(screen("8 GPUs"), "as stated"));
  EXPECT_TRUE(has(row(screen("8 GPUs"), "not_as_expected", "node"), "FAIL"));
}

TEST(Screen, NamesGpusThatWereLeftOutBeforeAnyCase) {
  SimulatedNode node("a");
  std::erase_if(node.cases, [](const SimulatedCase& each) {
    return each.record.id != "compute/sustained/gpu:0";
  });
  EXPECT_TRUE(has(screen_of(node), "Not checked: gpu:1-3, "));
}

TEST(Screen, AStandingFaultMarksItsRowAndItsPart) {
  analysis::Comparison comparison = with_health(SimulatedNode("a"));
  analysis::add_finding(comparison.verdict, {.node = "a",
                                             .component = "gpu:1",
                                             .severity = Severity::fail,
                                             .cause = "gpu_xid",
                                             .reference = "the vendor's list"});
  const std::string text = report::render(comparison, "text");
  SCOPED_TRACE(text);
  EXPECT_TRUE(has(row(text, "standing state", "gpu:0,2"), "pass"));
  EXPECT_TRUE(has(row(text, "standing state", "gpu:1"), "FAIL"));
  EXPECT_TRUE(has(row(text, "standing state", "gpu:3"), "not checked"));
  EXPECT_EQ(report::checks_of(comparison).blamed,
            (std::map<Component, report::Outcome>{{{id_key::gpu, 1}, report::Outcome::fail}}));
  EXPECT_TRUE(has(text, "Reference: the vendor's list"));
  EXPECT_TRUE(has(report::render(comparison, "html"), "Reference:</b> the vendor&#39;s list"));
  EXPECT_TRUE(report::render(comparison, "csv").ends_with(",the vendor's list,,,,fail\n"));
}

TEST(Screen, AFindingOfTheNodeMarksTheGpusOfItsCases) {
  SimulatedNode node("a");
  node.slow("sustained", 0.5,
            {{"sm_mhz", 700}, {"celsius", 90}, {"throttled", Facts{{"thermal", 1}}}});
  const analysis::Comparison comparison = compared({node});
  ASSERT_EQ(comparison.verdict.findings.at(0).component, "node");
  EXPECT_TRUE(has(row(screen_of(node), "FP32 arithmetic", "gpu:0-3"), "gpu_thermal"));
  EXPECT_EQ(report::checks_of(comparison).blamed.size(), 4U);
}

TEST(Screen, AFloorIsNoShareAndAFindingShowsItsOwnReference) {
  analysis::Comparison comparison = compared({SimulatedNode("a")});
  const auto reads = [&] {
    return row(report::render(comparison, "text"), "sequential reads", "path:scratch");
  };
  EXPECT_TRUE(has(reads(), "4.40 GB/s at least ")) << reads();
  analysis::add_finding(comparison.verdict,
                        {.node = "a",
                         .component = "path:scratch",
                         .severity = Severity::warn,
                         .cause = "storage_slow_link",
                         .ratio = 0.5,
                         .cases = {"storage/sequential/path:scratch/readers:4"}});
  EXPECT_TRUE(reads().starts_with("WARN") && has(reads(), "4.40 GB/s 8.80 storage_slow_link"))
      << reads();
}

TEST(Screen, ASoakSaysWhenThrottlingCameOrThatNoneDid) {
  SimulatedNode node("a");
  for (SimulatedCase* load : node.matching("sustained")) load->record.params.set("seconds", 1800);
  EXPECT_TRUE(has(screen_of(node), "soak of 30 min: no throttling, no error"));
  node.slow("sustained gpu:1", 1, {{"first_throttled_seconds", 900}});
  node.slow("sustained gpu:2", 1, {{"first_throttled_seconds", 450}});
  EXPECT_TRUE(has(screen_of(node), "throttled after 7.5 min on gpu:2, no error"));
}

TEST(Unchecked, NamesEachKindOfSilenceAndFoldsNodes) {
  std::vector<SimulatedNode> fleet = simulated_fleet(4);
  for (const int i : {0, 2}) fleet[i].end("compute/memory gpu:1", Status::skipped, "gpu_busy");
  fleet[1].drop("memcpy/peer");
  fleet[3].share(2);
  const analysis::Comparison comparison = compared(fleet);
  const Verdict& verdict = comparison.verdict;
  EXPECT_EQ(unchecked(verdict, "GPU memory on gpu:1"), "simulated gpu_busy @ gpu001 gpu003");
  EXPECT_EQ(unchecked(verdict, "peer copies"), "not part of this standard run @ gpu002");
  EXPECT_EQ(unchecked(verdict, "3 of 4 GPUs, 58 of 64 CPUs, the memory of numa:0"),
            "outside the job @ gpu004");
  EXPECT_EQ(unchecked(verdict, "GPU state"),
            "the result holds no reading @ gpu001 gpu002 gpu003 gpu004");
  EXPECT_EQ(unchecked(verdict, "GPU arithmetic"), "checked");
  EXPECT_TRUE(has(report::render(comparison, "text"), "simulated gpu_busy (gpu[001,003])"));
  EXPECT_TRUE(has(report::render(comparison, "html"), "<li>GPU memory on gpu:1: "));
  EXPECT_EQ(report::to_value(verdict)["unchecked"].list().at(0)["nodes"].list().size(), 2U);

  EXPECT_EQ(unchecked(with_health(SimulatedNode("a")).verdict, "ECC errors"), "not permitted @ a");
}

TEST(Unchecked, AMachineWithoutGpusSaysSoOnce) {
  SimulatedNode laptop("laptop", {.gpus = 0});
  laptop.node.no_gpus = {"no_driver", "no NVIDIA driver was found"};
  for (const char* suite : {"memcpy", "compute"})
    laptop.cases.push_back({{.id = suite, .status = Status::skipped, .error = "no_driver"}});
  const Verdict verdict = compared({laptop}).verdict;
  EXPECT_EQ(verdict.unchecked.at(0), (Unchecked{"GPUs", "no NVIDIA driver was found", {"laptop"}}));
  for (const char* what : {"memcpy", "GPU state", "tensor cores"})
    EXPECT_EQ(unchecked(verdict, what), "checked") << what;
}

TEST(Text, RunsOfOneNodeStandSideBySide) {
  SimulatedNode again("a");
  again.slow("host/memory", 0.5).started = "2026-03-01T00:00:00Z";
  const std::string text = report::render(compared({again, SimulatedNode("a")}), "text");
  EXPECT_TRUE(has(text, "140 GB/s     70.0 GB/s")) << text;
}

TEST(Formats, NamesStayText) {
  std::vector<SimulatedNode> fleet = simulated_fleet(2, {.gpu = "<script>"});
  fleet[0].slow("sustained gpu:1", 0.5).node.name = "=1+1,\"\\\n\x1b[2J<b>";
  const analysis::Comparison comparison = compared(fleet);
  for (const std::string& format : report::format_choices) {
    EXPECT_FALSE(has(report::render(comparison, format), "\x1b")) << format;
  }
  const std::string html = report::render(comparison, "html");
  EXPECT_EQ(html.find("<script"), html.find(report::table_script));
  EXPECT_FALSE(has(html, "2J<b>"));
  EXPECT_TRUE(has(html, "&lt;script&gt;"));
  const std::string csv = report::render(comparison, "csv");
  EXPECT_TRUE(split(csv, '\n').at(1).starts_with(
      R"("'=1+1,""\\x0a\x1b[2J<b>",Simulated CPU + <script>,gpu:1,fail,unexplained,0.)"))
      << csv;
  EXPECT_TRUE(split(csv, '\n').at(2).starts_with("gpu002,Simulated CPU + <script>,node,none,"));
  const std::string metrics = report::render(comparison, "prometheus");
  EXPECT_TRUE(has(
      metrics,
      R"(nodegauge_node_status{node="=1+1,\"\\\\x0a\\x1b[2J<b>",type="Simulated CPU + <script>"} 2)"
      "\n"))
      << metrics.substr(0, 400);
  EXPECT_TRUE(
      has(metrics, R"(nodegauge_node_status{node="gpu002",type="Simulated CPU + <script>"} 0)"));
  EXPECT_TRUE(has(metrics, R"(nodegauge_cases{state="no_reference"} 0)"));
}

TEST(Html, StaysUnderFiveMegabytesWithTenThousandSickNodes) {
  // Few cases, to be quick: the page's size depends on the findings and the figures shown.
  SimulatedNode node("", {.gpus = 1});
  node.drop("wake").drop("scaling").drop("bytes:4096").drop("bytes:1048576").drop("random");
  node.slow("memory:pinned", 0.25, {{"pcie_width", 4}})
      .slow("sustained", 0.1, {{"sm_mhz", 140}, {"watts", 50}});
  results::Runs runs = results::runs_from(node.result());
  runs.runs.resize(10000, results::Run(runs.runs.front()));
  for (std::size_t i = 0; i < runs.runs.size(); ++i)
    runs.runs[i].node.name = fmt::format("rack{}-a.cluster.example", 2 * i);
  const analysis::Comparison comparison = analysis::compare(std::move(runs));
  ASSERT_EQ(comparison.verdict.findings.size(), 20000U);
  EXPECT_LT(report::render(comparison, "html").size(), 5'000'000U);
}

}  // namespace
}  // namespace nodegauge::test
