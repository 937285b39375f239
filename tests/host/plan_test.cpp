#include <gtest/gtest.h>

#include <algorithm>

#include "base/units.hpp"
#include "measure/host/share.hpp"
#include "suites/suite.hpp"
#include "support/programs.hpp"

namespace nodegauge::suites {
namespace {

using Ids = std::vector<std::string>;

/// NUMA nodes of `cores` cores each, all of them the job's.
Node machine(const std::vector<int>& ids, int cores) {
  Node node;
  for (const int id : ids) {
    NumaNode numa{.id = NumaId(id), .memory_bytes = 64 * gib};
    for (int core = 0; core < cores; ++core) {
      const auto cpu = static_cast<int>(node.job.cpus.size());
      numa.cpus.insert(cpu);
      node.job.cpus.insert(cpu);
    }
    node.numa.push_back(numa);
    node.job.numa.push_back(numa.id);
  }
  return node;
}

Ids ids_of(const Node& node, Profile profile) {
  Ids ids;
  for (const Group& group : find_suite("host").plan(node, {.profile = profile})) {
    ids.push_back(group.ids.at(0));
  }
  return ids;
}

TEST(HostPlan, CoversSparseNodes) {
  const Node node = machine({0, 8}, 3);
  EXPECT_EQ(ids_of(node, Profile::quick), (Ids{"host/memory/numa:0", "host/memory/numa:8",
                                               "host/cores/workers:1", "host/cores/workers:6"}));
  EXPECT_EQ(ids_of(node, Profile::standard),
            (Ids{"host/memory/numa:0", "host/memory/numa:8", "host/cross_memory/numa:0/from:8",
                 "host/cross_memory/numa:8/from:0", "host/memcpy/numa:0", "host/memcpy/numa:8",
                 "host/cores/workers:1", "host/cores/workers:2", "host/cores/workers:4",
                 "host/cores/workers:6"}));
}

TEST(HostPlan, StaysWithinAJobOfOneCore) {
  Node node = machine({0, 1}, 4);
  node.job.cpus = {5};
  EXPECT_EQ(ids_of(node, Profile::standard),
            (Ids{"host/memory/numa:1", "host/cross_memory/numa:0/from:1", "host/memcpy/numa:1",
                 "host/cores/workers:1"}));
  node.job.numa = {NumaId(1)};
  EXPECT_EQ(ids_of(node, Profile::full),
            (Ids{"host/memory/numa:1", "host/memcpy/numa:1", "host/cores/workers:1"}));
  node.job.numa = {NumaId(0)};
  EXPECT_EQ(ids_of(node, Profile::quick),
            (Ids{"host/cross_memory/numa:0/from:1", "host/cores/workers:1"}));
}

TEST(HostPlan, ReachesMemoryWithoutCoresAndCoresWithoutMemory) {
  Node node = machine({0, 1, 2, 3}, 1);
  node.numa[1].cpus.clear();
  node.numa[3].memory_bytes = 0;
  node.job.cpus.erase(1);
  const Ids ids = ids_of(node, Profile::standard);
  EXPECT_EQ(std::ranges::count(ids, "host/cross_memory/numa:1/from:0"), 1);
  EXPECT_EQ(std::ranges::count(ids, "host/cross_memory/numa:2/from:3"), 1);
  EXPECT_EQ(std::ranges::count(ids, "host/memory/numa:1"), 0);
  EXPECT_EQ(std::ranges::count(ids, "host/memory/numa:3"), 0);
}

TEST(HostPlan, FullHasEveryPairOfNodes) {
  const Ids ids = ids_of(machine({0, 1, 2, 3}, 2), Profile::full);
  EXPECT_EQ(std::ranges::count_if(
                ids, [](const std::string& id) { return id.starts_with("host/cross_memory"); }),
            12);
}

TEST(HostPlan, CopiesOnOneThreadOfEachCoreAndWithinAQuota) {
  const auto xml = test::test_data("data/topologies/aws-g4dn-metal-8xt4.xml");
  if (!xml) GTEST_SKIP() << "NODEGAUGE_TEST_DATA is not set";
  const node::Topology topology(*xml);
  Node node = topology.describe();
  const std::vector<int> cores = measure::host::copying_cpus(topology, node, NumaId(1));
  ASSERT_EQ(cores.size(), 24);
  EXPECT_EQ(cores.front(), 24);
  EXPECT_EQ(cores.back(), 47);

  node.job.cpu_quota = 4.65;
  EXPECT_EQ(measure::host::copying_cpus(topology, node, NumaId(1)), (std::vector{24, 30, 36, 42}));
  node.job.cpu_quota = 0.2;
  EXPECT_EQ(measure::host::copying_cpus(topology, node, NumaId(1)), std::vector{24});
}

TEST(HostProgram, RunsEveryCaseOfADescribedMachineAndClaimsNoPlacement) {
  // Nodes 0 and 8, beside nodes that are GPU memory.
  const auto xml = test::test_data("data/topologies/power9-6xv100-gpumemory.xml");
  if (!xml) GTEST_SKIP() << "NODEGAUGE_TEST_DATA is not set";
  const test::TempDir folder;
  const test::Output run = test::run_program(
      {"nodegauge-host", "--profile", "quick", "--benchmark_out=" + folder / "result.json"},
      {{"HWLOC_XMLFILE", *xml}});
  ASSERT_EQ(run.status, 0) << run.err;

  const results::Result result = test::load_result(folder / "result.json");
  ASSERT_EQ(result.cases.size(), 4);
  ASSERT_NE(result.find("host/memory/numa:8"), nullptr);
  EXPECT_EQ(result.find("host/memory/numa:8")->evidence["placement"].text(), "unknown");
  for (const results::CaseRecord& record : result.cases) {
    EXPECT_EQ(record.status, Status::ok) << record.id << ": " << record.reason;
    EXPECT_FALSE(record.evidence["cpus"].known()) << record.id;
  }
}

}  // namespace
}  // namespace nodegauge::suites
