// One node, with nothing to compare it with but its own hardware.

#include <gmock/gmock.h>

#include "verdict/lone_node.hpp"

namespace nodegauge::test {
namespace {

using testing::HasSubstr;

TEST(LoneNode, ThatIsHealthyHasAReferenceForEachHeadline) {
  for (const int gpus : {1, 4, 8}) {
    const analysis::Comparison comparison = compared({hgx(gpus)});
    EXPECT_EQ(judged({hgx(gpus)}), "") << gpus;
    for (const analysis::Headline& headline : comparison.headlines.at(0))
      EXPECT_NE(headline.basis, nullptr) << headline.series->info->id.text();
  }
}

TEST(LoneNode, WithFourFaultsOnAllOfItGetsFourFindings) {
  SimulatedNode box = without_copies(hgx());
  box.slow("compute/sustained", 0.5).slow("compute/memory", 0.25).slow("memcpy/device", 0.25);
  set_links(box, std::vector(8, 0));
  put(box, "storage/sequential", 20e6);
  EXPECT_EQ(judged({box}),
            "box node fail gpu_memory_slow; box node fail nvlink_down; "
            "box node warn gpu_arithmetic_slow; box path:scratch warn storage_slow");
}

TEST(LoneArithmetic, IsHeldToTheClockThatItHad) {
  SimulatedNode box = hgx(1);
  put(box, "compute/sustained", 64e12 * 0.45,
      {{"sm_mhz", 890}, {"watts", 400}, {"throttled", Facts{{"power_cap", 1}}}});
  EXPECT_EQ(judged({box}), "box gpu:0 info gpu_power_limit");
  put(box, "compute/sustained", 2e12, {{"sm_mhz", 1980}});
  const Finding finding = only_finding(box);
  EXPECT_EQ(finding.cause, "gpu_arithmetic_slow");
  EXPECT_EQ(finding.severity, Severity::fail);
  EXPECT_THAT(finding.reference, HasSubstr("multiprocessors"));
  box.node.is_virtual = true;  // It may be a share of a card.
  EXPECT_EQ(judged({box}), "box gpu:0 warn gpu_arithmetic_slow");
  box.node.gpus[0].mps = true;
  EXPECT_EQ(judged({box}), "box gpu:0 warn gpu_shared");
}

TEST(LoneArithmetic, AtALowClockWithNoReasonIsRemarkedOn) {
  EXPECT_EQ(judged({hgx(1).slow("compute/sustained", 0.6, {{"sm_mhz", 1188}, {"watts", 200}})}),
            "box gpu:0 info gpu_clock_stuck");
}

TEST(LoneArithmetic, AtAUsualApplicationClockIsNotRemarkedOn) {
  const double share = 1095.0 / 1410;  // An A100's.
  EXPECT_EQ(
      judged({hgx(1).slow("compute/sustained", share, {{"sm_mhz", share * 1980}, {"watts", 250}})}),
      "");
}

TEST(LoneArithmetic, WithNoListedTensorRateSaysSo) {
  EXPECT_THAT(compared({hgx(1, "NVIDIA RTX A6000")}).verdict.unchecked,
              testing::Contains(testing::Field(&Unchecked::what, HasSubstr("the tensor rate"))));
}

TEST(LoneArithmetic, OfACardThatIsBuiltForLessPowerIsNoFault) {
  SimulatedNode box = without_copies(hgx(2)).drop("compute/tensor");
  box.node.gpus[1].power_limit_watts = 330;
  box.slow("compute/sustained gpu:1", 0.78,
           {{"sm_mhz", 1544}, {"watts", 329}, {"throttled", Facts{{"power_cap", 1}}}});
  EXPECT_EQ(judged({box}), "box gpu:1 warn gpu_power_limit");
  box.node.gpus[1].default_power_limit_watts = 330;
  EXPECT_EQ(judged({box}), "box gpu:1 info gpu_power_limit");
}

TEST(LoneArithmetic, UnderTensorLoadMayRunAtAnyClockThatPowerAllows) {
  SimulatedNode box = hgx(1);
  box.slow("compute/tensor", 0.3, {{"sm_mhz", 420}});
  EXPECT_EQ(judged({box}), "");
  box.slow(
      "compute/tensor", 1,
      {{"celsius", 91}, {"first_throttled_seconds", 240}, {"throttled", Facts{{"thermal", 0.6}}}});
  const Finding finding = only_finding(box);
  EXPECT_EQ(finding.cause, "gpu_thermal");
  EXPECT_THAT(finding.evidence, HasSubstr("first after 240 s"));
}

TEST(LoneArithmetic, ThatIsSlowOnlyInCublasIsLaidToTheLibrary) {
  const Finding finding = only_finding(hgx(1).slow("engine:cublas", 0.2));
  EXPECT_EQ(finding.severity, Severity::warn);
  EXPECT_THAT(finding.action, HasSubstr("newer"));
  EXPECT_THAT(finding.reference, HasSubstr("published for the H100 SXM5: github.com/"));
}

TEST(LoneNode, OfAnUnknownPartFallsBackAndSaysSo) {
  EXPECT_EQ(judged({hgx(8, "NVIDIA Z900")}), "");
  SimulatedNode box = hgx(1, "NVIDIA Z900");
  EXPECT_THAT(compared({box}).verdict.unchecked,
              testing::Contains(testing::Field(&Unchecked::what, HasSubstr("NVIDIA Z900"))));
  EXPECT_THAT(only_finding(SimulatedNode(box).slow("compute/tensor", 0.02)).reference,
              HasSubstr("the table of parts has no"));
  box.slow("compute/memory", 0.05);
  EXPECT_EQ(judged({box}), "box gpu:0 fail gpu_memory_slow");
  box.node.gpus[0].memory_bus_bits.reset();
  EXPECT_EQ(judged({box}), "box gpu:0 warn gpu_memory_slow");
}

TEST(LoneMemory, OfARenamedCardIsHeldToItsName) {
  SimulatedNode box = hgx(1).slow("compute/memory", 0.6).slow("memcpy/device", 0.6);
  box.node.gpus[0].max_memory_mhz = 1593;  // An H100 PCIe's.
  const Finding finding = only_finding(box);
  EXPECT_EQ(finding.cause, "gpu_memory_slow");
  EXPECT_EQ(finding.severity, Severity::warn);
  EXPECT_THAT(finding.evidence, HasSubstr("5120 bits at 1593 MHz"));
  box.node.gpus[0].model = "NVIDIA H100 PCIe";
  EXPECT_EQ(judged({box}), "");

  // A driver that misstates the bus accuses no card that gives its rate.
  box = hgx(1);
  box.node.gpus[0].memory_bus_bits = 1024;
  EXPECT_EQ(judged({box}), "");
}

TEST(LoneMemory, OfASliceOrOfLpddrIsNotHeldToAWholeBus) {
  SimulatedNode slice = hgx(1).slow("compute/memory", 0.14).slow("memcpy/device", 0.14);
  slice.node.gpus[0].mig = true;
  slice.node.gpus[0].memory_bus_bits.reset();
  slice.node.gpus[0].multiprocessors = 16;
  EXPECT_EQ(judged({slice}), "");

  SimulatedNode spark = hgx(1, "NVIDIA GB10").drop("memcpy/device");
  Gpu& gpu = spark.node.gpus[0];
  gpu.compute_capability = "12.1";
  gpu.multiprocessors = 48;
  gpu.memory_bus_bits = 256;
  gpu.max_memory_mhz = 8533;
  put(spark, "compute/memory", 224e9);
  EXPECT_EQ(judged({spark}), "");
}

TEST(LoneLinks, ThatAreDownNeedNoCopy) {
  SimulatedNode box = without_copies(hgx());
  set_links(box, {18, 18, 18, 18, 18, 17, 18, 18});
  EXPECT_EQ(judged({box}), "box gpu:5 fail nvlink_down");
  EXPECT_EQ(judged({box.share(5)}), "box gpu:5 fail nvlink_down");

  SimulatedNode unknown = without_copies(hgx(8, "NVIDIA Z900"));
  set_links(unknown, {36, 36, 0, 36, 36, 36, 36, 36});
  EXPECT_EQ(judged({unknown}), "box gpu:2 fail nvlink_down");

  SimulatedNode guest = without_copies(hgx(2));
  guest.node.is_virtual = true;
  set_links(guest, {0, 0});
  EXPECT_EQ(judged({guest}), "box node warn nvlink_down");
}

TEST(LoneLinks, ThatGoDownDuringTheRunFail) {
  results::Result result = hgx().result();
  const Component gpu(id_key::gpu, 6);
  result.health.before[gpu].nvlinks_active = Reading{18};
  result.health.after[gpu].nvlinks_active = Reading{16};
  const auto findings = analysis::compare(results::runs_from(result)).verdict.findings;
  ASSERT_EQ(findings.size(), 1U);
  EXPECT_EQ(findings[0].cause + " " + findings[0].component, "nvlink_down gpu:6");
}

TEST(LoneLinks, ThatWereNeverWiredAreNoFault) {
  const auto verdict = [](const char* model, bool guest, const std::vector<int>& links) {
    SimulatedNode box = without_copies(hgx(static_cast<int>(links.size()), model));
    box.drop("compute/tensor").node.is_virtual = guest;
    set_links(box, links);
    return judged({box});
  };
  EXPECT_EQ(verdict("NVIDIA H100 80GB HBM3", true, {0}), "");
  EXPECT_EQ(verdict("NVIDIA H100 80GB HBM3", true, {6, 6}), "");
  EXPECT_EQ(verdict("Tesla V100-SXM2-16GB", true, {4, 4, 5, 5}), "");  // Half of a cube mesh.
  EXPECT_EQ(verdict("NVIDIA RTX A6000", false, {4, 4, 0}), "");
  EXPECT_EQ(verdict("NVIDIA H100 NVL", false, {0, 0, 0, 0, 0, 0, 0, 0}), "");
  EXPECT_EQ(verdict("NVIDIA H200 NVL", false, {18, 18, 18, 18, 0}), "");
}

TEST(LoneLinks, ThatAreUpMustCarryTheirRate) {
  SimulatedNode box = hgx();
  EXPECT_EQ(judged({SimulatedNode(box).slow("memcpy/peer", 0.13)}), "box node fail peer_path_slow");
  EXPECT_EQ(judged({SimulatedNode(box).slow("all_reduce bytes:1073741824", 0.76)}), "");
  EXPECT_EQ(judged({box.slow("all_reduce bytes:1073741824", 0.05)}),
            "box node fail all_reduce_slow");

  // Only bridged pairs are fast.
  SimulatedNode bridged = hgx(4, "NVIDIA H100 NVL").slow("all_reduce", 0.1);
  put(bridged, "memcpy/peer", 45e9);
  for (const char* pair : {"gpu:0 to:1", "gpu:1 to:0", "gpu:2 to:3", "gpu:3 to:2"})
    put(bridged, std::string("memcpy/peer ") + pair, 260e9);
  EXPECT_EQ(judged({bridged}), "");
}

TEST(LoneLinks, ThatAGuestIsNotShownMustStillCarryAWholeBoardsRate) {
  SimulatedNode box = hgx();
  box.node.is_virtual = true;
  for (Gpu& gpu : box.node.gpus) gpu.nvlinks_active.reset();
  EXPECT_EQ(judged({box}), "");
  EXPECT_EQ(judged({box.slow("memcpy/peer", 0.1)}), "box node warn peer_path_slow");
}

TEST(LoneLinks, OfEightPcieCardsOrOfAConfidentialBoardAreNotMissed) {
  for (const bool confidential : {false, true}) {
    SimulatedNode box = hgx(8, confidential ? "NVIDIA H100 80GB HBM3" : "NVIDIA H100 PCIe");
    box.drop("scaling/all_reduce").slow("memcpy/peer", 0.1);
    set_links(box, std::vector(8, 0));
    for (Gpu& gpu : box.node.gpus) gpu.confidential = confidential;
    EXPECT_EQ(judged({box}), "") << confidential;
  }
}

TEST(LoneNode, UnderConfidentialComputingIsToldWhyItsCopiesAreSlow) {
  SimulatedNode box = hgx(1).slow("memory:pinned", 0.08);
  box.node.gpus[0].confidential = true;
  EXPECT_EQ(judged({box}), "box gpu:0 info gpu_confidential");
}

TEST(LoneCores, AreHeldToTheirBaseClock) {
  SimulatedNode box = host_only("Some CPU @ 3.00GHz", 8);
  EXPECT_EQ(judged({box.slow("host/cores", 1, {{"cpu_mhz", 2300}})}), "");
  EXPECT_EQ(judged({box.slow("host/cores", 1, {{"cpu_mhz", 1200}})}),
            "box node fail cpu_frequency");
  box.node.cpu.base_mhz = 1300;  // The kernel knows better than the name.
  EXPECT_EQ(judged({box}), "");
  box.node.cpu = {.model = "Some CPU"};
  EXPECT_EQ(judged({box.slow("host/cores", 1, {{"cpu_mhz", 400}})}), "box node warn cpu_frequency");
  EXPECT_EQ(judged({box.slow("host/cores", 1, {{"cpu_wait", 0.5}})}),
            "box node warn node_contended");
}

TEST(LoneHostMemory, IsHeldToItsChannelsAndTheJobsCores) {
  SimulatedNode box = host_only("AMD EPYC 7763 64-Core Processor", 64);
  put(box, "host/memory", 70e9);  // Four channels of eight.
  EXPECT_EQ(judged({box}), "");
  put(box, "host/memory", 35e9);
  EXPECT_EQ(judged({box}), "box numa:0 warn host_memory_slow");
  SimulatedNode guest = box;
  guest.node.is_virtual = true;
  EXPECT_EQ(judged({guest}), "");
  box.node.job.cpus = {0, 1, 2, 3};
  EXPECT_EQ(judged({box}), "");
}

TEST(LoneReads, AreSlowOnlyIfTheyAreWithAnyNumberOfReaders) {
  SimulatedNode box = host_only("Some CPU", 8);
  put(box, "sequential readers:1", 150e6);
  EXPECT_EQ(judged({box}), "");
  put(box, "sequential readers:4", 160e6);
  EXPECT_THAT(only_finding(box).evidence, HasSubstr("1% of ib0 (200 Gb/s)"));
  box.node.links[1].bits_per_second = 1e10;
  EXPECT_EQ(judged({box}), "");
  box.node.mounts[0].type = "9p";
  EXPECT_EQ(judged({box}), "box path:scratch warn storage_slow_file_system");
  for (SimulatedCase* each : box.matching("sequential")) each->record.params.set("dataset", true);
  EXPECT_EQ(judged({box}), "");
}

TEST(LoneReads, OfSmallFilesMayQueueAtALocalDisk) {
  SimulatedNode box = host_only("Some CPU", 8);
  put(box, "storage/small_files", 50);
  EXPECT_EQ(judged({box}), "box path:scratch warn storage_slow_metadata");
  box.node.mounts[0].shared = false;
  EXPECT_EQ(judged({box}), "");
  put(box, "storage/small_files", 10);
  EXPECT_THAT(only_finding(box).action, HasSubstr("the disk"));
}

}  // namespace
}  // namespace nodegauge::test
