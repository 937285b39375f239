#pragma once

#include <fmt/format.h>
#include <gtest/gtest.h>
#include <unistd.h>

#include <deque>

#include "cluster.hpp"
#include "support/standin.hpp"
#include "support/waiting.hpp"

namespace nodegauge::test {

/// Real Slurm, whose three nodes each have a stand-in GPU.
class OnSlurm : public testing::Test {
 protected:
  void SetUp() override {
    if (!standin_built()) GTEST_SKIP() << "built without the stand-in driver";
    if (const std::string why = Cluster::obstacle(); !why.empty()) GTEST_SKIP() << why;
    if (apart && geteuid() != 0) GTEST_SKIP() << "only root can make network namespaces";
    cluster.emplace(apart, gpus);
    for (const char* node : {"n1", "n2", "n3"}) equip(node, healthy());
  }

  static NodeSpec healthy() {
    NodeSpec spec = healthy_node(1);
    standin::GpuModel& gpu = spec.gpu(0);
    gpu.card_width = gpu.slot_width = gpu.width = 4;
    spec.numa = {{0, "0-3"}};
    return spec;
  }
  static NodeSpec slow() {
    NodeSpec spec = healthy();
    spec.gpu(0).width = 1;
    return spec;
  }
  /// A run on it stays under way until it is ended.
  static NodeSpec stalling() {
    NodeSpec spec = healthy();
    spec.fail("cuMemAlloc", standin::Fault::Action::hang);
    return spec;
  }

  /// Shell text that puts what follows on that hardware.
  std::string exports(const NodeSpec& spec) {
    std::string text;
    for (const auto& [name, value] : hardware.emplace_back(spec).environment()) {
      if (value) text += fmt::format("export {}={}\n", name, *value);
    }
    return text;
  }
  void equip(const std::string& node, const NodeSpec& spec) {
    cluster->set_prolog(node, "cat <<END\n" + exports(spec) + "END");
  }

  bool apart = false;  ///< As `Cluster` takes it.
  int gpus = 1;        ///< Of each node, as Slurm counts them.
  TempDir dir;
  std::deque<StandIn> hardware;
  std::optional<Cluster> cluster;
};

}  // namespace nodegauge::test
