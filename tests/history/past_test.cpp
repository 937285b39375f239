// What `compare` makes of a node's earlier runs.

#include <fmt/format.h>
#include <gmock/gmock.h>

#include "base/json.hpp"
#include "report/formats.hpp"
#include "support/programs.hpp"
#include "support/simulated_year.hpp"
#include "verdict/judged.hpp"

namespace nodegauge::test {
namespace {

using testing::HasSubstr;

/// "gpu001 gpu:1 new; ...", with those that are fixed.
std::string statuses(const std::vector<SimulatedNode>& runs) {
  const Verdict verdict = compared(runs).verdict;
  std::vector<std::string> lines;
  for (const auto* list : {&verdict.findings, &verdict.fixed}) {
    for (const Finding& f : *list) lines.push_back(join({f.node, f.component, f.status}, " "));
  }
  std::ranges::sort(lines);
  return join(lines, "; ");
}

TEST(Past, FindsATypeThatSlowedTogetherAndNamesTheChange) {
  const auto runs = weekly(3, 2, [](int week, Nodes& nodes) {
    for (SimulatedNode& node : nodes) {
      if (week == 1) node.slow("sustained", 0.85).node.driver = "580.1";
    }
  });
  EXPECT_EQ(statuses(runs), "gpu001 node new; gpu002 node new; gpu003 node new");
  const Finding finding = compared(runs).verdict.findings.at(0);
  EXPECT_EQ(finding.reference, "the node's earlier runs");
  EXPECT_THAT(finding.history, HasSubstr("Changed since: driver from 570.86 to 580.1."));
}

TEST(Past, ALossStaysOneHoweverOldItIs) {
  EXPECT_EQ(statuses(weekly(
                1, 30, [](int week, Nodes& n) { n[0].slow("sustained", week < 6 ? 1 : 0.8); })),
            "gpu001 node persisting");
}

TEST(Past, OneGoodRunBeforeALossIsEnoughToKeepIt) {
  for (const int weeks : {3, 4, 12}) {
    const auto runs =
        weekly(1, weeks, [](int week, Nodes& n) { n[0].slow("sustained", week < 1 ? 1 : 0.85); });
    EXPECT_EQ(statuses(runs), "gpu001 node persisting");
    EXPECT_NEAR(compared(runs).verdict.findings.at(0).ratio.value(), 0.85, 0.03);
  }
}

TEST(Past, ANewFaultOfOneGpuIsNotFoldedIntoAnOldOneOfAll) {
  EXPECT_EQ(statuses(weekly(1, 4,
                            [](int week, Nodes& n) {
                              if (week >= 2) n[0].slow("compute/memory", 0.85);
                              if (week == 3) n[0].slow("sustained gpu:0", 0.65);
                            })),
            "gpu001 gpu:0 new; gpu001 gpu:1 persisting");
}

TEST(Past, FiguresThatANewerRunDidNotRepeatKeepTheirDate) {
  const auto runs = weekly(2, 2, [](int week, Nodes& n) {
    if (week == 1) n[0].drop("sustained");
  });
  EXPECT_THAT(report::verdict_text(compared(runs).verdict, {.all = true}),
              HasSubstr("GPU arithmetic: judged on figures of " + runs[0].started.substr(0, 10)));
}

TEST(Past, IsNoReferenceForAnotherCardShareOrCache) {
  const auto second_week = [](const std::function<void(SimulatedNode&, bool)>& edit) {
    return judged(weekly(1, 2, [&](int week, Nodes& n) { edit(n[0], week == 1); }));
  };
  EXPECT_EQ(second_week([](SimulatedNode& node, bool now) {
              if (now) node.slow("sustained", 0.85);
              for (Gpu& gpu : node.node.gpus) gpu.uuid += now ? "-new" : "";
            }),
            "");
  EXPECT_EQ(second_week([](SimulatedNode& node, bool now) {
              if (now) node.share(0);
            }),
            "");
  EXPECT_EQ(second_week([](SimulatedNode& node, bool now) {
              if (!now) node.slow("storage", 9, {{"cache", "warm"}});
            }),
            "");
}

TEST(Past, AddsFewFalseAlarms) {
  SimulatedYear year(100, 0.02, 5);
  std::set<std::string> sick;
  for (const PlantedLoss& loss : year.planted) sick.insert(fmt::format("gpu{:03}", loss.node));
  int alarms = 0;
  for (const Finding& finding : analysis::compare(std::move(year.runs)).verdict.findings)
    alarms +=
        !sick.contains(finding.node) && finding.reference == "the node's earlier runs" ? 1 : 0;
  EXPECT_LE(alarms, 1);
}

TEST(Past, JudgesAnotherProgramsTwoFiles) {
  const auto file = [](const char* date, int ms, const char* program) {
    return fmt::format(R"({{"context": {{"date": "{}", "host_name": "a", "executable": "{}"}},
        "benchmarks": [{{"name": "BM_job", "real_time": {}, "time_unit": "ms"}}]}})",
                       date, program, ms);
  };
  const TempDir folder;
  const std::string before = folder.write("1.json", file("2026-01-05T10:00:00+01:00", 5, "./job"));
  const Verdict verdict =
      judge({before, folder.write("2.json", file("2026-01-12T10:00:00+01:00", 15, "bin/job"))});
  ASSERT_EQ(verdict.findings.size(), 1U);
  EXPECT_NEAR(*verdict.findings[0].ratio, 1.0 / 3, 0.001);
  EXPECT_EQ(verdict.findings[0].status, "new");
  EXPECT_EQ(
      judge({before, folder.write("3.json", file("2026-01-12T10:00:00+01:00", 15, "job_debug"))})
          .findings.size(),
      0U);
}

TEST(Recurrence, FindingsAreNewPersistingOrFixedAndAreNeverFoldedTogether) {
  const auto runs = weekly(40, 2, [](int week, Nodes& nodes) {
    nodes[0].slow("sustained gpu:1", 0.4);
    if (week == 0) nodes[1].slow("host/memory numa:0", 0.5);
    for (int i = 2; i < 18 && week == 1; ++i) nodes[i].slow("sustained gpu:0", 0.6);
  });
  EXPECT_THAT(
      statuses(runs),
      testing::StartsWith("gpu001 gpu:1 persisting; gpu002 numa:0 fixed; gpu003 gpu:0 new; "));
  const analysis::Comparison comparison = compared(runs);
  const std::string text = report::render(comparison, "text");
  for (const char* part :
       {"gpu001 gpu:1 (0000:17:00.0)  [persisting]", "16 times on gpu[003-018]  [new]",
        "Fixed: host_memory_slow on gpu002 numa:0. It is gone: "})
    EXPECT_THAT(text, HasSubstr(part));
  for (const std::string& format : report::format_choices) {
    const std::string page = report::render(comparison, format);
    EXPECT_THAT(
        page, HasSubstr(format == "prometheus" ? "run_timestamp_seconds{node=\"gpu001\"} 1768176000"
                                               : "2026-01-12"));
    for (const char* status : {"new", "persisting"}) EXPECT_THAT(page, HasSubstr(status)) << format;
    EXPECT_THAT(page, HasSubstr("ixed")) << format;
  }
}

TEST(Recurrence, AStandingFaultHasAStatusToo) {
  const auto with_remaps = [](const std::vector<int>& pending) {
    std::vector<results::Result> results;
    for (const SimulatedNode& run :
         weekly(1, static_cast<int>(pending.size()), [](int, Nodes&) {})) {
      const auto flag = static_cast<std::uint64_t>(pending[results.size()]);
      results.emplace_back(run.result()).health.before[{id_key::gpu, 0}] = {
          .pcie_replays = Reading{0}, .remap_pending = Reading{flag}};
    }
    const Verdict verdict = analysis::compare(results::runs_from(results)).verdict;
    return (verdict.findings.empty() ? verdict.fixed : verdict.findings).at(0).status;
  };
  EXPECT_EQ(with_remaps({1}), "");
  EXPECT_EQ(with_remaps({0, 1}), "new");
  EXPECT_EQ(with_remaps({1, 1}), "persisting");
  EXPECT_EQ(with_remaps({1, 0}), "fixed");
}

TEST(Recurrence, WhatWasNotMeasuredAgainIsNeitherFixedNorPersisting) {
  EXPECT_EQ(statuses(weekly(3, 2,
                            [](int week, Nodes& n) {
                              week == 0 ? n[0].slow("sustained gpu:1", 0.5)
                                        : n[0].drop("sustained");
                            })),
            "gpu001 gpu:1 ");
  // Its peers have sunk to its level.
  EXPECT_EQ(statuses(weekly(3, 2,
                            [](int week, Nodes& nodes) {
                              for (int i = 0; i < (week == 0 ? 1 : 3); ++i)
                                nodes[i].slow("compute/memory", 0.8);
                            })),
            "gpu002 node new; gpu003 node new");
}

TEST(Attendance, ANodeThatMissedTheRoundIsAWarningAndASlowQueueIsNot) {
  EXPECT_EQ(
      judged(weekly(
          5, 2, [](int week, Nodes& n) { n.erase(n.end() - std::ptrdiff_t{2} * week, n.end()); })),
      "gpu004 node warn stale; gpu005 node warn stale");
  EXPECT_EQ(judged(weekly(5, 2,
                          [](int week, Nodes& nodes) {
                            for (int i = 0; i < 5; ++i)
                              nodes[i].started = week_date(week, i * 24 * 60);
                          })),
            "");
  // One node was measured again after a repair.
  EXPECT_EQ(
      judged(weekly(
          5, 2, [](int week, Nodes& n) { n.erase(n.end() - std::ptrdiff_t{4} * week, n.end()); })),
      "");
}

TEST(Attendance, NodesAreNamedEvenIfMostMissedTheRound) {
  const auto keeping = [](int count) {
    return weekly(5, 3, [&](int week, Nodes& n) {
      if (week == 2) n.erase(n.begin() + count, n.end());
    });
  };
  EXPECT_EQ(judged(keeping(2)),
            "gpu003 node warn stale; gpu004 node warn stale; gpu005 node warn stale");
  EXPECT_THAT(report::verdict_text(compared(keeping(1)).verdict),
              HasSubstr("the node as it is now"));
}

TEST(Attendance, AListedNodeWithoutAResultIsNamed) {
  const auto listed = [](const char* types) {
    return analysis::Criteria{.types = analysis::parse_types(types), .all_listed_are_due = true};
  };
  EXPECT_EQ(judged(simulated_fleet(3), listed("gpu[001-004] a")), "gpu004 node warn no_result");
  const Verdict few = compared(simulated_fleet(2), listed("gpu[001-100] a")).verdict;
  EXPECT_EQ(few.findings.size(), 0U);
  EXPECT_THAT(report::verdict_text(few),
              HasSubstr("nodes of the types file: no result (gpu[003-100])"));
}

}  // namespace
}  // namespace nodegauge::test
