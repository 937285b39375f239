#include <fmt/format.h>

#include "base/text.hpp"
#include "support/faults.hpp"
#include "watch/processes.hpp"
#include "watching.hpp"

namespace nodegauge::test {
namespace {

using Action = standin::Fault::Action;

/// Real processes on a stand-in GPU.
class WatchingGpus : public Watching {
 protected:
  void SetUp() override {
    if (!standin_built()) GTEST_SKIP() << "built without the stand-in driver";
    spec.gpu(0).numa = -1;
  }

  void inject(std::string_view fault) {
    std::ranges::find(faults(), fault, &InjectedFault::name)->apply(spec);
  }
  void boot() { variables = node.emplace(spec).environment(); }
  Output watch_on_node(const std::string& script) {
    if (!node) boot();
    return watch(script);
  }
  static std::string job(int rounds, double seconds, const std::string& loader) {
    const auto folder = std::filesystem::read_symlink("/proc/self/exe").parent_path();
    return fmt::format("{} {} {} '{}'", (folder / "gpu-job").string(), rounds, seconds, loader);
  }

  NodeSpec spec = healthy_node(1);
  std::optional<StandIn> node;
};

TEST_F(WatchingGpus, NeverUsedAndNoContextOfOurOwn) {
  spec = healthy_node(2);
  const Output output = watch_on_node("exec sleep 1.5");
  EXPECT_EQ(verdicts(), (Verdicts{"gpu:0 never_used", "gpu:1 never_used", "job waiting"}));
  EXPECT_TRUE(has(output.err, "gpu:0-1: never used")) << output.err;
  EXPECT_TRUE(has(output.err, "Cannot tell, because it never opened a GPU")) << output.err;
  EXPECT_EQ(node->log("opened_by"), "");
  EXPECT_EQ(node->contexts_made(0), 0);
  EXPECT_EQ(node->violations(), "");
}

TEST_F(WatchingGpus, HeldMemoryButDidNoWork) {
  const Output output = watch_on_node(job(10, 0, "sleep 0.15"));
  EXPECT_EQ(verdicts().at(0), "gpu:0 no_work");
  EXPECT_TRUE(has(output.err, "held 4 MiB of memory")) << output.err;
}

TEST_F(WatchingGpus, WellFed) {
  const Output output = watch_on_node(job(1, 3, "true"));
  EXPECT_EQ(verdicts(), Verdicts{"gpu:0 well_fed"}) << output.err;
  const Value timeline = saved()["timeline"]["gpu:0"];
  for (const char* name : {"busy", "memory_bytes", "sm_mhz", "pstate", "thermal", "pcie_width"}) {
    EXPECT_EQ(timeline[name].list().size(), saved()["samples"].integer()) << name;
  }
}

TEST_F(WatchingGpus, WellFedByShortLivedWorkers) {
  spec.gpu(0).memory_bytes = 64 << 20;  // They overlap, so that a slow start leaves no pause.
  const Output output =
      watch_on_node("for n in $(seq 8); do " + job(1, 1.2, "true") + " & sleep 0.5; done; wait");
  EXPECT_EQ(verdicts(), Verdicts{"gpu:0 well_fed"}) << output.err;
}

TEST_F(WatchingGpus, StarvedByShortLivedComputingWorkers) {
  const Output output = watch_on_node(job(
      3, 0.2, R"sh(for n in $(seq 30); do (for ((i = 0; i < 12000; ++i)); do :; done); done)sh"));
  EXPECT_EQ(verdicts(), Verdicts{"gpu:0 starved_by_cpu"}) << output.err;
  EXPECT_TRUE(has(output.err, "with pauses of up to")) << output.err;
}

TEST_F(WatchingGpus, StarvedByShortLivedReadingWorkers) {
  const Process server({.arguments = {"sh", "-c",
                                      "mkfifo pipe; echo >up; exec 3<>pipe; while sleep 0.3; do "
                                      "head -c 1000000 /dev/zero >&3; done"},
                        .directory = dir.path(),
                        .own_group = true});
  ASSERT_TRUE(appears("up"));
  const Output output =
      watch_on_node(job(3, 0.2, "for n in 1 2 3; do head -c 1000000 pipe >/dev/null; done"));
  EXPECT_EQ(verdicts(), Verdicts{"gpu:0 starved_by_io"}) << output.err;
}

TEST_F(WatchingGpus, Throttled) {
  spec.gpu(0).overheat_after = 0.2;
  const Output output = watch_on_node(job(1, 3, "true"));
  EXPECT_EQ(verdicts(), Verdicts{"gpu:0 throttled"}) << output.err;
  EXPECT_TRUE(has(output.err, "It is the node: ")) << output.err;
  EXPECT_EQ(cause(), "gpu_thermal");
}

TEST_F(WatchingGpus, AStandingFaultIsTheNodesWhateverTheJobDoes) {
  inject("remap-failed");
  const Output output = watch_on_node(job(1, 1.5, "true"));
  EXPECT_TRUE(has(output.err, "It is the node: gpu:0 has a fault")) << output.err;
  EXPECT_EQ(run_program({"nodegauge", "compare", dir / "out.json"}).status, 1);
}

TEST_F(WatchingGpus, AFaultInAGpuThatTheJobLeftAloneIsNotTheAnswer) {
  spec = healthy_node(2);
  inject("remap-failed");
  const Output output = watch_on_node(job(1, 1.5, "true") + "; exit 3");
  EXPECT_EQ(cause(), "gpu_bound");
  for (const char* part : {"Also: gpu_memory_errors on gpu:1", "the job exited with status 3"})
    EXPECT_TRUE(has(output.err, part)) << output.err;
}

TEST_F(WatchingGpus, ErrorsThatRiseUnderTheJobAreFound) {
  inject("pcie-replays");
  spec.gpu(0).reports_activity = true;
  const Output output = watch_on_node(job(1, 3, "true"));
  EXPECT_TRUE(has(output.err, "pcie_")) << output.err;
  EXPECT_TRUE(has(output.err, "multiprocessors active")) << output.err;
  EXPECT_EQ(node->violations(), "");
}

TEST_F(WatchingGpus, ACheckFindsWhatTheJobAloneCannotShow) {
  spec.gpu(0).memory_share = 0.25;
  watch_on_node(job(1, 1.5, "true"));
  EXPECT_EQ(cause(), "gpu_bound");
  const Output output =
      run_program(arguments({"--check", "--no-scratch", "--", "sh", "-c", job(1, 1.5, "true")}),
                  variables, dir.path());
  EXPECT_EQ(cause(), "gpu_memory_slow") << output.err;
}

TEST_F(WatchingGpus, ThePreflightIsACommandWithAStatus) {
  boot();
  const Output healthy = run_program({"nodegauge", "preflight", "--format=json"}, variables);
  EXPECT_EQ(healthy.status, 0) << healthy.out;
  EXPECT_FALSE(parse_json(healthy.out)["measured"].list().empty());
  EXPECT_EQ(run_program({"nodegauge", "preflight", "--dataset", dir / "typo"}, variables).status,
            2);
  inject("remap-failed");
  boot();
  const Output faulty = run_program({"nodegauge", "preflight"}, variables);
  EXPECT_EQ(faulty.status, 1);
  EXPECT_TRUE(has(faulty.out, "FAIL")) << faulty.out;
  variables["CUDA_VISIBLE_DEVICES"] = "";
  const Output nothing = run_program({"nodegauge", "preflight"}, variables);
  EXPECT_EQ(nothing.status, 2);
  EXPECT_TRUE(nothing.out.starts_with("Nothing was measured")) << nothing.out;
}

TEST_F(WatchingGpus, FarCores) {
  const int cpu = *watch::affinity_of(0).begin();
  if (cpu > 30) GTEST_SKIP() << "a stand-in node has 32 CPUs at most";
  spec.numa = {{0, std::to_string(cpu)}, {1, std::to_string(cpu + 1)}};
  for (const int numa : {0, 1}) {
    spec.gpu(0).numa = numa;
    boot();
    const Output output =
        watch_on_node(fmt::format("taskset -c {} {}; true", cpu, job(1, 1.5, "true")));
    EXPECT_EQ(verdicts().back() == "gpu:0 far_cores", numa == 1) << output.err;
  }
}

TEST_F(WatchingGpus, AnotherJobsWorkIsNotOurs) {
  boot();
  const Process other({.arguments = {"sh", "-c", job(1000, 0.5, "echo >up")},
                       .environment = variables,
                       .directory = dir.path(),
                       .own_group = true});
  ASSERT_TRUE(appears("up"));
  const Output output = watch_on_node("exec sleep 1.5");
  EXPECT_EQ(verdicts().at(0), "gpu:0 never_used") << output.err;
}

TEST_F(WatchingGpus, LiveHasALineForEachGpu) {
  spec = healthy_node(2);
  boot();
  Process process = start({"--live", "--", "sleep", "100"});
  EXPECT_TRUE(eventually([&] {
    return has(file("log"), "gpu:0    0% busy") && has(file("log"), "gpu:1    0% busy");
  })) << file("log");
}

TEST_F(WatchingGpus, ASickDriverCostsOnlyTheGpuFigures) {
  for (const auto& [call, action, words] :
       {std::tuple{"nvmlDeviceGetUtilizationRates", Action::crash, "GPU sampler"},
        std::tuple{"nvmlDeviceGetUtilizationRates", Action::hang, "gpu:0: not judged"},
        std::tuple{"nvmlDeviceGetUtilizationRates", Action::lose_gpu, "gpu:0: not judged"},
        std::tuple{"nvmlInitWithFlags", Action::hang, "no GPU was watched"},
        std::tuple{"nvmlInitWithFlags", Action::error, "no GPU was watched"}}) {
    spec.fail(call, action);
    boot();
    const Output output = watch_on_node("sleep 1.5; echo done; exit 4");
    EXPECT_EQ(output.status, 4);
    EXPECT_EQ(output.out, "done\n");
    EXPECT_TRUE(has(output.err, words)) << call << ": " << words << "\n" << output.err;
    EXPECT_EQ(verdicts().back(), "job waiting") << output.err;
  }
}

}  // namespace
}  // namespace nodegauge::test
