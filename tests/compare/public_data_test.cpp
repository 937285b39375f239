// Trouble reports and real measurements from NODEGAUGE_TEST_DATA.

#include <gtest/gtest.h>

#include <algorithm>
#include <map>
#include <set>

#include <nodegauge/verdict.hpp>

#include "base/files.hpp"
#include "base/json.hpp"
#include "base/text.hpp"
#include "support/programs.hpp"

namespace nodegauge::test {
namespace {

class PublicData : public testing::Test {
 protected:
  void SetUp() override {
    if (!test_data("")) GTEST_SKIP() << "NODEGAUGE_TEST_DATA is not set";
  }

  /// The verdict on a table of timings, made into one Google Benchmark file a node.
  static Verdict judge_timings(const std::string& name, const char* time_unit) {
    const std::string table = *read_file(*test_data("data/fleet/" + name));
    const auto lines = words(table);
    const auto header = split(lines.front(), ',');
    std::map<std::string, Value::List> rows;
    for (std::size_t i = 1; i < lines.size(); ++i) {
      const auto cells = split(lines[i], ',');
      const auto cell = [&](std::string_view column) {
        return std::string(cells.at(std::ranges::find(header, column) - header.begin()));
      };
      rows[cell("cabinet") + "-" + cell("node")].emplace_back(
          Facts{{"name", "job/gpu:" + cell("device")},
                {"real_time", parse_number<double>(cell("perf"))},
                {"time_unit", time_unit}});
    }
    const TempDir folder;
    for (const auto& [node, list] : rows)
      folder.write(node + ".json", to_json(Facts{{"benchmarks", list}}));
    return judge({folder.path()});
  }
};

TEST_F(PublicData, EachIncidentGetsItsVerdict) {
  const Value expected = parse_json(*read_file(*test_data("incidents/expected.json")));
  ASSERT_FALSE(expected.facts().empty());
  for (const auto& [name, verdict] : expected.facts().entries()) {
    std::multiset<std::string> wanted;
    for (const Value& find : verdict["find"].list())
      wanted.insert(*find["node"].text() + " " + *find["cause"].text());
    std::multiset<std::string> found;
    for (const Finding& finding : judge({*test_data("incidents/" + name)}).findings) {
      if (finding.severity > Severity::info &&
          std::ranges::count(verdict["also_allowed"].list(), Value(finding.cause)) == 0) {
        found.insert(finding.node + " " + finding.cause);
      }
    }
    EXPECT_EQ(found, wanted) << name;
  }
}

TEST_F(PublicData, EachLoneNodeGetsItsVerdict) {
  const Value expected = parse_json(*read_file(*test_data("field/expected.json")));
  int judged = 0;
  for (const auto& [name, verdict] : expected.facts().entries()) {
    const bool sick = verdict["sick"].flag().value();
    const Value::List& causes = verdict["causes"].list();
    ++judged;
    int alarms = 0;
    for (const Finding& finding : judge({*test_data("field/" + name)}).findings) {
      if (finding.severity == Severity::info) continue;
      ++alarms;
      EXPECT_TRUE(causes.empty() ? finding.cause != "unexplained"
                                 : std::ranges::count(causes, Value(finding.cause)) == 1)
          << name << ": " << finding.cause;
    }
    EXPECT_EQ(alarms > 0, sick) << name;
  }
  EXPECT_GE(judged, 24);
}

TEST_F(PublicData, FronteraHasNoSlowNode) {
  const Verdict verdict = judge_timings("frontera-pagerank.csv", "ns");
  EXPECT_EQ(verdict.coverage.judged, 248U);
  EXPECT_EQ(verdict.findings.size(), 0U);
}

TEST_F(PublicData, Lonestar6HasTwoVerySlowNodesAndTwoSlowOnes) {
  std::map<std::string, Severity> found;
  for (const Finding& finding : judge_timings("ls6-resnet.csv", "s").findings) {
    EXPECT_TRUE(found.emplace(finding.node, finding.severity).second);
    EXPECT_NEAR(1 / *finding.ratio, finding.severity == Severity::fail ? 2.17 : 1.08, 0.05);
  }
  EXPECT_EQ(found, (std::map<std::string, Severity>{{"c316-2", Severity::warn},
                                                    {"c316-3", Severity::warn},
                                                    {"c316-8", Severity::fail},
                                                    {"c317-12", Severity::fail}}));
}

TEST_F(PublicData, OtherProgramsFilesAreRead) {
  const auto folder = *test_data("data/google-benchmark");
  const Verdict verdict = judge({folder});
  EXPECT_EQ(verdict.groups.size(), 7U);
  EXPECT_EQ(std::ranges::count(verdict.dates, "commscope-hal-pinned-h2d-gpu2", &NodeDate::node), 1);
  EXPECT_EQ(verdict.findings.size(), 2U);
  EXPECT_EQ(std::ranges::count(verdict.findings, "unfinished", &Finding::cause), 2);
  EXPECT_EQ(verdict.unread.size(), 2U);
  for (const auto& file : std::filesystem::directory_iterator(folder)) {
    if (file.path().extension() != ".json" ||
        file.path().stem() == "commscope-frontier-cut-no-rows")
      continue;
    EXPECT_GT(judge({file.path()}).coverage.no_reference, 0U) << file.path();
  }
}

}  // namespace
}  // namespace nodegauge::test
