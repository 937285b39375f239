// From a fault in the driver, through `nodegauge run`, to the verdict.

#include "support/faults.hpp"

#include <fmt/format.h>
#include <sched.h>

#include <thread>

#include "analysis/causes/table.hpp"
#include "run/verdicts.hpp"

namespace nodegauge::test {
namespace {

class WithFault : public Judging, public testing::WithParamInterface<InjectedFault> {};

TEST_P(WithFault, TheVerdictNamesItsCauseAndNoOther) {
  const InjectedFault& fault = GetParam();
  spec = healthy_node(std::max(2, fault.fewest_gpus));
  fault.apply(spec);
  Arguments flags{"--profile",    fault.in_quick ? "quick" : "standard",
                  "--suite",      std::string(fault.suite),
                  "--gpu-rounds", "16",
                  "--steps",      "4"};
  if (fault.suite == "wake") flags = flags + Arguments{"--time-limit", "26"};  // No long gap.
  if (fault.name == "shared-uplink") flags = flags + Arguments{"--suite", "memcpy"};
  // The host's stage is real, and a small machine would rightly be called its limit.
  if (fault.cause == "nccl_setup") flags = flags + Arguments{"--host-passes", "0"};
  measure(flags);
  if (outcomes(result).contains("no_nccl")) GTEST_SKIP() << "built without nccl.h";

  const Finding* finding = found(fault.cause);
  ASSERT_TRUE(finding) << output.out;
  std::set<std::string> others = alarms();
  others.erase(finding->cause);
  EXPECT_EQ(others, std::set<std::string>{}) << output.out;
  EXPECT_TRUE(has(output.out, finding->cause)) << output.out;

  EXPECT_EQ(finding->severity, fault.severity) << output.out;
  EXPECT_EQ(finding->component,
            fault.blames_node ? "node" : fmt::format("gpu:{}", spec.model.gpu_count - 1))
      << output.out;
  EXPECT_TRUE(has(finding->evidence + finding->action, std::string(fault.words))) << output.out;
  if (fault.cause == "gpu_shared") {
    EXPECT_EQ(node().contexts_made(spec.model.gpu_count - 1), 0);
  }
}

INSTANTIATE_TEST_SUITE_P(Injected, WithFault, testing::ValuesIn(faults()), name_of<InjectedFault>);

TEST(Faults, EveryCauseHasOneOrAnotherTestOnWhatTheSuitesWrite) {
  std::set<std::string, std::less<>> covered{
      "node_contended", "too_few_cores", "storage_cached",  // Below.
      "cpu_quota", "storage_slow_link",                     // In the guest.
      // Nothing here can slow a DIMM, a clock or a metadata server. See `Edited` below.
      "host_memory_slow", "cpu_frequency", "host_bound_scaling", "storage_slow_metadata",
      "storage_slow", "storage_slow_file_system", "all_reduce_slow", "not_as_expected",
      // In tests/network.
      "port_down", "port_errors", "port_rate_low", "port_pcie_narrow", "gpudirect_slow",
      "network_slow", "network_unusable", "nccl_on_sockets", "path_slow",
      // These are about when files were written, and which.
      "stale", "no_result",
      // In confined_job_test.cpp.
      "not_measured"};
  for (const InjectedFault& fault : faults()) covered.emplace(fault.cause);
  std::set<std::string, std::less<>> listed;
  for (const analysis::Cause* cause : analysis::cause::table) listed.emplace(cause->id);
  EXPECT_EQ(covered, listed);
}

using Suspect = Judging;

TEST_F(Suspect, ThatCrashesIsNamedAndCostsTheOthersNothing) {
  spec.fail("cuMemcpyAsync", standin::Fault::Action::crash).gpu = 1;
  measure({"--profile", "quick", "--no-scratch"});
  ASSERT_TRUE(found("unfinished")) << output.out;
  EXPECT_EQ(found("unfinished")->component, "gpu:1");
  EXPECT_TRUE(all_end(result, "gpu:0/memory", "ok"));
}

TEST_F(Suspect, WithOnlyAveragedPowerIsLoadedUntilThatTells) {
  spec = healthy_node(1);
  spec.model.unsupported = {"POWER_INSTANT"};
  standin::GpuModel& gpu = spec.gpu(0);
  gpu.power_limit_watts = gpu.default_power_limit_watts = 70;
  gpu.mhz = 350;
  gpu.throttle_reasons = 0x4;
  gpu.power_share = 0.3;
  measure({"--profile", "quick", "--suite", "compute"});
  EXPECT_EQ(alarms(), std::set<std::string>{"gpu_clock_stuck"}) << output.out;
  node().live().model.gpus[0].power_share = 1;
  measure({"--profile", "quick", "--suite", "compute"});
  EXPECT_EQ(alarms(), std::set<std::string>{}) << output.out;
}

TEST_F(Suspect, ThatIsSharedAndForcedIsCalledShared) {
  spec = healthy_node(1);
  spec.gpu(0).other_processes = 1;
  spec.gpu(0).others_busy = 0.9;
  measure({"--profile", "quick", "--suite", "compute", "--force"});
  EXPECT_EQ(alarms(), std::set<std::string>{"gpu_shared"}) << output.out;
}

TEST_F(Suspect, ThatIsBusyLeavesTheOthersToScale) {
  spec = healthy_node(4);
  spec.gpu(1).other_processes = 1;
  measure({"--profile", "quick", "--suite", "scaling", "--steps", "2"});
  EXPECT_TRUE(all_end(result, "step/gpus:3", "ok"));
  EXPECT_TRUE(all_end(result, "step/gpus:4", "gpu_busy"));
}

TEST_F(Suspect, ThatIsWellOnASecondTryIsNotAccused) {
  spec.gpu(1).link_share /= 3;
  // The second try is the third process to open the driver, after the facts and the first try.
  spec.model.init_seconds = 1;
  node();
  const std::jthread mend([&](const std::stop_token& stop) {
    while (!stop.stop_requested() && std::ranges::count(node().log("opened_by"), '\n') < 3) {
      std::this_thread::sleep_for(std::chrono::milliseconds(10));
    }
    node().live().model.gpus[1].link_share *= 3;
  });
  measure({"--profile", "quick", "--suite", "memcpy"});
  EXPECT_EQ(alarms(), std::set<std::string>{}) << output.out;
  const std::string id = "memcpy/h2d/gpu:1/memory:pinned/numa:local/bytes:67108864";
  EXPECT_NEAR(number(result.find(id)->evidence, "remeasured"), 1 / 3.0, 0.05);
  EXPECT_EQ(
      std::ranges::count_if(result.rows, [&](auto& row) { return has(text(row, "name"), id); }), 1);
}

/// Confines this process, and so what it starts, to one CPU.
int keep_to_one_cpu() {
  cpu_set_t one{};
  const int cpu = sched_getcpu();
  CPU_SET(cpu, &one);
  return sched_setaffinity(0, sizeof one, &one);
}

/// Runs on the real machine.
class OnThisHost : public Running {
 protected:
  results::Result measure(const Arguments& flags) {
    const Output ran = run_program(
        Arguments{"nodegauge", "run", "--profile", "quick", "--out", "result.json"} + flags,
        {{"CUDA_VISIBLE_DEVICES", ""}}, folder.path());
    EXPECT_EQ(ran.status, 0) << ran.err;
    return load_result(folder / "result.json");
  }
};

/// `result` with the figures of one family multiplied.
results::Result scaled(results::Result result, std::string_view part, double factor) {
  for (Facts& row : result.rows) {
    if (!has(text(row, "name"), std::string(part))) continue;
    for (const char* rate : {"bytes_per_second", "items_per_second"}) {
      if (row[rate].known()) row.set(rate, number(row, rate) * factor);
    }
  }
  return result;
}

/// `result` as a quiet machine would have given it.
results::Result calmed(results::Result result) {
  for (results::CaseRecord& entry : result.cases) {
    for (const char* name : {"foreign_cpu", "cpu_wait", "steal", "spread", "running"}) {
      entry.evidence.set(name, {});
    }
  }
  return result;
}

/// The causes, above info, that `result` gets beside a peer.
std::set<std::string> beside(const results::Result& result, results::Result peer) {
  peer.node.name += "-peer";
  std::set<std::string> causes;
  for (const Finding& finding :
       analysis::compare(results::runs_from({result, peer})).verdict.findings) {
    if (finding.node == result.node.name && finding.severity > Severity::info) {
      causes.insert(finding.cause + (finding.severity == Severity::fail ? " fail" : ""));
    }
  }
  return causes;
}

/// The causes, above info, that `result` gets on its own.
std::set<std::string> alone(const results::Result& result) {
  std::set<std::string> causes;
  for (const Finding& finding : analysis::compare(results::runs_from(result)).verdict.findings) {
    if (finding.severity > Severity::info) causes.insert(finding.cause);
  }
  return causes;
}

TEST_F(Suspect, AJobWithOneCoreForTwoGpusIsToldSo) {
  ASSERT_EQ(keep_to_one_cpu(), 0);
  spec.job_cpus = "0";
  // Another test on that CPU can slow one GPU's steps as much as two GPUs do each other's.
  std::set<std::string> causes;
  for (int tries = 0; tries < 5 && causes.empty(); ++tries) {
    measure({"--profile", "quick", "--suite", "scaling", "--host-passes", "300", "--steps", "4"});
    causes = beside(calmed(result), calmed(result));
  }
  EXPECT_EQ(causes, std::set<std::string>{"too_few_cores"});
}

TEST_F(OnThisHost, EveryCaseBesideBusyLoopsKnowsItAndNoneFailsTheNode) {
  ASSERT_EQ(keep_to_one_cpu(), 0);
  const auto spin = [](const std::stop_token& stop) {
    while (!stop.stop_requested()) continue;
  };
  const std::array loops{std::jthread(spin), std::jthread(spin)};
  const results::Result disturbed = measure({"--suite", "host"});
  for (const results::CaseRecord& entry : disturbed.cases) {
    EXPECT_GT(number(entry.evidence, "cpu_wait"), 0.2) << entry.id;
    EXPECT_GE(number(entry.evidence, "foreign_cpu"), 0) << entry.id;
    EXPECT_TRUE(entry.evidence["remeasured"].known()) << entry.id;
  }
  EXPECT_EQ(beside(disturbed, scaled(calmed(disturbed), "host/", 30)),
            std::set<std::string>{"node_contended"});
}

TEST_F(OnThisHost, APathInMemoryIsCalledCached) {
  const results::Result result = measure({"--suite", "storage", "--path", "shm=/dev/shm"});
  EXPECT_TRUE(beside(result, result).contains("storage_cached"));
}

// Each of these edits only the figures of a real run, so the ids and the evidence are the suite's.
using Edited = OnThisHost;

TEST_F(Edited, SlowMemoryAndASlowClock) {
  const results::Result healthy = calmed(measure({"--suite", "host"}));
  EXPECT_EQ(beside(scaled(healthy, "host/memory", 0.5), healthy),
            std::set<std::string>{"host_memory_slow fail"});
  results::Result slow = scaled(healthy, "host/", 0.4);
  for (results::CaseRecord& entry : slow.cases) {
    if (has(entry.id, "cores"))
      entry.evidence.set("cpu_mhz", 0.4 * number(entry.evidence, "cpu_mhz"));
  }
  EXPECT_EQ(beside(slow, healthy), std::set<std::string>{"cpu_frequency fail"});
}

TEST_F(Edited, SlowSmallFiles) {
  const results::Result healthy = calmed(measure({"--suite", "storage"}));
  EXPECT_TRUE(
      beside(scaled(healthy, "small_files", 0.1), healthy).contains("storage_slow_metadata"));
}

TEST_F(Edited, SlowReadsWithNoPeer) {
  results::Result slow = calmed(measure({"--suite", "storage"}));
  for (Facts& row : slow.rows) {
    if (has(text(row, "name"), "storage/sequential")) row.set("bytes_per_second", 20e6);
  }
  EXPECT_TRUE(alone(slow).contains("storage_slow"));
  slow.node.mounts.at(0).type = "9p";
  EXPECT_TRUE(alone(slow).contains("storage_slow_file_system"));
}

TEST_F(Edited, SlowMemoryAndASlowClockWithNoPeer) {
  results::Result slow = scaled(calmed(measure({"--suite", "host"})), "host/memory", 0.002);
  EXPECT_EQ(alone(slow), std::set<std::string>{"host_memory_slow"});
  for (results::CaseRecord& entry : slow.cases) entry.evidence.set("cpu_mhz", 400);
  EXPECT_EQ(alone(slow), std::set<std::string>{"cpu_frequency"});
}

// The stand-in's sums take as long as the test machine needs, so their rate is edited.
TEST_F(Suspect, AnAllReduceThatCrawlsIsNamed) {
  measure({"--suite", "scaling", "--gpu-rounds", "16", "--steps", "4"});
  if (outcomes(result).contains("no_nccl")) GTEST_SKIP() << "built without nccl.h";
  EXPECT_TRUE(
      alone(scaled(calmed(result), "scaling/all_reduce", 1e-3)).contains("all_reduce_slow"));
}

TEST_F(Suspect, OtherGpusThanWerePaidForAreNamed) {
  spec = std::ranges::find(machines(), "l4-guest", &Machine::name)->spec();
  const Arguments flags{"--profile", "quick", "--suite", "compute", "--expect"};
  measure(flags + Arguments{"1 x L4"});
  EXPECT_FALSE(has(output.out, "not_as_expected")) << output.out;
  measure(flags + Arguments{"2 x L40S"});
  EXPECT_TRUE(has(output.out, "FAIL  not_as_expected")) << output.out;
}

TEST_F(Suspect, AHostStageThatStopsScalingIsTheLimit) {
  measure({"--suite", "scaling", "--gpu-rounds", "16", "--steps", "4"});
  results::Result flat = calmed(result);
  for (Facts& row : flat.rows) {
    if (has(text(row, "name"), "scaling/host/") || has(text(row, "name"), "scaling/step/")) {
      row.set("items_per_second", 100);
    }
  }
  EXPECT_EQ(beside(flat, flat), std::set<std::string>{"host_bound_scaling"});
}

}  // namespace
}  // namespace nodegauge::test
