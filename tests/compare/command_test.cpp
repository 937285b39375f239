#include <fmt/format.h>
#include <gtest/gtest.h>

#include <algorithm>

#include "base/files.hpp"
#include "base/json.hpp"
#include "support/programs.hpp"
#include "support/simulated_node.hpp"
#include "support/waiting.hpp"

namespace nodegauge::test {
namespace {

class Compare : public testing::Test {
 protected:
  void save() const {
    for (const SimulatedNode& node : fleet)
      folder.write("in/" + node.node.name + ".json", node.json());
  }
  Output run(std::vector<std::string> arguments) const {
    arguments.insert(arguments.begin(), {"nodegauge", "compare"});
    return run_program(arguments, {}, folder.path());
  }
  void expect_refusal(const std::vector<std::string>& arguments, std::string_view cause) const {
    const Output output = run(arguments);
    EXPECT_EQ(output.status, 2) << cause;
    EXPECT_EQ(output.out, "");
    EXPECT_TRUE(has(output.err, cause)) << output.err;
    EXPECT_EQ(std::ranges::count(output.err, '\n'), 1) << output.err;
  }

  TempDir folder;
  std::vector<SimulatedNode> fleet = simulated_fleet(3, {.gpus = 2});
};

TEST_F(Compare, ExitStatusFollowsFailOn) {
  const auto statuses = [&] {
    save();
    return std::vector{run({"in"}).status, run({"in", "--fail-on", "warn"}).status,
                       run({"in", "--fail-on", "never"}).status};
  };
  EXPECT_EQ(statuses(), (std::vector{0, 0, 0}));
  fleet[0].complete = false;
  EXPECT_EQ(statuses(), (std::vector{0, 1, 0}));
  fleet[1].slow("sustained gpu:1", 0.5);
  EXPECT_EQ(statuses(), (std::vector{1, 1, 0}));
}

TEST_F(Compare, JsonHoldsTheVerdict) {
  fleet[1]
      .slow("h2d gpu:1", 0.25, {{"pcie_width", 4}})
      .slow("d2h gpu:1", 0.25, {{"pcie_width", 4}});
  save();
  const Value verdict = parse_json(run({"in", "--format", "json"}).out);
  EXPECT_EQ(verdict["format"], 1);
  EXPECT_EQ(verdict["groups"].list().at(0)["type"], "Simulated CPU + Simulated GPU");
  ASSERT_EQ(verdict["findings"].list().size(), 1U);
  const Value& finding = verdict["findings"].list()[0];
  for (const auto& [name, value] : {std::pair("node", "gpu002"),
                                    {"component", "gpu:1"},
                                    {"severity", "fail"},
                                    {"cause", "pcie_link_degraded"},
                                    {"pci", "0000:17:00.0"},
                                    {"uuid", "GPU-gpu002-1"}}) {
    EXPECT_EQ(finding[name], value);
  }
  EXPECT_NEAR(*finding["ratio"].number(), 0.25, 0.01);
  EXPECT_EQ(finding["cases"].list().size(), 2 * fleet[1].matching("h2d gpu:1").size());
  EXPECT_TRUE(has(*finding["evidence"].text(), "Gen4 x4"));
  EXPECT_EQ(verdict["coverage"]["judged"], 3 * fleet[0].cases.size());
}

TEST_F(Compare, OneNodeGetsItsOwnScreenAndPage) {
  fleet[0].slow("sustained gpu:1", 0.5);
  save();
  const Output screen = run({"in/gpu001.json"});
  EXPECT_EQ(screen.status, 1);
  for (const char* part :
       {"gpu001 fails.\n2 x Simulated CPU", "\npass  pinned copy to GPU ", "\nNot checked: "})
    EXPECT_TRUE(has(screen.out, part)) << screen.out;
  EXPECT_EQ(run({"in/gpu001.json", "--out", "node.html"}).status, 1);
  const std::string page = *read_file(folder / "node.html");
  for (const char* part : {"GPU-gpu001-0", "NVIDIA driver 570.86", R"(class="part faulty fail")"})
    EXPECT_TRUE(has(page, part)) << part;
}

TEST_F(Compare, FilesAsPeopleSaveThemGiveTheSameVerdict) {
  fleet[0].slow("sustained gpu:1", 0.5);
  save();
  const std::string clean = run({"in", "--format", "json"}).out;
  const auto sorted = [](const auto& again, const Value& value) -> Value {
    if (!value.is_facts()) return value;
    std::vector<Facts::Entry> entries = value.facts().entries();
    std::ranges::sort(entries, {}, &Facts::Entry::first);
    for (auto& entry : entries) entry.second = again(again, entry.second);
    return Facts(entries);
  };
  std::string text = "\xEF\xBB\xBF";
  for (const char c : to_json(sorted(sorted, results::to_value(fleet[0].result())))) {
    text += c == '\n' ? "\r\n" : std::string(1, c);
  }
  folder.write("in/gpu001.json", text);
  EXPECT_EQ(run({"in", "--format", "json"}).out, clean);
}

TEST_F(Compare, BadFilesAreNamedAndTheRestAreJudged) {
  save();
  const std::string whole = fleet[2].json();
  folder.write("in/gpu003.json", whole.substr(0, whole.size() - 2000));
  folder.write("in/package.json", "{}");
  folder.write("in/notes.txt", "not looked at");
  const Output output = run({"in"});
  EXPECT_EQ(output.status, 0);
  EXPECT_TRUE(has(output.out, "WARN  unfinished  gpu003")) << output.out;
  EXPECT_TRUE(has(output.out, "in/package.json: not a result"));
  EXPECT_FALSE(has(output.out, "notes.txt"));
  EXPECT_TRUE(has(run({"in", "--format", "csv"}).err, "in/gpu003.json: cut off"));
}

TEST_F(Compare, BaselineTypesAcceptAndOut) {
  save();
  folder.write("types", "\xEF\xBB\xBFgpu[001-003] mine\r\n");
  ASSERT_EQ(run({"in", "--types", "types", "--save-baseline", "base.json"}).status, 0);
  for (SimulatedNode& node : fleet) node.slow("host/memory", 0.7);
  save();
  expect_refusal({"in", "--baseline", "base.json"}, "base.json matches no node");
  const Output slower =
      run({"in", "--types", "types", "--baseline", "base.json", "--out", "page.html"});
  EXPECT_EQ(slower.status, 1);
  EXPECT_EQ(slower.out, "");
  EXPECT_TRUE(has(*read_file(folder / "page.html"), "<code>host_memory_slow</code>"));
  folder.write("known", "gpu[001-003] host_memory_slow\n");
  const Output accepted =
      run({"in", "--types", "types", "--baseline", "base.json", "--accept", "known"});
  EXPECT_EQ(accepted.status, 0);
  EXPECT_TRUE(has(accepted.out, "Accepted: 3 findings.")) << accepted.out;
}

TEST_F(Compare, NamesTheNodesToExcludeAndWritesEveryFigure) {
  save();
  EXPECT_TRUE(run({"in"}).out.ends_with("\nNo node to exclude.\n"));
  fleet[1].slow("sustained gpu:1", 0.5);
  save();
  EXPECT_TRUE(run({"in", "--figures", "all.csv"}).out.ends_with("\n--exclude=gpu002\n"));
  const std::string table = *read_file(folder / "all.csv");
  EXPECT_EQ(run({"in", "--figures", "-"}).out, table);
  EXPECT_EQ(std::ranges::count(table, '\n'), 1 + 3 * fleet[0].cases.size());
  const std::string value = fmt::format("{}", fleet[1].matching("sustained gpu:1")[0]->value);
  EXPECT_TRUE(has(table,
                  "gpu002,Simulated CPU + Simulated "
                  "GPU,2026-01-15T10:00:00Z,nodegauge,compute/sustained/gpu:1,gpu:1," +
                      value + ",items_per_second,"));
}

TEST_F(Compare, FilesOfOtherProgramsArePeersOnlyOnLikeAndDistinctMachines) {
  const auto write = [&](const std::string& name, const std::string& host, int cpus, int ms) {
    const Facts context{{"host_name", host.empty() ? Value() : host},
                        {"num_cpus", cpus},
                        {"mhz_per_cpu", 1000 + ms}};
    const Facts row{{"name", "BM_copy"}, {"real_time", ms}, {"time_unit", "ms"}};
    folder.write(name, to_json(Facts{{"context", context}, {"benchmarks", Value::List{row}}}));
  };
  write("named/a.json", "a", 64, 5);
  write("named/b.json", "b", 8, 15);
  EXPECT_EQ(run({"named"}).status, 0);
  EXPECT_EQ(run({"named", "--types", folder.write("types", "a,b one")}).status, 1);
  write("named/b.json", "b", 64, 15);
  EXPECT_EQ(run({"named"}).status, 1);

  write("nameless/a.json", "", 64, 5);
  write("nameless/b.json", "", 64, 15);
  EXPECT_TRUE(run({"nameless"}).out.starts_with("No verdict"));
  EXPECT_EQ(run({"nameless", "--types", "types"}).status, 1);

  // As release 0.1 saved it.
  folder.write("old.json", R"({"format": 1, "types": [{"type": "unknown", "figures":
      [{"case": "BM_copy", "like": "cpu=;", "unit": "seconds", "median": 0.005, "spread": 0.02}]}]})");
  EXPECT_EQ(run({"nameless", "--baseline", "old.json"}).status, 1);
}

TEST_F(Compare, BadInputGetsOneLineAndCostsNothing) {
  save();
  std::filesystem::create_directory(folder / "empty");
  expect_refusal({}, "give a result file");
  expect_refusal({"in", "absent.json"}, "cannot read absent.json");
  expect_refusal({"empty"}, "no .json file");
  expect_refusal({folder.write("rows.json", R"({"benchmarks": []})")}, "rows.json holds none");
  expect_refusal({folder.write("new.json", R"({"nodegauge": {"format": 2}})")}, "is newer");
  expect_refusal({"in", "--format", "xml"}, "--format");
  expect_refusal({"in", "--baseline", "in/gpu001.json"}, "not a baseline");
  expect_refusal({"in", "--baseline", folder.write("b.json", R"({"format": 2})")}, "is newer");
  expect_refusal({"in", "--types", folder.write("types", "\ngpu[1-2 a")}, "types: line 2: ");
  expect_refusal({"in", "--accept", "absent"}, "absent: No such file");
  expect_refusal({"in", "--out", "absent/report.txt"}, "cannot write");
  expect_refusal({"in", "--out", "in/gpu001.json"}, "would overwrite");
  expect_refusal({"--save-baseline", "in/gpu001.json", "in/gpu002.json"}, "would overwrite");
  expect_refusal({"in", "--out", "x", "--save-baseline", "./x"}, "would overwrite");
  EXPECT_EQ(read_file(folder / "in/gpu001.json"), fleet[0].json());
}

}  // namespace
}  // namespace nodegauge::test
