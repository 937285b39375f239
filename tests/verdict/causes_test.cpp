// Each cause, and what only looks like it, on two kinds of hardware and in fleets of 1, 2 and 5.

#include <gtest/gtest.h>

#include <functional>

#include "verdict/judged.hpp"

namespace nodegauge::test {
namespace {

using Change = std::function<void(SimulatedNode&)>;

std::vector<std::vector<SimulatedNode>> fleets() {
  static const std::vector<std::vector<SimulatedNode>> healthy{
      simulated_fleet(1), simulated_fleet(2, {.pcie_gen = 5, .cores = 96, .nvlinks = 18}),
      simulated_fleet(5, {.pcie_gen = 3, .cores = 32, .nvlinks = 6})};
  return healthy;
}

/// Changes the first node of each fleet. Alone, it must get `alone` if that is given.
void expect_first(const Change& change, const std::string& among_peers,
                  const char* alone = nullptr) {
  for (std::vector<SimulatedNode>& fleet : fleets()) {
    change(fleet.front());
    const std::string expected = fleet.size() == 1 && alone != nullptr ? alone : among_peers;
    EXPECT_EQ(judged(fleet), expected.empty() ? "" : "gpu001 " + expected)
        << fleet.size() << " nodes";
  }
}

/// Changes every node.
void expect_all(const Change& change, const std::string& each) {
  for (std::vector<SimulatedNode>& fleet : fleets()) {
    std::vector<std::string> expected;
    for (SimulatedNode& node : fleet) {
      change(node);
      if (!each.empty()) expected.push_back(node.node.name + " " + each);
    }
    EXPECT_EQ(judged(fleet), join(expected, "; ")) << fleet.size() << " nodes";
  }
}

void narrow_link(SimulatedNode& n, const std::string& gpu) {
  for (const char* way : {"h2d ", "d2h ", "duplex "}) n.slow(way + gpu, 0.5, {{"pcie_width", 8}});
  n.slow("peer_via_host " + gpu, 0.5).slow("scaling/transfer gpus:4", 0.85);
}

/// gpu:1 at a share of its clock.
Change under_load(double share, const char* flag, double watts) {
  return [=](SimulatedNode& n) {
    n.slow("sustained gpu:1", share,
           {{"sm_mhz", 1400 * share}, {"watts", watts}, {"throttled", Facts{{flag, 1}}}});
    n.slow("scaling/compute gpus:4", (3 + share) / 4).slow("scaling/step gpus:2", (1 + share) / 2);
  };
}

void reroute(SimulatedNode& n, double bytes_per_second) {
  n.slow("storage", 0.3, {{"link", "eth0"}, {"transport", "tcp"}});
  n.matching("sequential readers:4").front()->value = bytes_per_second;
}

TEST(Causes, HealthyNodesGetNothing) {
  expect_all([](SimulatedNode&) {}, "");
}

TEST(Causes, LinkDegraded) {
  const auto narrow = [](SimulatedNode& n) { narrow_link(n, "gpu:2"); };
  expect_first(narrow, "gpu:2 fail pcie_link_degraded");
  expect_all(narrow, "gpu:2 fail pcie_link_degraded");
}

TEST(Causes, DegradedUplinkIsOneFault) {
  expect_first(
      [](SimulatedNode& n) {
        n.node.gpus[3].pcie.root_port = n.node.gpus[2].pcie.root_port;
        narrow_link(n, "gpu:2");
        narrow_link(n, "gpu:3");
      },
      "gpu:2 fail pcie_link_degraded");
}

TEST(Causes, LinkStateWithoutALossIsNoFault) {
  expect_first([](SimulatedNode& n) { n.slow("h2d gpu:2", 1, {{"pcie_gen", 1}}); }, "");
  expect_all([](SimulatedNode& n) { n.slow("memcpy", 1, {{"pcie_width", 0}}); }, "");
  expect_all(
      [](SimulatedNode& n) {
        for (Gpu& gpu : n.node.gpus) gpu.host_link = "nvlink";
        n.slow("memcpy", 1, {{"pcie_gen", 4}, {"pcie_width", 1}});
        for (SimulatedCase* copy : n.matching("memory:pinned bytes:67108864")) copy->value = 20e9;
      },
      "");
}

TEST(Causes, SlotLimited) {
  const auto half_slot = [](SimulatedNode& n) {
    n.node.gpus[1].pcie.slot_width = 8;
    narrow_link(n, "gpu:1");
  };
  expect_first(half_slot, "gpu:1 fail pcie_slot_limited", "gpu:1 info pcie_slot_limited");
  expect_all(half_slot, "gpu:1 info pcie_slot_limited");
}

TEST(Causes, SharedUplink) {
  const auto share = [](SimulatedNode& n) {
    n.node.gpus[1].pcie.root_port = n.node.gpus[0].pcie.root_port;
  };
  const auto share_and_lose = [&](SimulatedNode& n) {
    share(n);
    n.slow("transfer gpus:2", 0.52).slow("step gpus:2", 0.55).slow("transfer gpus:4", 0.75);
  };
  expect_all(share_and_lose, "node info pcie_shared_uplink");
  expect_first(share_and_lose, "node warn pcie_shared_uplink", "node info pcie_shared_uplink");
  expect_all(share, "");
}

TEST(Causes, PeerPathSlow) {
  expect_first(
      [](SimulatedNode& n) {
        n.slow("peer gpu:2", 0.5).slow("peer to:2", 0.5).slow("all_reduce", 0.5);
      },
      "gpu:2 fail peer_path_slow", "");
  expect_all([](SimulatedNode& n) { n.slow("peer", 0.02); }, "node warn peer_path_slow");
  // Some pairs have fewer links than others by design.
  expect_all([](SimulatedNode& n) { n.slow("peer gpu:0 to:3", 0.5).slow("peer gpu:3 to:0", 0.5); },
             "");
}

TEST(Causes, NvlinkDown) {
  const auto halve_links = [](SimulatedNode& n) { *n.node.gpus[2].nvlinks_active /= 2; };
  expect_first(
      [&](SimulatedNode& n) {
        halve_links(n);
        n.slow("peer gpu:2", 0.5).slow("peer to:2", 0.5).slow("all_reduce gpus:4", 0.5);
      },
      "gpu:2 fail nvlink_down");
  expect_first(halve_links, "gpu:2 fail nvlink_down", "gpu:2 warn nvlink_down");
  // A bridge joins two of the four cards.
  expect_all(
      [](SimulatedNode& n) {
        n.node.gpus[2].nvlinks_active = n.node.gpus[3].nvlinks_active = 0;
        n.slow("peer", 0.2).slow("peer gpu:0 to:1", 5).slow("peer gpu:1 to:0", 5);
      },
      "");
}

TEST(Causes, Throttling) {
  expect_first(under_load(0.4, "thermal", 200), "gpu:1 fail gpu_thermal");
  expect_first(under_load(0.25, "power_brake", 110), "gpu:1 fail gpu_power_brake");
  expect_first(under_load(0.1, "power_cap", 60), "gpu:1 fail gpu_clock_stuck");
  expect_first(under_load(0.7, "none", 200), "gpu:1 fail gpu_clock_stuck");
  expect_first(under_load(0.99, "thermal", 300), "");
  expect_first([](SimulatedNode& n) { n.slow("sustained gpu:1", 0.5); }, "gpu:1 fail unexplained");
}

TEST(Causes, AWhollySickFleetIsJudgedByItsClocks) {
  expect_all(
      [](SimulatedNode& n) {
        n.slow("sustained", 0.4, {{"sm_mhz", 560}, {"throttled", Facts{{"thermal", 1}}}});
      },
      "node fail gpu_thermal");
  expect_all([](SimulatedNode& n) { n.slow("sustained", 0.15, {{"sm_mhz", 210}, {"watts", 70}}); },
             "node fail gpu_clock_stuck");
  // Application clocks below the highest are a setting, not a fault.
  expect_all([](SimulatedNode& n) { n.slow("sustained", 0.8, {{"sm_mhz", 1120}}); }, "");
}

TEST(Causes, PowerLimit) {
  expect_first(
      [](SimulatedNode& n) {
        n.node.gpus[1].power_limit_watts = 200;
        under_load(0.6, "power_cap", 199)(n);
      },
      "gpu:1 fail gpu_power_limit");
  const Facts capped{{"sm_mhz", 840}, {"watts", 398}, {"throttled", Facts{{"power_cap", 1}}}};
  expect_all([&](SimulatedNode& n) { n.slow("sustained", 0.6, capped); },
             "node info gpu_power_limit");
  expect_all(
      [&](SimulatedNode& n) {
        for (Gpu& gpu : n.node.gpus) gpu.default_power_limit_watts = 700;
        n.slow("sustained", 0.6, capped);
      },
      "node warn gpu_power_limit");
  expect_first([](SimulatedNode& n) { n.node.gpus[1].power_limit_watts = 350; }, "");
}

TEST(Causes, GpuShared) {
  const auto occupy = [](SimulatedNode& n) { n.node.gpus[3].other_processes = 1; };
  expect_first([&](SimulatedNode& n) { occupy(n.slow("gpu:3", 0.5)); }, "gpu:3 warn gpu_shared");
  expect_first(occupy, "");
  expect_first([](SimulatedNode& n) { n.end("gpu:3", Status::skipped, "gpu_busy"); },
               "gpu:3 info gpu_shared");
}

TEST(Causes, GpuMissing) {
  expect_first(
      [](SimulatedNode& n) {
        n.node.gpus.pop_back();
        n.node.gpus_installed = 3;
        n.drop("gpu:3").drop("to:3").drop("gpus:4");
      },
      "node fail gpu_missing", "");
  const auto without_gpus = [](const char* error) {
    return [=](SimulatedNode& n) {
      n.node.gpus.clear();
      for (const char* suite : {"memcpy", "compute", "wake", "scaling"})
        n.end(suite, Status::skipped, error);
    };
  };
  expect_first(without_gpus("no_driver"), "node fail gpu_missing");
  expect_first(without_gpus("no_gpu"), "node warn not_measured", "");
  expect_first(without_gpus("no_gpu_support"), "node warn not_measured", "");
  expect_first(
      [&](SimulatedNode& n) {
        without_gpus("no_driver")(n);
        n.node.gpus_installed = 0;
      },
      "");
}

TEST(Causes, ThoseThatNeedNoLoss) {
  expect_first([](SimulatedNode& n) { n.slow("sustained gpu:0", 1, {{"new_memory_errors", 2}}); },
               "gpu:0 fail gpu_memory_errors");
  expect_first([](SimulatedNode& n) { n.end("memcpy gpu:1", Status::failed, "data_mismatch"); },
               "gpu:1 fail data_mismatch");
  expect_first([](SimulatedNode& n) { n.slow("sequential", 30, {{"cache", "warm"}}); },
               "path:scratch warn storage_cached");
  expect_first([](SimulatedNode& n) { n.end("storage", Status::timed_out, "no_progress"); },
               "path:scratch fail unfinished");
  expect_first([](SimulatedNode& n) { n.drop("wake").complete = false; }, "node warn unfinished");
  expect_first([](SimulatedNode& n) { n.end("wake", Status::skipped, "time_limit"); }, "");
  expect_first(
      [](SimulatedNode& n) {
        n.slow("random readers:1", 30, {{"cache", "warm"}})
            .matching("random readers:1")[0]
            ->record.id += "/cache:warm";
      },
      "");
}

TEST(Causes, IdleStates) {
  const auto stop_daemon = [](SimulatedNode& n) {
    for (Gpu& gpu : n.node.gpus) gpu.persistence_mode = false;
  };
  expect_first([&](SimulatedNode& n) { stop_daemon(n.slow("cold_start", 0.12)); },
               "node warn persistence_off");
  expect_all([&](SimulatedNode& n) { stop_daemon(n.slow("cold_start", 0.12)); },
             "node warn persistence_off");
  expect_first(stop_daemon, "");
  expect_first([](SimulatedNode& n) { n.slow("gpu:1 idle_ms:2000", 0.005); },
               "gpu:1 warn slow_wake");
  expect_all([](SimulatedNode& n) { n.slow("idle_ms:2000", 0.005); }, "node warn slow_wake");
  expect_first([](SimulatedNode& n) { n.slow("idle_ms:2000", 0.03); }, "");
  expect_all([](SimulatedNode& n) { n.slow("idle_ms:2000", 0.005, {{"foreign_cpu", 0.9}}); }, "");
  expect_all([](SimulatedNode& n) { n.slow("idle_ms:2000", 0.005, {{"cpu_wait", 0.9}}); }, "");
  expect_all([](SimulatedNode& n) { n.slow("idle_ms:2000", 0.005, {{"spread", 0.5}}); }, "");
  expect_all(
      [](SimulatedNode& n) {
        n.slow("idle_ms:2000", 0.005, {{"foreign_cpu", 0.9}, {"pstate", 8}});
      },
      "node warn slow_wake");
}

TEST(Causes, IdleNeighbour) {
  const auto halve_idle = [](bool stepped_down) {
    return [=](SimulatedNode& n) {
      n.slow("memory:pageable", 0.5, {{"neighbours_stepped_down", stepped_down}})
          .slow("neighbours:busy", 2);
    };
  };
  expect_first(halve_idle(true), "node warn idle_neighbour");
  expect_all(halve_idle(false), "");
}

TEST(Causes, NumaMisplaced) {
  for (const double remote : {0.6, 1.0}) {
    SimulatedNode job("gpu001");
    job.share(3).slow("numa:remote", remote).node.job.cpus = {0, 1, 2, 3, 4, 5};
    EXPECT_EQ(judged({job}), remote < 1 ? "gpu001 gpu:3 warn numa_misplaced" : "");
  }
  expect_all([](SimulatedNode& n) { n.slow("numa:remote", 0.5); }, "");

  std::vector<SimulatedNode> fleet = simulated_fleet(3);
  for (SimulatedNode& n : fleet) n.slow("numa:remote", 0.6);
  fleet[0].slow("gpu:2 numa:local", 0.58, {{"placement", "first_touch"}});
  EXPECT_EQ(judged(fleet), "gpu001 gpu:2 warn numa_misplaced");
}

TEST(Causes, Host) {
  expect_first(
      [](SimulatedNode& n) {
        n.slow("host/memory numa:1", 0.6).slow("gpu:3 memory:pageable", 0.6);
      },
      "numa:1 fail host_memory_slow");
  expect_first([](SimulatedNode& n) { n.slow("host/memory", 0.7); }, "node fail host_memory_slow",
               "");
  expect_first(
      [](SimulatedNode& n) {
        n.slow("host/cores", 0.4, {{"cpu_mhz", 1200}})
            .slow("host/memory", 0.7)
            .slow("memory:pageable", 0.5);
        n.slow("scaling/host", 0.4).slow("scaling/step", 0.6);
      },
      "node fail cpu_frequency", "");
  expect_first([](SimulatedNode& n) { n.slow("host/cores", 1, {{"cpu_mhz", 1200}}); }, "");
  expect_first([](SimulatedNode& n) { n.slow("host", 0.5); }, "node fail unexplained", "");
}

TEST(Causes, CpuQuota) {
  expect_first(
      [](SimulatedNode& n) {
        n.node.job.cpu_quota = 6;
        n.slow("workers:" + std::to_string(*n.node.cpu.cores), 6.0 / *n.node.cpu.cores,
               {{"throttled", 0.95}});
      },
      "node warn cpu_quota");
  expect_first([](SimulatedNode& n) { n.node.job.cpu_quota = 200; }, "");
  // Two threads of one core are not twice as fast as one.
  expect_all([](SimulatedNode& n) { n.slow("workers:" + std::to_string(*n.node.cpu.cores), 0.55); },
             "");
}

TEST(Causes, Scaling) {
  const auto flatten = [](SimulatedNode& n) {
    n.slow("host gpus:4", 0.35).slow("step gpus:4", 0.5);
  };
  expect_first(flatten, "node warn host_bound_scaling");
  expect_all(flatten, "node warn host_bound_scaling");
  expect_first(
      [&](SimulatedNode& n) {
        flatten(n);
        n.node.job.cpus = {0, *n.node.cpu.cores - 1};
      },
      "node warn too_few_cores");
  expect_all([](SimulatedNode& n) { n.slow("host gpus:4", 0.7); }, "");
  expect_all([](SimulatedNode& n) { n.slow("step gpus:4", 0.3); }, "node warn unexplained");
}

TEST(Causes, StorageSlowLink) {
  const auto port_down = [](SimulatedNode& n) {
    n.node.links[1].up = false;
    reroute(n, 1.17e9);
  };
  expect_first(port_down, "path:scratch fail storage_slow_link");
  expect_all(port_down, "path:scratch fail storage_slow_link");
  expect_first([](SimulatedNode& n) { reroute(n, 1.17e9); }, "path:scratch fail storage_slow_link",
               "");
  expect_first([](SimulatedNode& n) { n.slow("storage", 0.3, {{"transport", "tcp"}}); },
               "path:scratch fail storage_slow_link", "");
  expect_all([](SimulatedNode& n) { reroute(n, 1.17e9); }, "");
  expect_first([](SimulatedNode& n) { n.node.links.push_back({"ib1", "infiniband", false}); }, "");
}

TEST(Causes, AcrossTypesOnlyALinkIsAFault) {
  SimulatedNode small("small", {.gpu = "Another GPU"});
  EXPECT_EQ(judged({SimulatedNode("big"), SimulatedNode(small).slow("storage", 0.2)}), "");
  reroute(small, 6e8);
  EXPECT_EQ(judged({SimulatedNode("big"), small}), "small path:scratch fail storage_slow_link");
  small.node.links.pop_back();
  EXPECT_EQ(judged({SimulatedNode("big"), small}), "");
}

TEST(Causes, StorageMetadataAndNoise) {
  expect_first([](SimulatedNode& n) { n.slow("small_files", 0.2); },
               "path:scratch warn storage_slow_metadata", "");
  expect_all([](SimulatedNode& n) { n.slow("small_files", 0.01); },
             "path:scratch warn storage_slow_metadata");
  expect_first([](SimulatedNode& n) { n.slow("storage", 0.3); }, "path:scratch warn unexplained",
               "");
  expect_first([](SimulatedNode& n) { n.slow("storage", 0.76); }, "");
}

TEST(Causes, Contention) {
  expect_first(
      [](SimulatedNode& n) {
        n.slow("storage", 0.3, {{"foreign_link", 0.8}})
            .slow("host/memory numa:0", 0.5, {{"foreign_cpu", 0.6}});
      },
      "node warn node_contended");
  expect_first([](SimulatedNode& n) { n.slow("", 1, {{"foreign_cpu", 0.9}}); }, "");
  // Busy CPUs excuse neither a narrow link nor slow arithmetic.
  expect_first(
      [](SimulatedNode& n) { narrow_link(n.slow("", 1, {{"foreign_cpu", 0.9}}), "gpu:0"); },
      "gpu:0 fail pcie_link_degraded");
  expect_first([](SimulatedNode& n) { n.slow("sustained gpu:0", 0.5, {{"foreign_cpu", 0.9}}); },
               "gpu:0 fail unexplained");
}

TEST(Causes, NoisyKindsNeedMoreThanOneLowFigure) {
  expect_first([](SimulatedNode& n) { n.slow("launch", 0.5).slow("bytes:4096", 0.5); }, "");
  expect_first([](SimulatedNode& n) { n.slow("h2d gpu:1 bytes:1048576", 0.3); }, "");
  expect_first([](SimulatedNode& n) { n.slow("memory:pageable", 0.8).slow("cold_start", 0.5); },
               "");
  expect_first([](SimulatedNode& n) { n.slow("d2h gpu:0 numa:remote", 0.7); }, "");
  expect_first([](SimulatedNode& n) { n.slow("gpu:1 memory:pageable", 0.4); },
               "gpu:1 warn unexplained", "");
}

TEST(Causes, AMigInstanceIsNotASlowCard) {
  expect_first(
      [](SimulatedNode& n) {
        Gpu& gpu = n.share(0).slow("gpu:0", 0.14).slow("scaling", 0.14).node.gpus[0];
        gpu.mig = true;
        gpu.multiprocessors = 14;
      },
      "");
}

TEST(Causes, ASickMajorityIsNotTheReference) {
  std::vector<SimulatedNode> crowded = simulated_fleet(3);
  for (const int i : {0, 1}) crowded[i].slow("storage", 0.3, {{"foreign_link", 0.8}});
  EXPECT_EQ(judged(crowded), "gpu001 node warn node_contended; gpu002 node warn node_contended");
  expect_all(
      [](SimulatedNode& n) {
        n.slow("host/memory numa:1", 0.78).node.numa[1].memory_bytes = 224e9;
      },
      "numa:1 fail host_memory_slow");
  expect_all([](SimulatedNode& n) { n.node.numa[1].memory_bytes = 224e9; }, "");
}

TEST(Causes, AReadFasterThanEveryLinkWasCached) {
  expect_first([](SimulatedNode& n) { n.slow("sequential", 40, {{"cache", "unknown"}}); },
               "path:scratch warn storage_cached");
  expect_first([](SimulatedNode& n) { n.slow("sequential", 1, {{"cache", "unknown"}}); }, "");
}

TEST(Causes, TwoFaultsGiveTwoFindings) {
  expect_first(
      [](SimulatedNode& n) {
        narrow_link(n, "gpu:1");
        under_load(0.4, "thermal", 200)(n);
      },
      "gpu:1 fail gpu_thermal; gpu001 gpu:1 fail pcie_link_degraded");
}

}  // namespace
}  // namespace nodegauge::test
