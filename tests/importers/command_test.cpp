#include <gmock/gmock.h>

#include <algorithm>

#include <nodegauge/result.hpp>

#include "base/clock.hpp"
#include "base/files.hpp"
#include "base/json.hpp"
#include "importers/copied_files.hpp"
#include "importers/samples.hpp"
#include "support/programs.hpp"
#include "support/simulated_node.hpp"

namespace nodegauge::test {
namespace {

using testing::HasSubstr;

class Import : public testing::Test {
 protected:
  Output run(std::vector<std::string> arguments) const {
    arguments.insert(arguments.begin(), "nodegauge");
    return run_program(arguments, {}, folder.path());
  }
  std::string nodes_in(const std::vector<std::string>& paths) const {
    std::vector<std::filesystem::path> whole;
    whole.reserve(paths.size());
    for (const std::string& path : paths) whole.emplace_back(folder / path);
    std::vector<std::string> names;
    for (const NodeDate& date : judge(whole).dates) names.push_back(date.node);
    return join(names, " ");
  }

  TempDir folder;
};

TEST_F(Import, GivesFilesThatAreJudgedAsTheOutputItselfIs) {
  folder.write("in/a.out", nccl_node("a"));
  folder.write("in/b.json", nccl_node("b", 100));
  folder.write("in/c", replaced(smi_text(), "Pending           : No", "Pending : Yes"));
  folder.write("in/d.txt", fio_json());
  folder.write("in/notes.md", "Nothing.\n");
  folder.write("in/plain.log", "Run status group 0 (all jobs):\n");
  const Output imported = run({"import", "in", "--out", "results"});
  EXPECT_EQ(imported.status, 0);
  EXPECT_THAT(imported.out, HasSubstr("nccl-tests: 2 runs of a,b\n"));
  EXPECT_THAT(imported.err, HasSubstr("in/plain.log: fio's text"));
  EXPECT_THAT(imported.err, HasSubstr("passed over 1 file of no known format: in/notes.md"));
  Verdict direct = judge({folder / "in"});
  EXPECT_EQ(direct.findings.size(), 2U);
  EXPECT_EQ(std::exchange(direct.unread, {}).size(), 1U);
  EXPECT_EQ(judge({folder / "results"}), direct);
  EXPECT_EQ(judge({folder / "results", folder / "in"}).findings, direct.findings);

  const std::set<std::string> files = contents(folder / "results");
  EXPECT_EQ(run({"import", "in", "results", "--out", "results"}).status, 0);
  EXPECT_EQ(contents(folder / "results"), files);
  folder.write("results/" + *files.begin(), "mine");
  EXPECT_THAT(run({"import", "in", "--out", "results"}).err, HasSubstr("is in the way"));
  EXPECT_EQ(read_file(folder / ("results/" + *files.begin())), "mine");
}

TEST_F(Import, BadInputWritesNothing) {
  folder.write("notes", "Nothing.\n");
  folder.write("log", nccl_node("a"));
  for (const auto& [arguments, cause] :
       std::vector<std::pair<std::vector<std::string>, std::string>>{
           {{"import", "log"}, "--out"},
           {{"import", "notes", "--out", "results"}, "notes: not a result"},
           {{"import", "absent", "--out", "results"}, "cannot read absent"},
           {{"import", "log", "--out", "notes"}, "cannot make the folder"},
           {{"import", "log", "--out", "results", "--date", "Monday"}, "--date"},
           {{"compare", "log", "--out", "log"}, "would overwrite"},
           {{"compare", ".", "--figures", "log"}, "would overwrite"}}) {
    const Output output = run(arguments);
    EXPECT_EQ(output.status, 2) << cause;
    EXPECT_THAT(output.err, HasSubstr(cause));
  }
  EXPECT_EQ(contents(folder.path()), (std::set<std::string>{"log", "notes"}));
}

TEST_F(Import, ANodeIsNamedByItsOutputTheFlagOrItsFile) {
  folder.write("gpu01/smi.txt", smi_text(1));
  folder.write("gpu02/smi.txt", smi_text(2));
  EXPECT_EQ(nodes_in({"gpu01"}), "smi");
  EXPECT_EQ(nodes_in({"gpu01", "gpu02"}), "gpu01 gpu02");
  folder.write("week1/gpu03.txt", smi_text());
  folder.write("week2/gpu03.txt", replaced(smi_text(), "Jan 15", "Jan 22"));
  EXPECT_EQ(nodes_in({"week1", "week2"}), "gpu03");
  folder.write("flat/smi.a", smi_text(1));
  folder.write("flat/smi.b", smi_text(2));
  EXPECT_EQ(nodes_in({"flat"}), "smi.a smi.b");
  folder.write("gpu01/log", nccl_node("a"));
  ASSERT_EQ(run({"import", "gpu01", "--node", "given", "--date", "2026-01-14", "--out", "results"})
                .status,
            0);
  EXPECT_EQ(
      judge({folder / "results"}).dates,
      (std::vector<NodeDate>{{"a", "2026-01-14T00:00:00Z"}, {"given", "2026-01-15T10:00:00Z"}}));
}

TEST_F(Import, OutputBesideOurOwnResultsMeetsOnlyItsLikeAndHidesNothing) {
  std::vector<SimulatedNode> fleet =
      simulated_fleet(2, {.gpu = "NVIDIA H100 80GB HBM3", .gpus = 2});
  fleet[0].slow("sustained gpu:1", 0.5);
  for (const SimulatedNode& node : fleet) folder.write(node.node.name + ".json", node.json());
  const std::vector<Finding> ours = judge({folder.path()}).findings;
  const std::string advice = run({"advise", "."}).out;
  folder.write("1.log", nccl_log({"gpu001", "gpu001"}, 20));
  folder.write("gpu001.txt", smi_text() + fio_json() + perftest_text +
                                 replaced(nvbandwidth_text, "gpu07", "gpu001"));
  EXPECT_EQ(judge({folder.path()}).findings, ours);
  EXPECT_EQ(run({"advise", "."}).out, advice);
  folder.write("9.log", nccl_log({"gpu009", "gpu009"}, 10));
  const Verdict verdict = judge({folder.path()});
  EXPECT_EQ(verdict.groups.size(), 1U);
  EXPECT_EQ(std::ranges::count(verdict.findings, "all_reduce_slow", &Finding::cause), 1);
}

TEST_F(Import, TheFilesOfTheWorstNodesAreNotPassedOver) {
  folder.write("in/a.txt", smi_text());
  folder.write("in/b.txt", "Failed to initialize NVML: Driver/library version mismatch\n");
  folder.write("in/c.txt", "");
  folder.write("in/README.md", "Notes.\n");
  const Verdict verdict = judge({folder / "in"});
  ASSERT_EQ(verdict.findings.size(), 1U);
  EXPECT_EQ(verdict.findings[0].node + " " + verdict.findings[0].cause, "b gpu_missing");
  ASSERT_EQ(verdict.unread.size(), 1U);
  EXPECT_EQ(verdict.unread[0].file, folder / "in/c.txt");
}

TEST_F(Import, AHostThatPdshOrClushCouldNotReachIsNotMeasured) {
  const std::string answers = with_prefix(smi_text(), "a: ") + "b: ssh: No route to host\n";
  for (const char* complaint : {"pdsh@login: b: ssh exited with exit code 255\n",
                                "clush: b: exited with exit code 255\n"}) {
    const std::string file = folder.write("all.txt", answers + complaint);
    const Verdict verdict = judge({file});
    ASSERT_EQ(verdict.findings.size(), 1U) << complaint;
    EXPECT_EQ(verdict.findings[0].node + " " + verdict.findings[0].cause, "b not_measured");
    EXPECT_THAT(verdict.findings[0].evidence, HasSubstr("exit code 255"));
    const auto rest =
        std::ranges::find(verdict.unchecked, "the rest of the node", &Unchecked::what);
    ASSERT_NE(rest, verdict.unchecked.end());
    EXPECT_THAT(rest->nodes, testing::ElementsAre("a"));

    std::filesystem::last_write_time(
        file, std::filesystem::last_write_time(file) - std::chrono::hours(1));
    EXPECT_THAT(judge({file, folder.write("b.log", nccl_node("b"))}).findings, testing::IsEmpty());
  }
  // nvidia-smi's own failure is its answer.
  const Verdict verdict = judge({folder.write(
      "all.txt", answers + "b: No devices were found\nclush: b: exited with exit code 6\n")});
  ASSERT_EQ(verdict.findings.size(), 1U);
  EXPECT_EQ(verdict.findings[0].cause, "gpu_missing");
}

TEST_F(Import, TheOrderOfCopyingDoesNotDecideWhichWeekIsNewer) {
  const auto now = std::filesystem::file_time_type::clock::now();
  const auto outcome = [&](std::chrono::seconds lead, const std::vector<std::string>& command) {
    for (const std::string node : {"a", "b", "c"}) {
      std::filesystem::last_write_time(folder.write("in/week9/" + node + ".log", nccl_node(node)),
                                       now);
      std::filesystem::last_write_time(
          folder.write("in/week10/" + node + ".log", nccl_node(node, node == "b" ? 250 : 450)),
          now - lead);
    }
    return run(command);
  };
  for (const std::chrono::seconds lead : {std::chrono::seconds(0), std::chrono::seconds(30)}) {
    const Output output = outcome(lead, {"compare", "in/week9", "in/week10"});
    EXPECT_EQ(output.status, 1) << output.out;
    EXPECT_THAT(output.out, HasSubstr("which run is the newest"));
    EXPECT_EQ(outcome(lead, {"compare", "in/week10", "in/week9"}).status, 0);
  }
  for (const std::string first : {"in/week10/", "./in/week10", "in/week10/b.log"})
    EXPECT_EQ(outcome(std::chrono::seconds(0), {"compare", first, "in/week9"}).status, 0) << first;
  outcome(std::chrono::seconds(30), {"import", "in", "--out", "kept"});
  EXPECT_EQ(run({"compare", "kept"}).status, 1);
  // Times that are far apart are the runs' own.
  EXPECT_EQ(outcome(std::chrono::hours(24), {"compare", "in/week9", "in/week10"}).status, 0);
}

TEST_F(Import, RunsAFewMinutesApartKeepTheirTimesWhateverTheirFoldersAreCalled) {
  const auto now = std::filesystem::file_time_type::clock::now();
  for (const std::string slow_in : {"before", "after"}) {
    for (const std::string when : {"before", "after"}) {
      for (const std::string node : {"a", "b", "c"}) {
        const std::string log = nccl_node(node, node == "b" && when == slow_in ? 250 : 450);
        std::filesystem::last_write_time(
            folder.write(join(std::vector{slow_in, when, node}, "/"), log),
            now - std::chrono::minutes(when == "before" ? 2 : 0));
      }
    }
    const std::string kept = "kept-" + slow_in;
    ASSERT_EQ(run({"import", slow_in, "--out", kept}).status, 0);
    for (const Output& output :
         {run({"compare", slow_in + "/after", slow_in + "/before"}), run({"compare", kept})}) {
      EXPECT_EQ(output.status, slow_in == "after" ? 1 : 0) << output.out;
      EXPECT_THAT(output.out, HasSubstr("which run is the newest"));
    }
    EXPECT_THAT(run({"compare", slow_in + "/before", slow_in + "/after"}).out,
                testing::Not(HasSubstr("which run is the newest")));
  }
}

TEST(CopiedFiles, OfALongCopyAreKnownByTheFilesBetweenThem) {
  // A file every ten seconds for four minutes, the newer folder first.
  constexpr std::size_t nodes = 12;
  std::vector<results::Origin> origins(2 * nodes);
  std::vector<std::string> dates(2 * nodes);
  std::vector<importers::FileDated> runs;
  for (std::size_t i = 0; i < 2 * nodes; ++i) {
    const std::string node = std::to_string(i % nodes);
    origins[i].file = (i < nodes ? "week2/" : "week1/") + node;
    dates[i] = format_utc(1'768'000'000 + static_cast<std::int64_t>(10 * i));
    runs.push_back({node, "x", &origins[i], &dates[i]});
  }
  importers::order_copied_files(runs, {"."});
  for (std::size_t i = 0; i < nodes; ++i) EXPECT_LT(dates[nodes + i], dates[i]) << i;
}

TEST(CopiedFiles, OfTheWorkingDirectoryAreNotInAFolderBesideIt) {
  results::Origin here;
  results::Origin beside;
  here.file = "a.log";
  beside.file = "../before/a.log";
  std::string here_date = "2026-01-15T10:00:00Z";
  std::string beside_date = here_date;
  importers::order_copied_files({{"a", "x", &here, &here_date}, {"a", "x", &beside, &beside_date}},
                                {"../before", "."});
  EXPECT_LT(beside_date, here_date);
}

TEST_F(Import, ANodeWithNothingToCompareWithIsNotAmongTheHealthy) {
  for (const std::string node : {"a", "b", "c"}) folder.write(node + ".log", nccl_node(node));
  folder.write("d.log", nccl_log(std::vector<std::string>(7, "d"), 100));
  EXPECT_THAT(
      run({"compare", "."}).out,
      testing::StartsWith("No fault found on 3 of 4 nodes. 1 node had nothing to compare with.\n"));
  EXPECT_THAT(run({"compare", ".", "--format=csv"}).out, testing::EndsWith(",not_judged\n"));
}

TEST_F(Import, OnlyAWholeLaterDumpOfTheSameCardFixesAFault) {
  const std::string sick = replaced(smi_text(), "Pending           : No", "Pending : Yes");
  const std::string later = replaced(smi_text(), "10:00:00", "11:00:00");
  const auto outcome = [&](const std::vector<std::filesystem::path>& files) {
    const Verdict verdict = judge(files);
    return fmt::format("{} nodes, {} fixed", verdict.dates.size(), verdict.fixed.size());
  };
  EXPECT_EQ(outcome({folder.write("loop.txt", sick + replaced(later, "GPU-", "GPU-f"))}),
            "2 nodes, 0 fixed");
  const std::string before = folder.write("before/gpu01.txt", sick);
  EXPECT_EQ(outcome({before, folder.write("after/gpu01.txt", later)}), "1 nodes, 1 fixed");
  EXPECT_EQ(outcome({before,
                     folder.write("cut/gpu01.txt", later.substr(0, later.find("Remapped Rows")))}),
            "1 nodes, 0 fixed");
}

TEST_F(Import, ReadsWhatFioItselfWrites) {
  const auto fio = [&](const char* format) {
    return capture({.arguments = {"fio", "--name=j", "--rw=randread", "--bs=8k", "--size=1m",
                                  "--numjobs=2", format, "--directory=" + folder.path().string()}},
                   Seconds(60))
        .out;
  };
  std::string json;
  try {
    json = fio("--output-format=json");
  } catch (const Error&) {
    GTEST_SKIP() << "fio is not on PATH";
  }
  double rate = 0;
  const Value report = parse_json(json);
  for (const Value& job : report["jobs"].list()) rate += *job["read"]["bw_bytes"].number();
  const Figures figures = figures_of(only_import(json));
  ASSERT_EQ(figures.size(), 1U);
  EXPECT_THAT(figures.begin()->first, testing::EndsWith("/block:8k/depth:1/jobs:2"));
  EXPECT_EQ(figures.begin()->second, rate);
  EXPECT_EQ(figures_of(only_import(fio("--output-format=normal,json+"))).size(), 1U);
  for (const char* format : {"--output-format=normal", "--minimal"})
    EXPECT_THAT(importers::refusal_for(fio(format)), HasSubstr("--output-format=json"));
}

class PeerOutputs : public testing::Test {
 protected:
  void SetUp() override {
    if (!test_data("")) GTEST_SKIP() << "NODEGAUGE_TEST_DATA is not set";
  }
  static std::filesystem::path path(const std::string& name) {
    return *test_data("data/peer-outputs/" + name);
  }
  static results::Result result(const std::string& name) {
    return only_import(*read_file(path(name)));
  }
  static double figure(const std::string& name, const std::string& id) {
    return figures_of(result(name)).at(id);
  }
};

TEST_F(PeerOutputs, EachGivesItsStatedValue) {
  EXPECT_DOUBLE_EQ(
      figure("nccl-tests/a100-old-columns.log", "nccl/all_reduce/gpus:8/bytes:8589934592"),
      235.26e9);
  EXPECT_DOUBLE_EQ(figure("nccl-tests/single-nodes/nccl_N1_G8_cnode3-002.log",
                          "nccl/all_reduce/gpus:8/bytes:17179869184/type:double"),
                   482.27e9);
  EXPECT_DOUBLE_EQ(
      figure("nvbandwidth/4x-rtx5090.json", "nvbandwidth/host_to_device_memcpy_ce/gpu:0"),
      56.3829e9);
  EXPECT_DOUBLE_EQ(
      figure("nvbandwidth/gh200-edited.log", "nvbandwidth/host_to_device_memcpy_ce/gpu:0"),
      369.36e9);
  EXPECT_DOUBLE_EQ(figure("fio/2.1.4.json", "fio/write/job:sequential_write"), 68118.0 * 1024);
  EXPECT_EQ(result("fio/nvme-3.16.json").rows.at(0)["items_per_second"], 85138.890741);
  EXPECT_DOUBLE_EQ(figure("perftest/loopback-8m.log", "perftest/write/port:ib0/bytes:8388608"),
                   24056.72 * 1048576);
  EXPECT_EQ(result("nvidia-smi/a10-pending-remap.txt").health.before.begin()->second.remapped_rows,
            Reading{4});
  EXPECT_EQ(result("nvidia-smi/8x-rtx4090.txt").node.gpus.size(), 8U);
  EXPECT_EQ(result("nvidia-smi/8x-rtx4090-field-error.txt").origin.caveats.back().what,
            "Addressing Mode of gpu:0-7");
  EXPECT_EQ(result("nvidia-smi/a100-mig.xml").node.gpus.at(0).mig, true);
  EXPECT_EQ(result("nvidia-smi/a100-mig.xml").node.gpus.at(0).memory_bytes, 80ULL << 30U);
  EXPECT_EQ(result("nvidia-smi/a10g.xml").origin.details["gpu:0"]["link_width"], 8);
  EXPECT_EQ(result("nvidia-smi/a10g.xml").node.gpus.at(0).pcie.card_width, 16);
  EXPECT_THAT(importers::refusal_for(*read_file(path("other/superbench-a100.json"))),
              HasSubstr("SuperBench"));
}

TEST_F(PeerOutputs, OnlyThePendingRemapIsAFault) {
  const Verdict verdict =
      judge({path("nccl-tests"), path("nccl-tests/single-nodes"), path("nccl-tests/pairs-clean"),
             path("nvbandwidth"), path("nvidia-smi"), path("fio"), path("perftest")});
  std::vector<std::string> alarms;
  for (const Finding& finding : verdict.findings) {
    if (finding.severity > Severity::info) alarms.push_back(finding.node + " " + finding.cause);
  }
  EXPECT_THAT(alarms, testing::ElementsAre("a10-pending-remap gpu_needs_recovery"));
  EXPECT_EQ(verdict.unread.size(), 0U);
  EXPECT_EQ(judge({path("nccl-tests/single-nodes")}).coverage.judged, 500U);
}

TEST_F(PeerOutputs, TroubledPairsFailNoNode) {
  std::vector<std::string> paths;
  for (const Finding& finding : judge({path("nccl-tests/pairs-troubled")}).findings) {
    EXPECT_EQ(finding.severity, Severity::warn);
    paths.push_back(replaced(finding.node + finding.component, "cnode2-0", ""));
  }
  EXPECT_THAT(paths, testing::UnorderedElementsAre(
                         "01peer:04", "02peer:03", "02peer:06", "04peer:06", "04peer:09",
                         "11peer:12", "13peer:16", "13peer:17", "05peer:16", "07peer:16",
                         "02peer:08", "03peer:08", "08peer:09"));
}

}  // namespace
}  // namespace nodegauge::test
