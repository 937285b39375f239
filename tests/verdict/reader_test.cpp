#include <fmt/format.h>
#include <gtest/gtest.h>

#include <map>

#include "analysis/case_info.hpp"
#include "importers/inputs.hpp"
#include "results/run_reader.hpp"
#include "support/programs.hpp"
#include "support/simulated_node.hpp"

namespace nodegauge::test {
namespace {

results::Runs load(const std::string& text) {
  const TempDir folder;
  return importers::load_runs({folder.write("file.json", text)});
}

/// Each case of some rows, with its figure or how it ended.
std::map<std::string, std::string> figures_of(const std::string& rows) {
  const results::Runs loaded = load(R"({"benchmarks": [)" + rows + "]}");
  std::map<std::string, std::string> found;
  for (const results::CaseResult& figure : loaded.runs.at(0).figures()) {
    found[figure.id()] =
        figure.ok() ? analysis::format_figure(family::foreign, figure.value(), figure.unit())
                    : "none: " + std::string(figure.reason());
  }
  return found;
}

std::string refusal(const std::string& text) {
  const results::Runs loaded = load(text);
  return loaded.runs.empty() ? loaded.unread.at(0).reason : "it was read";
}

using Figures = std::map<std::string, std::string>;

TEST(Reader, AFigureIsTheMedianOfTheBestCounter) {
  EXPECT_EQ(figures_of(R"(
      {"name": "a/min_time:1/real_time", "real_time": 1, "items_per_second": 5, "bytes_per_second": 9e9},
      {"name": "b", "real_time": 1, "items_per_second": 5000},
      {"name": "a/min_time:1/real_time", "bytes_per_second": 1e9},
      {"name": "a/min_time:1/real_time", "bytes_per_second": 2e9},
      {"name": "a/min_time:1/real_time_mean", "bytes_per_second": 4e9},
      {"name": "c", "real_time": 1, "time_unit": "ms"},
      {"name": "c", "real_time": 3000, "time_unit": "us"})"),
            (Figures{{"a", "2.00 GB/s"}, {"b", "5.00 k/s"}, {"c", "2.00 ms"}}));
}

TEST(Reader, AggregatesErrorsAndBareNaN) {
  EXPECT_EQ(
      figures_of(R"(
      {"name": "a_mean", "run_name": "a", "run_type": "aggregate", "aggregate_name": "mean", "real_time": 9},
      {"name": "a_median", "run_name": "a", "run_type": "aggregate", "aggregate_name": "median", "real_time": 7},
      {"name": "a_cv", "run_name": "a", "run_type": "aggregate", "aggregate_name": "cv", "real_time": NaN, "x": -Infinity},
      {"name": "f_BigO", "run_name": "f", "run_type": "aggregate", "aggregate_name": "BigO"},
      {"name": "b", "error_occurred": true, "error_message": "no device", "real_time": 0},
      {"name": "c", "error_occurred": true, "real_time": 1},
      {"name": "c", "error_occurred": false, "real_time": 4, "bytes_per_second": NaN},
      {"name": "d", "real_time": null}, 7, {"name": 3})"),
      (Figures{{"a", "7.00 ns"}, {"b", "none: no device"}, {"c", "4.00 ns"}, {"d", "none: "}}));
}

TEST(Reader, KeepsEvidenceAndSortsParams) {
  const results::Runs loaded = load(R"({"benchmarks": [{"name": "x/iterations:1", "real_time": 1}],
      "nodegauge": {"node": {"name": "n", "job": {"cpus": "2-5"}, "numa": [{"id": 8, "cpus": "0-2"}]},
        "cases": {"x": {"params": {"bytes": 4096.0, "a": "b"}, "method": 2, "later": [{}],
          "evidence": {"throttled": {"thermal": 0.5}, "gpus": [1, 2], "link": "ib0", "cpus_local": false,
                       "new_memory_errors": 9007199254740991}}}}})");
  const results::Run& run = loaded.runs.at(0);
  const results::CaseResult figure = run.figures().at(0);
  EXPECT_EQ(figure.setup(), "a=b;bytes=4096;method=2");
  EXPECT_EQ(figure.param(param::bytes), 4096);
  EXPECT_EQ(figure.number(evidence::throttled_thermal), 0.5);
  EXPECT_EQ(figure.numbers(evidence::gpus), (std::vector<double>{1, 2}));
  EXPECT_EQ(figure.text(evidence::link), "ib0");
  EXPECT_EQ(figure.flag(evidence::cpus_local), false);
  EXPECT_EQ(figure.number(evidence::new_memory_errors), 9007199254740991.0);
  EXPECT_EQ(figure.number(evidence::watts), std::nullopt);
  EXPECT_EQ(run.job_cpus_on_numa, std::vector{1});
  EXPECT_EQ(whole_node(run).job.cpus, (CpuSet{2, 3, 4, 5}));
}

TEST(Reader, DatesAreOrderedAcrossZones) {
  const auto seconds = [](const char* date) {
    return load(fmt::format(R"({{"context": {{"date": "{}"}}, "benchmarks": []}})", date))
        .runs.at(0)
        .started_seconds;
  };
  EXPECT_EQ(seconds("1970-01-02T00:00:00Z"), 86400);
  EXPECT_EQ(seconds("1970-01-01T20:00:00.25-04:00"), 86400);
  EXPECT_EQ(seconds("1970-01-02 00:00:00"), 86400);
  EXPECT_EQ(seconds("last Tuesday"), 0);
}

TEST(Reader, AFileCutAnywhereYieldsOnlyWholeRows) {
  SimulatedNode node("a \"[{", {.gpus = 1});
  const std::string whole = node.drop("memcpy").drop("wake").drop("storage").drop("scaling").json();
  const results::Runs reference = load(whole);
  results::Names names;
  results::RunReader reader(names);
  std::size_t figures = 0;
  for (std::size_t size = whole.find("\"version\""); size < whole.rfind('}'); ++size) {
    std::string text = whole.substr(0, size);
    const results::Run run = reader.read(text);
    ASSERT_TRUE(run.cut_off) << size;
    figures = 0;
    for (std::size_t i = 0; i < run.cases.size(); ++i) {
      if (!run.figures()[i].ok()) continue;
      ASSERT_EQ(run.cases[i].value, reference.runs[0].cases[i].value) << size;
      ++figures;
    }
  }
  EXPECT_EQ(figures, node.cases.size());
}

TEST(Reader, SaysWhyItRefuses) {
  EXPECT_EQ(refusal(" \r\n"), "the file is empty");
  EXPECT_TRUE(refusal("node,perf\n").starts_with("not a result: neither a JSON object in UTF-8"));
  EXPECT_EQ(refusal(R"({"name": "a package"})"), "not a result: it has no \"benchmarks\" list");
  EXPECT_EQ(refusal(R"({"conte)"), "cut off before any result");
  EXPECT_TRUE(refusal(R"({"benchmarks": [{"a" 1}]})").starts_with("not valid JSON"));
  EXPECT_TRUE(refusal(R"({"benchmarks": []} {"benchmarks": []})").starts_with("more follows"));
  EXPECT_TRUE(refusal(R"({"nodegauge": {"format": 2}, "benchmarks": []})")
                  .starts_with("its format, 2, is newer"));
  const std::string opened = R"({"benchmarks": [], "x": )" + std::string(100000, '[');
  EXPECT_EQ(refusal(opened), "nested more than 32 levels deep");
  EXPECT_EQ(refusal(opened + std::string(100000, ']') + "}"), "nested more than 32 levels deep");

  const TempDir folder;
  const std::string huge = folder.write("huge.json", "{");
  std::filesystem::resize_file(huge, results::largest_file + 1);
  EXPECT_EQ(importers::load_runs({huge}).unread.at(0).reason, "larger than the limit of 256 MB");
}

TEST(Reader, ANodeWithoutANameTakesItsFiles) {
  const TempDir folder;
  const std::string text = R"({"benchmarks": []})";
  const results::Runs loaded =
      importers::load_runs({folder.write("a/out.json", text), folder.write("b/out.json", text),
                            folder.write("c\xff.json", text)});
  EXPECT_EQ(loaded.runs.at(0).node.name, folder / "a/out");
  EXPECT_EQ(loaded.runs.at(1).node.name, folder / "b/out");
  EXPECT_EQ(loaded.runs.at(2).node.name, "c\uFFFD");
}

}  // namespace
}  // namespace nodegauge::test
