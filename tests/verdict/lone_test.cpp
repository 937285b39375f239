// One node, with nothing to compare it with but its own hardware.

#include <gmock/gmock.h>

#include <nodegauge/error.hpp>

#include "base/units.hpp"
#include "verdict/judged.hpp"

namespace nodegauge::test {
namespace {

using testing::HasSubstr;

void put(SimulatedNode& node, const std::string& pattern, double value,
         const Facts& evidence = {}) {
  for (SimulatedCase* each : node.matching(pattern)) {
    each->value = value;
    each->record.evidence.merge(evidence);
  }
}

void add_case(SimulatedNode& node, const std::string& id, Unit unit, double value,
              const Facts& evidence = {}) {
  node.cases.push_back({{.id = id, .method = 1, .evidence = evidence}, unit, value});
}

/// A board of H100 with the figures that are published for one.
SimulatedNode hgx(int gpus = 8, const std::string& model = "NVIDIA H100 80GB HBM3") {
  SimulatedNode box("box", {.cpu = "Intel(R) Xeon(R) Platinum 8480+",
                            .gpu = model,
                            .gpus = gpus,
                            .pcie_gen = 5,
                            .cores = 112,
                            .nvlinks = 18});
  for (Gpu& gpu : box.node.gpus) {
    gpu.compute_capability = "9.0";
    gpu.multiprocessors = 132;
    gpu.max_sm_mhz = 1980;
    gpu.memory_bytes = 85'017'493'504;
    gpu.memory_bus_bits = 5120;
    gpu.max_memory_mhz = 2619;
    const std::string tensor = "compute/tensor/gpu:" + std::to_string(gpu.index.value);
    const Facts capped{{"sm_mhz", 1400}, {"watts", 399}, {"throttled", Facts{{"power_cap", 1}}}};
    add_case(box, tensor, Unit::items, 450e12, capped);
    add_case(box, tensor + "/engine:cublas", Unit::items, 620e12, capped);
  }
  put(box, "compute/sustained", 64e12, {{"sm_mhz", 1980}});
  put(box, "compute/memory", 2.6e12);
  put(box, "memcpy/device", 1.3e12);
  put(box, "host/memory", 230e9);
  if (gpus > 1) {
    put(box, "memcpy/peer", gpus == 8 ? 376e9 : 125e9);
    add_case(box, "scaling/all_reduce/gpus:" + std::to_string(gpus) + "/bytes:1073741824",
             Unit::bytes, gpus == 8 ? 468e9 : 300e9);
  }
  return box;
}

void set_links(SimulatedNode& node, const std::vector<int>& links) {
  for (Gpu& gpu : node.node.gpus) gpu.nvlinks_active = links.at(gpu.index.value);
}

SimulatedNode without_copies(SimulatedNode node) {
  return node.drop("memcpy/peer").drop("scaling/all_reduce");
}

Finding only_finding(const SimulatedNode& node, const analysis::Criteria& criteria = {}) {
  const Verdict verdict = compared({node}, criteria).verdict;
  EXPECT_EQ(verdict.findings.size(), 1U) << judged({node}, criteria);
  return verdict.findings.empty() ? Finding() : verdict.findings.front();
}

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

SimulatedNode host_only(const std::string& cpu, int cores) {
  return SimulatedNode("box", {.cpu = cpu, .gpus = 0, .numa_nodes = 1, .cores = cores});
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

std::string against(const SimulatedNode& node, const std::string& expect) {
  return judged({node}, analysis::read_criteria({.expect = expect}));
}

TEST(Expect, TakesTheWaysThatPeopleWriteIt) {
  for (const char* text :
       {"8 x H100 SXM", "8xH100", "8X NVIDIA H100-SXM5-80GB", "8 h100 80 GB", "H100",
        " 8 \u00d7 HGX H100 80G ", "8 GPUs", "8 * H100 80GB HBM3", "8x H100 80GB VRAM",
        "8x H100 NVLink", "8x H100 SXM 640GB", "H100:8", "gpu:h100:8", "8 H100s", "DGX H100"})
    EXPECT_EQ(against(hgx(), text), "") << text;
  for (const char* text : {"", "x", "0 x H100", "H100 x 8", "H100x8", "H100:0", "8 L40s",
                           "4 x A100 + 4 x H100", "4 x A100, 4x T4"})
    EXPECT_THROW(analysis::parse_purchase(text), UsageError) << text;
}

TEST(Expect, NeverFailsANodeForWordsThatItCannotCheck) {
  for (const char* text : {"p5.48xlarge", "8 x H100 on demand", "8x H100 700W", "8x H100 FP16",
                           "AWS p5 H100", "a3-highgpu-8g", "8x H100 8U"})
    EXPECT_EQ(against(hgx(), text), "box node warn not_as_expected") << text;
  EXPECT_THAT(only_finding(hgx(), analysis::read_criteria({.expect = "H100 Hopper"})).evidence,
              HasSubstr("'HOPPER' cannot be told"));
  EXPECT_EQ(against(hgx(), "8 x H200 on demand"), "box node fail not_as_expected");
  // The sum of two cards, or the model with twice the memory.
  EXPECT_EQ(against(hgx(2), "2 x H100 160GB"), "box node warn not_as_expected");
}

TEST(Expect, FindsAnotherCountModelOrSize) {
  for (const char* text : {"16 x H100", "gpu:h100:16", "8 H200s", "8 x H100 1128GB", "8 x H200",
                           "8 x H100 PCIe", "8 x H100 94GB", "8 x H10", "8x H200 700W"})
    EXPECT_EQ(against(hgx(), text), "box node fail not_as_expected") << text;
  EXPECT_EQ(against(hgx(), "4 x H100"), "box node warn not_as_expected");
  EXPECT_EQ(against(host_only("Some CPU", 8), "H100"), "box node fail not_as_expected");
  SimulatedNode box = hgx();
  box.node.gpus[3].memory_bytes = 40 * gib;
  EXPECT_EQ(against(box, "8 x H100 80GB"), "box gpu:3 fail not_as_expected");
}

TEST(Expect, TellsLookAlikesApart) {
  const auto match = [](const char* text, const char* model) {
    return analysis::match_model(analysis::parse_purchase(text), {.model = model},
                                 analysis::shipped_parts()->gpu(model));
  };
  using enum analysis::Match;
  EXPECT_EQ(match("RTX4090", "NVIDIA GeForce RTX 4090"), yes);
  EXPECT_EQ(match("2 x 3090Ti", "NVIDIA GeForce RTX 3090 Ti"), yes);
  EXPECT_EQ(match("L40S PCIe", "NVIDIA L40S"), yes);
  EXPECT_EQ(match("A100 SXM", "NVIDIA A100-SXM4-40GB"), yes);
  EXPECT_EQ(match("RTX 6000Ada", "NVIDIA RTX 6000 Ada Generation"), yes);
  EXPECT_EQ(match("RTX 4090 Mobile", "NVIDIA GeForce RTX 4090 Laptop GPU"), yes);
  EXPECT_EQ(match("4090D", "NVIDIA GeForce RTX 4090 D"), yes);
  EXPECT_EQ(match("RTX PRO 6000 MaxQ", "NVIDIA RTX PRO 6000 Blackwell Max-Q Workstation"), yes);
  EXPECT_EQ(match("gpu:l40s:2", "NVIDIA L40S"), yes);
  EXPECT_EQ(match("L40S", "NVIDIA L40"), no);
  EXPECT_EQ(match("RTX 6000 Ada", "Quadro RTX 6000"), no);
  EXPECT_EQ(match("RTX 4090", "NVIDIA GeForce RTX 4090 Laptop GPU"), no);
  EXPECT_EQ(match("RTX 4090", "NVIDIA GeForce RTX 4090 D"), no);
  EXPECT_EQ(match("A100 SXM", "NVIDIA A100 80GB PCIe"), no);
  EXPECT_EQ(match("A10", "NVIDIA A10-4Q"), no);
  EXPECT_EQ(match("H100", "NVIDIA H100 80GB HBM3 MIG 1g.10gb"), no);
  EXPECT_EQ(match("H200", "NVIDIA GH200 480GB"), no);
  EXPECT_EQ(match("Z900 SXM", "NVIDIA Z900"), unknown);
}

TEST(Parts, OfASiteAreAddedAndComeFirst) {
  const auto row = [](const std::string& fields) {
    return analysis::parts_with(R"({"format": 1, "gpus": [{"name": "Ours", "source": "our notes",
                                    "models": ["Z900", "H100 80GB HBM3"], )" +
                                fields + "}]}");
  };
  const analysis::Criteria criteria{.parts = row(R"("nvlinks": 36)")};
  for (const char* model : {"NVIDIA Z900", "NVIDIA H100 80GB HBM3"}) {
    EXPECT_EQ(only_finding(hgx(8, model), criteria).reference, "published for the Ours: our notes");
  }
  for (const auto& wrong : std::vector<std::pair<std::string, std::string>>{
           {R"("nvlink": 36)", "row 1 of 'gpus': 'nvlink' is not a field"},
           {R"("nvlinks": "36")", "'nvlinks' must be a number"},
           {R"("tensor_tflops": 900)", "'fp32_tflops' is missing"},
           {R"("all_reduce": [{"gpus": 8}])", "'mib' is missing"}}) {
    EXPECT_THAT([&] { row(wrong.first); },
                testing::ThrowsMessage<UsageError>(HasSubstr(wrong.second)));
  }
}

TEST(Parts, RefuseAModelThatNoDriverCouldName) {
  EXPECT_THAT(
      [] {
        analysis::parts_with(R"({"format": 1, "gpus": [
            {"name": "H100", "source": "us", "models": ["H100\u00a0PCIe"]}]})");
      },
      testing::ThrowsMessage<UsageError>(HasSubstr("plain spaces")));
}

TEST(Parts, OfASiteKeepWhatTheyLeaveOutOfTheShippedRow) {
  analysis::Criteria criteria = analysis::read_criteria({.expect = "8 x H100 SXM"});
  criteria.parts = analysis::parts_with(R"({"format": 1, "gpus": [{"name": "H100", "source": "us",
      "models": ["H100 80GB HBM3"], "memory_gb_per_second": 3300}]})");
  SimulatedNode box = without_copies(hgx());
  EXPECT_EQ(judged({box}, criteria), "");
  set_links(box, std::vector(8, 0));
  const Finding finding = only_finding(box, criteria);
  EXPECT_EQ(finding.cause, "nvlink_down");
  EXPECT_THAT(finding.reference, HasSubstr("us; or published for the H100 SXM5"));
}

TEST(Parts, AreFoundByTheNamesThatMachinesGive) {
  const auto parts = analysis::shipped_parts();
  EXPECT_EQ(parts->gpu("Tesla T4")->name, "T4");
  EXPECT_EQ(parts->gpu("NVIDIA GH200 480GB")->name, "GH200");
  for (const char* other : {"NVIDIA RTX A400", "GRID T4-16Q", "NVIDIA GeForce RTX 4060 Laptop GPU"})
    EXPECT_EQ(parts->gpu(other), nullptr) << other;
  EXPECT_EQ(parts->cpu("Intel(R) Xeon(R) Gold 6330 CPU @ 2.00GHz")->memory_channels, 8);
  EXPECT_EQ(parts->cpu("Intel(R) Xeon(R) Gold 6242 CPU @ 2.80GHz")->memory_channels, 6);
  EXPECT_EQ(parts->cpu("AMD EPYC 9654 96-Core Processor")->memory_channels, 12);
  EXPECT_EQ(parts->cpu("AMD EPYC 4564P 16-Core Processor"), nullptr);
}

}  // namespace
}  // namespace nodegauge::test
