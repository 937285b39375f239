// The verdict on what the real suites write, from the stand-in driver.

#include "support/standin.hpp"

#include <gtest/gtest.h>

#include <set>

#include <nodegauge/verdict.hpp>

#include "support/programs.hpp"

namespace nodegauge::test {
namespace {

TEST(VerdictOnStandIn, NamesANarrowLinkAndAHotGpu) {
  if (!standin_built()) GTEST_SKIP() << "built without CUDA";
  constexpr std::uint64_t thermal_slowdown = 0x20;
  auto spec = healthy_node(2);
  for (auto& gpu : spec.model.gpus) gpu.card_width = gpu.slot_width = gpu.width = 4;
  spec.gpu(0).width = 1;
  spec.gpu(1).mhz /= 4;
  spec.gpu(1).throttle_reasons = thermal_slowdown;
  const StandIn node(spec);
  const TempDir folder;
  const Output run = run_program({"nodegauge", "run", "--profile", "quick", "--suite", "memcpy",
                                  "--suite", "compute", "--out", folder / "node.json"},
                                 node.environment());
  ASSERT_EQ(run.status, 0) << run.err;

  std::set<std::string> found;
  for (const Finding& finding : judge({folder / "node.json"}).findings) {
    found.insert(finding.component + " " + finding.cause);
  }
  EXPECT_TRUE(found.contains("gpu:0 pcie_link_degraded")) << run.out;
  EXPECT_TRUE(found.contains("gpu:1 gpu_thermal")) << run.out;
}

}  // namespace
}  // namespace nodegauge::test
