#include "report/formats.hpp"

#include <gmock/gmock.h>

#include "base/json.hpp"
#include "importers/samples.hpp"
#include "report/history.hpp"
#include "support/fuzz.hpp"
#include "support/simulated_node.hpp"

namespace nodegauge::test {
namespace {

using testing::HasSubstr;

std::vector<std::string> all_samples() {
  return {nccl_node("gpu01"), nccl_log({"a", "b"}, 40), smi_text(2), smi_xml,
          nvbandwidth_text,   nvbandwidth_json,         fio_json(),  perftest_text};
}

TEST(NcclTests, GivesTheBusBandwidthOutOfPlaceAndTheRanks) {
  const results::Result result = only_import(nccl_node("gpu01"));
  EXPECT_EQ(figures_of(result).at("nccl/all_reduce/gpus:8/bytes:1073741824"), 450e9);
  EXPECT_EQ(result.node.name, "gpu01");
  EXPECT_EQ(result.node.gpus.at(7).pci, "0000:17:00.0");
  EXPECT_EQ(result.origin.software["NCCL"], "2.29.2");
  const results::Result pair = only_import(nccl_log({"a", "b"}, 40));
  EXPECT_EQ(figures_of(pair).begin()->first, "nccl/all_reduce/gpus:2/bytes:1073741824/peer:b");
  EXPECT_EQ(pair.origin.details["ranks"].list().at(1)["host"], "b");
  EXPECT_EQ(importers::import_text(nccl_node("a") + nccl_node("b") + nccl_node("a")).size(), 2U);
}

TEST(NcclTests, DebugLinesChangeNothingEvenInsideARow) {
  const std::string clean = nccl_node("1gpu");
  const std::string debug = "1gpu:41:42 [0] NCCL INFO comm 0x1 rank 0 nranks 8\n";
  for (const std::string& noisy :
       {replaced(clean, "\n", "\n" + debug), replaced(clean, "  -1", "  -1" + debug),
        replaced(clean, "  -1", "  -1NCCL version 2.29.2+cuda13.0\n"),
        replaced(clean, "450.00  0",
                 "450.00  0\n[2026-01-15 10:00:00] 1gpu:41:42 [0] init.cc:7 NCCL WARN x\n")})
    EXPECT_EQ(only_import(noisy).run_id, only_import(clean).run_id) << noisy;
}

TEST(NcclTests, AnOldLogsCollectiveIsToldByItsRowsOrElseNotJudged) {
  const auto family = [](const std::string& columns, const std::string& row,
                         std::string_view file = {}) {
    std::string log = "# nThread 1 nGpus 4 minBytes 8\n";
    for (int rank = 0; rank < 4; ++rank)
      log += fmt::format("#   Rank  {0} Pid 1 on a device  {0} [0x0{0}] T4\n", rank);
    log += fmt::format(
        "# size count type {} time algbw busbw error time algbw busbw error\n1024 256 float {}\n",
        columns, row);
    return std::string(CaseId(figures_of(only_import(log, file)).begin()->first).short_name());
  };
  EXPECT_EQ(family("redop", "sum 1 8.00 12.00 2e-07 1 8.00 12.00 2e-07"), "all_reduce");
  EXPECT_EQ(family("redop", "sum 1 8.00 6.00 N/A 1 8.00 6.00 N/A"), "reduce_scatter");
  EXPECT_EQ(family("", "1 8.00 6.00 N/A 1 8.00 6.00 N/A"), "all_gather");
  EXPECT_EQ(family("redop", "1 8.00 6.00 N/A 1 8.00 6.00 N/A"), "alltoall");
  EXPECT_EQ(family("root", "0 1 8.00 8.00 N/A 1 8.00 8.00 N/A"), "broadcast");
  EXPECT_EQ(family("redop root", "none -1 1 8.00 6.00 0 1 8.00 6.00 N/A"), "alltoall");
  const std::string unchecked = "none -1 1 8.00 6.00 N/A 1 8.00 6.00 N/A";
  EXPECT_EQ(family("redop root", unchecked), "collective");
  EXPECT_EQ(family("redop root", unchecked, "AllGather-7.log"), "all_gather");
  EXPECT_EQ(family("redop root", unchecked, "all_reduce.log"), "collective");
}

TEST(NcclTests, IsJudgedByThePublishedRateAndByLikeRuns) {
  EXPECT_EQ(findings_on({nccl_node("a", 360)}), "");  // Without the switches' own sums.
  EXPECT_EQ(findings_on({nccl_node("a", 100)}), "a node fail all_reduce_slow");
  EXPECT_EQ(findings_on({replaced(nccl_node("a", 100), " sum ", " max ")}), "");
  EXPECT_EQ(findings_on({nccl_log({"a", "a", "a", "a", "b", "b", "b", "b"}, 40)}), "");
  EXPECT_EQ(findings_on({nccl_node("a"), nccl_node("b"), nccl_node("c", 340)}),
            "c node fail all_reduce_slow");
  for (const std::string& other :
       {replaced(nccl_node("c", 340), "float", "half"),
        replaced(nccl_node("c", 340), "graph: 0", "graph: 5"), nccl_log({"c", "c"}, 200)})
    EXPECT_EQ(findings_on({nccl_node("a"), nccl_node("b"), other}), "");
}

TEST(NcclTests, OfAppendedRunsThatDisagreeTheLastStands) {
  const results::Result result = only_import(nccl_node("a") + nccl_node("a") + nccl_node("a", 100));
  EXPECT_EQ(figures_of(result), figures_of(only_import(nccl_node("a", 100))));
  EXPECT_EQ(result.origin.caveats.size(), 1U);
  EXPECT_EQ(only_import(nccl_node("a") + nccl_node("a", 440)).origin.caveats.size(), 0U);
}

TEST(NcclTests, WrongValuesFailOneNodeButBlameNeitherOfTwo) {
  EXPECT_EQ(findings_on({replaced(nccl_node("a"), "451.00  0", "451.00  3")}),
            "a node fail data_mismatch");
  EXPECT_EQ(findings_on({replaced(nccl_node("a"), "0 OK", "1 FAILED")}),
            "a node fail data_mismatch");
  EXPECT_EQ(findings_on({replaced(nccl_log({"a", "b"}, 40), "41.00  0", "41.00  3")}),
            "a peer:b warn data_mismatch");
}

TEST(NcclTests, AFailureIsToldFromAStopAndALaterRunMakesUpForIt) {
  const std::string whole = nccl_node("a");
  const std::string begun = whole.substr(0, whole.find("  1073741824  "));
  const std::string failure = "a: Test NCCL failure common.cu:1 'unhandled system error'\n";
  EXPECT_EQ(only_import(begun).cases.back().error, "stopped_short");
  EXPECT_EQ(only_import(begun + failure).cases.back().error, "tool_failed");
  EXPECT_EQ(only_import(with_prefix(begun, "0: ") + "5: " + failure).cases.back().error,
            "tool_failed");
  EXPECT_EQ(findings_on({begun + failure}), "a node warn unfinished");

  std::vector runs{only_import(begun + failure), only_import(whole)};
  runs[0].started = "2026-01-01T00:00:00Z";
  runs[1].started = "2026-01-02T00:00:00Z";
  const Verdict verdict = analysis::compare(results::runs_from(runs)).verdict;
  EXPECT_EQ(verdict.findings.size(), 0U);
  EXPECT_EQ(verdict.fixed.size(), 1U);
}

TEST(Nvbandwidth, TextAndJsonAgree) {
  const results::Result result = only_import(nvbandwidth_text);
  const Figures figures = figures_of(result);
  EXPECT_EQ(figures.size(), 6U);
  EXPECT_EQ(figures.at("nvbandwidth/host_to_device_memcpy_ce/gpu:1"), 25.2e9);
  EXPECT_EQ(
      figures.at("nvbandwidth/device_to_device_bidirectional_memcpy_read_ce/gpu:1/to:0/sum:both"),
      42e9);
  EXPECT_DOUBLE_EQ(figures.at("nvbandwidth/host_device_latency_sm/gpu:0"), 700e-9);
  EXPECT_EQ(result.node.name, "gpu07");
  EXPECT_EQ(only_import(nvbandwidth_json).run_id, result.run_id);
  EXPECT_EQ(figures_of(only_import(replaced(nvbandwidth_json, " (ns)", ""))), figures);
}

TEST(Nvbandwidth, ANarrowSlotIsAWarningUntilPeersShowAWideOne) {
  const std::string narrow = replaced(nvbandwidth_text, "25.20", "6.20");
  EXPECT_EQ(findings_on({narrow}), "gpu07 gpu:1 warn unexplained");
  EXPECT_EQ(findings_on({narrow, replaced(nvbandwidth_text, "gpu07", "gpu08")}),
            "gpu07 gpu:1 fail unexplained");
  const std::string wrong = nvbandwidth_text.substr(0, nvbandwidth_text.find("memcpy CE GPU")) +
                            " Invalid value when checking the pattern at 0x7\n";
  EXPECT_EQ(findings_on({wrong}), "gpu07 node fail data_mismatch");
}

TEST(NvidiaSmi, AnIdleLinkAndClockAndOldReplaysAreNoFault) {
  const results::Result result = only_import(smi_text(2));
  EXPECT_EQ(result.started, "2026-01-15T10:00:00Z");
  EXPECT_EQ(result.node.gpus.at(1).vbios, "96.00.74.00.01");
  EXPECT_EQ(result.node.gpus.at(1).max_sm_mhz, 1980);
  EXPECT_EQ(findings_on({smi_text(2), smi_xml}), "");
  EXPECT_EQ(only_import(replaced(smi_text(2), "    ", "")).run_id, result.run_id);
}

TEST(NvidiaSmi, EachStandingFaultIsFound) {
  for (const auto& [from, to, finding] : std::vector<std::array<std::string, 3>>{
           {"Pending           : No", "Pending : Yes", "fail gpu_needs_recovery"},
           {"Action   : None", "Action : Reset", "fail gpu_needs_recovery"},
           {"Reset : 1200", "Reset : GPU requires reset", "fail gpu_needs_recovery"},
           {"Reset : 1200", "Reset : GPU is lost", "fail gpu_needs_recovery"},
           {"Parity : 0", "Parity : 2", "fail gpu_memory_errors"},
           {"Occurred : No", "Occurred : Yes", "fail gpu_memory_errors"},
           {"Exceeded : No", "Exceeded : Yes", "fail gpu_memory_errors"},
           {"Uncorrectable Error : 0", "Uncorrectable Error : 1", "info gpu_memory_errors"},
           {"Brake Slowdown : Not Active", "Brake Slowdown : Active", "warn gpu_power_brake"}})
    EXPECT_EQ(findings_on({replaced(smi_text(), from, to)}), "n1 gpu:0 " + finding) << to;
  EXPECT_EQ(findings_on({replaced(smi_text(8), "Completed", "In Progress")}),
            "n1 node fail fabric_not_ready");
  EXPECT_EQ(findings_on({replaced(smi_text(1), "Completed", "In Progress")}), "");
  EXPECT_EQ(findings_on({replaced(smi_xml, "</single_bit><double_bit><total>0",
                                  "</single_bit><double_bit><total>1")}),
            "n1 gpu:0 fail gpu_memory_errors");
  EXPECT_EQ(
      findings_on({"Unable to determine the device handle for GPU1: 0000:C1:00.0: Unknown Error\n" +
                   smi_text()}),
      "n1 gpu:1 fail gpu_needs_recovery");
}

TEST(NvidiaSmi, SevenOfEightGpusAreSuspectAndAJobsFourAreNot) {
  EXPECT_EQ(findings_on({smi_text(8), smi_text(8), smi_text(8), smi_text(7), smi_text(4)}),
            "n4 node warn gpu_missing");
}

TEST(Fio, SumsTheClonesAndComparesOnlyLikeSettings) {
  EXPECT_EQ(figures_of(only_import(fio_json())),
            (Figures{{"fio/randread/path:scratch/block:4k/depth:32/jobs:2", 1e9}}));
  EXPECT_EQ(figures_of(only_import(replaced(fio_json(), "\"iops\" : 100", "\"iops\" : null"))),
            figures_of(only_import(fio_json())));
  EXPECT_EQ(findings_on({fio_json(), fio_json(), fio_json(2e8, "4096")}),
            "n3 path:scratch warn unexplained");
  const std::string slow = fio_json(2e8);
  for (const std::string& other : {fio_json(2e8, "512"), replaced(slow, "\"32\"", "\"1\""),
                                   replaced(slow, R"("numjobs" : "2")", R"("numjobs" : "1")"),
                                   replaced(slow, R"("direct" : "1")", R"("direct" : "0")"),
                                   replaced(slow, "scratch", "home")})
    EXPECT_EQ(findings_on({fio_json(), fio_json(), other}), "");
  EXPECT_EQ(findings_on({replaced(fio_json(), "\"error\" : 0", "\"error\" : 5")}),
            "n1 path:scratch warn unfinished");
  const std::string served = replaced(replaced(fio_json(), "\"jobs\"", "\"client_stats\""),
                                      "\"groupid\"", R"("hostname" : "gpu07", "groupid")");
  EXPECT_EQ(only_import(served).node.name, "gpu07");
}

TEST(Perftest, ItsMegabyteIsBinaryAndItsGigabitIsNot) {
  const std::string id = "perftest/read/port:mlx5_0/bytes:65536/qps:4";
  EXPECT_EQ(figures_of(only_import(perftest_text)).at(id), 23000.0 * 1048576);
  EXPECT_EQ(figures_of(only_import(replaced(perftest_text, "MB/sec", "MiB/sec"))).at(id),
            23000.0 * 1048576);
  EXPECT_EQ(figures_of(only_import(replaced(perftest_text, "MB/sec", "Gb/sec"))).at(id),
            23000.0 * 125e6);
  const std::string slow = replaced(perftest_text, "  23", "  11");
  EXPECT_EQ(findings_on({perftest_text, perftest_text, slow}), "n3 port:mlx5_0 warn unexplained");
  EXPECT_EQ(findings_on({perftest_text, perftest_text, replaced(slow, "LID 0x12", "LID 0x11")}),
            "");
}

TEST(Pasted, OutputReadsTheSameAsPeopleKeepIt) {
  for (const std::string& clean : all_samples()) {
    const std::string coloured =
        "\x1b]0;title\a\x1b[01;32m" + replaced(clean, "\n", "\x1b[0m\n\x1b[1m");
    for (const std::string& kept :
         {"me@login:~$ srun ./job {x}\n" + clean + "me@login:~$ ", replaced(clean, "\n", "\r\n"),
          coloured, with_prefix(clean, " 0: "), with_prefix(clean, "> "),
          with_prefix(clean, "[1,0]<stdout>:"), with_prefix(clean, "2026-01-15T10:00:00.123Z "),
          replaced(clean, "\n", " \n"), replaced(clean, "  ", "\u00a0 "), std::string(trim(clean))})
      EXPECT_EQ(only_import(kept).run_id, only_import(clean).run_id) << kept;
  }
}

TEST(Pasted, OneFileMayHoldSeveralToolsAndNodes) {
  EXPECT_EQ(importers::import_text(smi_text() + nccl_node("a") + perftest_text + fio_json()).size(),
            4U);
  const auto dumps = importers::import_text(with_prefix(smi_text(), "gpu01: ") +
                                            with_prefix(smi_text(), "gpu02: "));
  ASSERT_EQ(dumps.size(), 2U);
  EXPECT_EQ(dumps[1].node.name, "gpu02");
}

std::string wrapped(const std::string& text, std::size_t width, const std::string& end) {
  std::string narrow;
  for (std::string_view line : split(text, '\n')) {
    for (; line.size() > width; line.remove_prefix(width))
      narrow.append(line.substr(0, width)).append(end);
    narrow.append(line).append(end);
  }
  return narrow;
}

TEST(Pasted, WrappedOutputReadsTheSameOrIsRefused) {
  std::string matrix = "Running device_to_device_memcpy_read_ce.\nGPU(column) (GB/s)\n  ";
  for (int column = 0; column < 8; ++column) matrix += fmt::format("{:10}", column);
  matrix += "\n 0" + replaced("xxxxxxxx", "x", "    376.12") + "\n\nSUM x 1\n";
  const std::string dump = replaced(replaced(smi_text(2), "  : ", std::string(18, ' ') + ": "),
                                    "invented-", "00000000-0000-0000-0000-00000000000");
  // As nccl-tests does, with the heading as wide as the rows.
  std::string log;
  const std::string plain = nccl_node("gpu01");
  for (const std::string_view line : split(plain, '\n')) {
    if (!contains_any(line, {"#wrong", "float"})) {
      log.append(line);
    } else {
      log += line.starts_with('#') ? "#" : " ";
      for (const std::string_view cell : words(line.substr(1))) log += fmt::format(" {:>10}", cell);
    }
    log += '\n';
  }
  for (const std::string& clean : {log, dump, matrix, perftest_text}) {
    const results::Result right = only_import(clean);
    int refused = 0;
    for (std::size_t width = 73; width < 160; ++width) {
      for (const std::string end : {"\n", "\r\n"}) {
        try {
          EXPECT_EQ(only_import(wrapped(clean, width, end)).run_id, right.run_id) << width << clean;
        } catch (const UsageError& error) {
          EXPECT_THAT(error.what(), HasSubstr("wrapped"));
          ++refused;
        }
      }
    }
    EXPECT_GT(refused, 0) << clean;
  }
}

TEST(Pasted, MixedLinesOfSeveralNodesAreNotTakenForWrapped) {
  for (const std::string& clean :
       {nccl_node("localhost"), smi_text(), nvbandwidth_text, perftest_text}) {
    std::string mixed;
    for (const std::string_view line : split(trim(clean), '\n'))
      mixed += fmt::format("a: {0}\nb: {0}\n", line);
    EXPECT_FALSE(importers::import_text(mixed).empty()) << mixed;
  }
}

TEST(CutOff, AnyCutGivesOnlyTrueFiguresAndSaysSoIfOneIsLost) {
  for (const std::string& whole : all_samples()) {
    const results::Result all = only_import(whole);
    const Figures right = figures_of(all);
    std::size_t most = 0;
    for (std::size_t size = 0; size < whole.size() - 10; size += 3) {
      for (const results::Result& part : importers::import_text(whole.substr(0, size))) {
        const Figures figures = figures_of(part);
        for (const auto& [id, value] : figures)
          EXPECT_EQ(value, right.contains(id) ? right.at(id) : -1) << id << " at " << size;
        const bool lost = figures.size() < right.size() || part.health != all.health;
        EXPECT_TRUE(!lost || !part.complete ||
                    part.origin.caveats.size() > all.origin.caveats.size())
            << whole.substr(0, size);
        most = std::max(most, figures.size() + part.node.gpus.size());
      }
    }
    EXPECT_GT(most, 0U);
  }
}

TEST(Refusal, NamesTheFormatAndWhatToDo) {
  for (const auto& [text, words] : std::vector<std::pair<std::string, std::string>>{
           {"job: (groupid=0, jobs=1): err= 0: pid=1\n  read: IOPS=1\n", "--output-format=json"},
           {R"({"kernel-launch/event_time": 0.1})", "SuperBench"},
           {R"({"meta": {"version": {"nvbench": {}}}, "devices": [], "benchmarks": []})",
            "nvbench"},
           {"Successfully ran diagnostic for group.\n",
            "DCGM's output is not read; `nvidia-smi -q -x`"},
           {"| NVIDIA-SMI 570.86    Driver Version: 570.86 |\n", "run nvidia-smi -q"},
           {replaced(replaced(perftest_text, "BW Test", "Latency Test"), "BW ", "t_"),
            "ib_write_bw"},
           {"\xff\xfe=", "UTF-16"},
           {replaced(fio_json(), "\"bw_bytes\" : 0", "\"bw_bytes\" : \"0\""),
            "write bandwidth of fio's job 'j' is not a number"},
           {replaced(fio_json(), "\"groupid\" :", "\"groupid\""), "a comma, colon"},
           {"<nvidia_smi_log><a></b></nvidia_smi_log>", "not well-formed"},
           {smi_text(1) + replaced(std::string(300, '|'), "|", "GPU 00000000:01:00.0\n"),
            "limit of 256 GPUs"}}) {
    const auto read = [&input = text] { importers::import_text(input); };
    EXPECT_THAT(read, testing::ThrowsMessage<UsageError>(HasSubstr(words)));
  }
  EXPECT_EQ(importers::import_text("Notes on busbw, fio and nvbandwidth.\n").size(), 0U);
}

TEST(Fuzz, DamagedOutputIsJudgedOrRefused) {
  std::mt19937_64 random = seeded(1);
  int judged = 0;
  const std::vector<std::string> samples = all_samples();
  for (int round = 0; round < 3 * fuzz_rounds(); ++round) {
    const std::string& whole = samples[round % samples.size()];
    std::vector<results::Result> found;
    try {
      found = importers::import_text(mutated(mutated(whole, random), random));
    } catch (const UsageError& error) {
      EXPECT_STRNE(error.what(), "");
    }
    if (found.empty()) continue;
    found.insert(found.begin(), only_import(whole));
    for (int day = 10; results::Result& result : found) {
      result.started = fmt::format("2026-01-{}T00:00:00Z", day++);
      if (result.node.name.empty()) result.node.name = "a";
    }
    const std::string& format = report::format_choices[round % report::format_choices.size()];
    ASSERT_FALSE(report::render(analysis::compare(results::runs_from(found)), format).empty());
    ++judged;
    if (found[0].node.name != found[1].node.name || found[0].run_id == found[1].run_id) continue;
    ASSERT_FALSE(report::history_html(history::trace(results::runs_from(found))).empty());
  }
  EXPECT_GT(judged, fuzz_rounds());
}

}  // namespace
}  // namespace nodegauge::test
