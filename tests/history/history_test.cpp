#include "report/history.hpp"

#include <fmt/format.h>
#include <gmock/gmock.h>

#include <functional>

#include "analysis/comparison.hpp"
#include "analysis/host_list.hpp"
#include "base/files.hpp"
#include "base/json.hpp"
#include "base/text.hpp"
#include "support/programs.hpp"
#include "support/simulated_year.hpp"

namespace nodegauge::test {
namespace {

using testing::HasSubstr;

history::History traced(const std::vector<SimulatedNode>& runs) {
  std::vector<results::Result> results;
  results.reserve(runs.size());
  for (const SimulatedNode& run : runs) results.push_back(run.result());
  return history::trace(results::runs_from(results));
}

/// Every change, as "gpu002 gpu:1 fail step in 4; gpu[001-003] node ...".
std::string changes_in(const history::History& history) {
  std::vector<std::string> lines;
  lines.reserve(history.changes.size());
  for (const history::Change& change : history.changes) {
    lines.push_back(fmt::format(
        "{} {} {} {} in {}{}{}", analysis::fold_hosts(report::node_names(history, change)),
        change.component.text(), analysis::to_string(change.severity),
        change.drift ? "drift" : "step", week_of(change.since),
        change.until ? fmt::format(" until {}", week_of(*change.until)) : "",
        change.blame.empty() ? "" : " " + change.blame));
  }
  std::ranges::sort(lines);
  return join(lines, "; ");
}

TEST(Trace, NamesALossThatComesAndGoesAndARunThatFollowsNothing) {
  const auto unchecked = [](const std::function<void(int, Nodes&)>& edit) {
    std::string text;
    for (const Unchecked& entry : traced(weekly(1, 16, edit)).unchecked) text += entry.reason;
    return text;
  };
  EXPECT_EQ(unchecked([](int week, Nodes& n) { n[0].slow("sustained", week == 5 ? 0.6 : 1); }), "");
  EXPECT_THAT(
      unchecked([](int week, Nodes& n) { n[0].slow("sustained", week % 3 == 1 ? 0.6 : 1); }),
      HasSubstr("far slower in 5 single runs of 16"));
  EXPECT_EQ(unchecked([](int week, Nodes& n) {
              for (SimulatedCase& each : n[0].cases) each.record.method = week < 15 ? 1 : 9;
            }),
            "no earlier one measured in the same way");
}

TEST(Trace, AYearsStepsAreDatedAndFewNodesAreAccusedWrongly) {
  HistoryRates rates;
  rates.add(SimulatedYear(200, 0.01, 1));
  EXPECT_EQ(rates.steps, 50);
  EXPECT_EQ(rates.steps_dated, rates.steps);
  EXPECT_EQ(rates.drifts_found, rates.drifts);
  EXPECT_LT(rates.false_alarms, 2);
}

TEST(Trace, OneFaultOfAGpuIsOneChangeWithItsFacts) {
  const history::History history = traced(weekly(3, 8, [](int week, Nodes& nodes) {
    if (week < 4) return;
    nodes[1].slow("memcpy gpu:1", 0.7).slow("to:1", 0.7).slow("scaling gpus:2", 0.85).node.kernel =
        "6.1";
    nodes[1].node.gpus[0].power_limit_watts = 350;
  }));
  EXPECT_EQ(changes_in(history), "gpu002 gpu:1 fail step in 4");
  EXPECT_THAT(history.changes.at(0).evidence,
              HasSubstr("between the runs of 2026-01-26 and 2026-02-02"));
  EXPECT_THAT(history.changes.at(0).evidence,
              HasSubstr("Changed then: kernel from 5.14.0 to 6.1."));
}

TEST(Trace, ADropOfAWholeTypeIsOneChangeThatNamesTheDriver) {
  for (const int weeks : {2, 8}) {
    const history::History history = traced(weekly(6, weeks, [&](int week, Nodes& nodes) {
      if (week < weeks / 2) return;
      for (SimulatedNode& node : nodes)
        node.slow("sustained", 0.85).slow("scaling/compute", 0.85).node.driver = "580.1";
    }));
    EXPECT_EQ(changes_in(history), fmt::format("gpu[001-006] node fail step in {}", weeks / 2));
    EXPECT_THAT(history.changes.at(0).evidence, HasSubstr("driver from 570.86 to 580.1"));
    EXPECT_NEAR(history.changes.at(0).ratio(), 0.85, 0.01);
  }
}

TEST(Trace, AnUpgradeThatRollsThroughSomeNodesIsOneChange) {
  const history::History history = traced(weekly(8, 9, [](int week, Nodes& nodes) {
    for (int i = 0; i < 3; ++i) {
      for (Gpu& gpu : nodes[i].node.gpus) gpu.vbios = week < 3 + i ? "1" : "2";
      if (week >= 3 + i) nodes[i].slow("compute/memory", 0.9);
    }
  }));
  EXPECT_EQ(changes_in(history), "gpu[001-003] node fail step in 3");
  EXPECT_THAT(
      history.changes.at(0).evidence,
      HasSubstr(
          "node by node from 2026-01-26 to 2026-02-09. Changed then: VBIOS of 2 GPUs from 1 to 2"));
}

TEST(Trace, AFaultDuringAHarmlessOrASharedUpgradeStaysTheNodesOwn) {
  const auto with = [](double shared) {
    return changes_in(traced(weekly(6, 8, [=](int week, Nodes& nodes) {
      if (week < 4) return;
      for (SimulatedNode& node : nodes) node.slow("sustained", shared).node.driver = "580.1";
      for (const int sick : {0, 1}) nodes[sick].slow("sustained gpu:1", 0.5);
    })));
  };
  EXPECT_EQ(with(1), "gpu001 gpu:1 fail step in 4; gpu002 gpu:1 fail step in 4");
  EXPECT_EQ(with(0.88), with(1) + "; gpu[001-006] node fail step in 4");
}

TEST(Trace, ALossFollowsABadCardAndStaysWithABadSlot) {
  const auto swapped = [](bool card_is_bad) {
    return changes_in(traced(weekly(3, 10, [=](int week, Nodes& nodes) {
      if (week >= 6) std::swap(nodes[0].node.gpus[1].uuid, nodes[2].node.gpus[0].uuid);
      if (week >= 6 && card_is_bad) {
        nodes[2].slow("sustained gpu:0", 0.8);
      } else if (week >= 3) {
        nodes[0].slow("sustained gpu:1", 0.8);
      }
    })));
  };
  EXPECT_EQ(swapped(true),
            "gpu001 gpu:1 info step in 3 until 6 card; gpu003 gpu:0 fail step in 6 card");
  EXPECT_EQ(swapped(false), "gpu001 gpu:1 fail step in 3 slot");
}

TEST(Trace, ASwappedCardIsNamed) {
  const history::History history = traced(weekly(1, 6, [](int week, Nodes& nodes) {
    if (week >= 3) nodes[0].slow("sustained gpu:1", 0.9).node.gpus[1].uuid = "GPU-spare";
  }));
  EXPECT_EQ(changes_in(history), "gpu001 gpu:1 fail step in 3");
  EXPECT_THAT(history.changes.at(0).evidence,
              HasSubstr("card of gpu:1 from GPU-gpu001-1 to GPU-spare"));
  EXPECT_EQ(history.stays.size(), 2U);
}

TEST(Trace, ADriftIsToldFromAStepAndNotLaidToALaterUpgrade) {
  const history::History history = traced(weekly(1, 24, [](int week, Nodes& nodes) {
    nodes[0].slow("host/memory numa:1", 1 - 0.02 * std::max(0, week - 11));
    if (week >= 20) nodes[0].node.driver = "580.1";
  }));
  EXPECT_EQ(changes_in(history), "gpu001 numa:1 fail drift in 12");
  EXPECT_EQ(history.changes.at(0).facts.size(), 0U);
}

TEST(Trace, HealthyLookAlikesAreNoChange) {
  const auto changes = [](const WeeklyEdit& edit) {
    return changes_in(traced(weekly(2, 8, edit)));
  };
  // One bad run; a busy node; a smaller job; reads from memory; a new method; a noisy file system.
  EXPECT_EQ(changes([](int week, Nodes& n) { n[0].slow("sustained", week == 4 ? 0.5 : 1); }), "");
  EXPECT_EQ(changes([](int week, Nodes& n) {
              if (week > 4) n[0].slow("host/memory", 0.5, {{"foreign_cpu", 0.6}});
            }),
            "");
  EXPECT_EQ(changes([](int week, Nodes& n) {
              if (week > 4) n[0].share(0);
            }),
            "");
  EXPECT_EQ(changes([](int week, Nodes& n) {
              if (week < 4) n[0].slow("storage", 9, {{"cache", "warm"}});
            }),
            "");
  EXPECT_EQ(
      changes([](int week, Nodes& n) {
        for (SimulatedCase* each : n[0].slow("sustained", week > 4 ? 0.5 : 1).matching("sustained"))
          each->record.method = week > 4 ? 2 : 1;
      }),
      "");
  EXPECT_EQ(changes([](int week, Nodes& n) {
              for (SimulatedNode& node : n)
                node.slow("storage", std::array{1.0, 0.8, 1.2, 0.9, 1.1, 0.85, 1.15, 0.8}.at(week));
            }),
            "");
}

TEST(Trace, ALossInTheNewestRunAloneIsAWarning) {
  EXPECT_EQ(
      changes_in(traced(weekly(
          2, 6, [](int week, Nodes& n) { n[0].slow("sustained gpu:0", week == 5 ? 0.5 : 1); }))),
      "gpu001 gpu:0 warn step in 5");
}

TEST(Trace, NodesThatFellSilentAreNamed) {
  const history::History history = traced(weekly(5, 4, [](int week, Nodes& nodes) {
    if (week < 3) return;
    nodes[0].end("sustained", Status::failed, "cuda");
    nodes.pop_back();
  }));
  const std::string text = report::history_text(history);
  EXPECT_THAT(text, HasSubstr("of 2026-01-19, 7 days before others' (gpu005)"));
  EXPECT_THAT(text, HasSubstr("no longer gives: `nodegauge compare` says why (gpu001)"));
}

TEST(HistoryCommand, ReadsSubfoldersAndWritesEachFormat) {
  const TempDir folder;
  for (const SimulatedNode& run :
       weekly(2, 5, [](int week, Nodes& n) { n[0].slow("sustained gpu:1", week < 2 ? 1 : 0.8); }))
    folder.write(fmt::format("in/{}/{}.json", run.started.substr(0, 10), run.node.name),
                 run.json());
  const auto run = [&](std::vector<std::string> arguments) {
    arguments.insert(arguments.begin(), {"nodegauge", "history"});
    return run_program(arguments, {}, folder.path());
  };
  const Output text = run({"in"});
  EXPECT_EQ(text.status, 1);
  EXPECT_THAT(
      text.out,
      HasSubstr(
          "1 loss remains on 1 of 2 nodes.\n\nFAIL  2026-01-19  step   -20%  gpu001 gpu:1\n"));
  const Value finding = parse_json(run({"in", "--format", "json"}).out)["findings"].list().at(0);
  EXPECT_EQ(finding["since"], week_date(2));
  EXPECT_EQ(finding["uuid"], "GPU-gpu001-1");
  EXPECT_EQ(run({"in", "--fail-on", "never", "--out", "page.html"}).status, 0);
  EXPECT_THAT(*read_file(folder / "page.html"), HasSubstr("<polyline"));

  for (const auto& [arguments, cause] :
       std::vector<std::pair<std::vector<std::string>, std::string>>{
           {{"in/2026-01-05"}, "no node has two runs"},
           {{"absent"}, "cannot read absent"},
           {{"in", "--out", "a.csv"}, "--figures"},
           {{"in", "--out", "in/2026-01-05/gpu001.json"}, "would overwrite"}}) {
    const Output refused = run(arguments);
    EXPECT_EQ(refused.status, 2);
    EXPECT_THAT(refused.err, HasSubstr(cause));
  }
}

}  // namespace
}  // namespace nodegauge::test
