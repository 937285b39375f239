// The files that these tests read never change: every later release must read them.

#include <gtest/gtest.h>

#include <nodegauge/result.hpp>
#include <nodegauge/verdict.hpp>

#include "base/files.hpp"
#include "base/json.hpp"
#include "importers/inputs.hpp"
#include "results/runs.hpp"
#include "support/programs.hpp"

namespace nodegauge::test {
namespace {

TEST(Format1, TheResultIsJudgedByTheBaseline) {
  const std::filesystem::path fixtures = NODEGAUGE_FIXTURES "/format-1";
  EXPECT_EQ(judge({fixtures / "result.json"}).findings.size(), 0U);
  const Verdict verdict =
      judge({fixtures / "result.json"}, {.baseline = fixtures / "baseline.json"});
  EXPECT_EQ(verdict.coverage.no_reference, 0U);
  ASSERT_EQ(verdict.findings.size(), 1U);
  EXPECT_EQ(verdict.findings[0].cause, "host_memory_slow");
  EXPECT_NEAR(*verdict.findings[0].ratio, 0.7, 0.01);
}

const std::filesystem::path release_0_2 = NODEGAUGE_FIXTURES "/format-1-0.2";

TEST(Format1, TheResultOf02IsJudgedByItsBaseline) {
  EXPECT_EQ(judge({release_0_2 / "result.json"}).findings.size(), 0U);
  const Verdict verdict =
      judge({release_0_2 / "result.json"}, {.baseline = release_0_2 / "baseline.json"});
  EXPECT_EQ(verdict.coverage.no_reference, 0U);
  ASSERT_EQ(verdict.findings.size(), 1U);
  EXPECT_EQ(verdict.findings[0].component, "gpu:0");
  EXPECT_NEAR(*verdict.findings[0].ratio, 0.5, 0.01);
}

TEST(Format1, TheResultOf02HasItsHealth) {
  const results::Runs loaded = importers::load_runs({release_0_2 / "result.json"});
  const PartState& gpu = loaded.runs.at(0).health.after.at({id_key::gpu, 0});
  EXPECT_EQ(gpu.corrected_memory_errors, Reading{7});
  EXPECT_EQ(gpu.nvlinks_active, Reading{.absence = Absence::not_supported});
}

TEST(Format1, ThePairsAndPortsOf02AreJudged) {
  const Verdict pairs = judge({release_0_2 / "network"});
  ASSERT_EQ(pairs.findings.size(), 1U);
  EXPECT_EQ(pairs.findings[0].node + " " + pairs.findings[0].cause, "n3 network_slow");
  const results::Runs loaded = importers::load_runs({release_0_2 / "ports.json"});
  EXPECT_EQ(loaded.runs.at(0).node.ports.at(0).bits_per_second, 12e9);
  EXPECT_EQ(loaded.runs[0].health.ports_after.at({id_key::port, "mlx5_0"}).symbol_error,
            Reading{7});
  EXPECT_EQ(judge({release_0_2 / "ports.json"}).coverage.judged, 2U);
  EXPECT_EQ(importers::load_runs({release_0_2 / "imported.json"}).runs.at(0).origin.tool, "fio");
}

TEST(Format1, LoadingAndSavingLosesNothing) {
  const TempDir folder;
  for (const std::filesystem::path release : {"format-1", "format-1-0.2"}) {
    const std::filesystem::path stored = NODEGAUGE_FIXTURES / release / "result.json";
    save_result(nodegauge::load_result(stored), folder / "saved.json");
    EXPECT_EQ(parse_json(*read_file(folder / "saved.json")), parse_json(*read_file(stored)));
  }
}

}  // namespace
}  // namespace nodegauge::test
