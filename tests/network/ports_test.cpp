// From a stand-in port, through `nodegauge run`, to the verdict.

#include <gmock/gmock.h>

#include <nodegauge/network.hpp>

#include "network/findings.hpp"
#include "run/running.hpp"

namespace nodegauge::test {
namespace {

using standin::PortModel;
using testing::HasSubstr;

class OnPorts : public RunningOnGpus {
 protected:
  void SetUp() override {
    RunningOnGpus::SetUp();
    spec = with_ports();
  }

  static NodeSpec with_ports() {
    NodeSpec made = healthy_node(4);
    add_ports(made);
    return made;
  }

  /// A node whose last port is changed.
  results::Result node_with(const std::string& name, const std::function<void(PortModel&)>& change,
                            const char* profile = "quick") {
    NodeSpec own = spec;
    own.name = name;
    if (change) change(own.model.ports[3]);
    const StandIn machine(own);
    output = run_program({"nodegauge", "run", "--suite=network", "--profile", profile, "--out",
                          folder / (name + ".json")},
                         machine.environment());
    EXPECT_EQ(machine.violations(), "");
    return load_result(folder / (name + ".json"));
  }

  static std::string verdict_on(const std::vector<results::Result>& results) {
    return findings_in(analysis::compare(results::runs_from(results)).verdict);
  }

  /// A busy test machine would rightly be blamed for any loss, so the rules about losses get the
  /// stand-in's rates as an idle one shows them. `share` is of the healthy rate, by case id.
  static results::Result undisturbed(results::Result result,
                                     const std::function<double(const std::string&)>& share) {
    for (results::CaseRecord& entry : result.cases) {
      for (const NumberKey& key :
           {evidence::cpu_wait, evidence::foreign_cpu, evidence::steal, evidence::spread})
        key.erase(entry.evidence);
    }
    std::erase_if(result.rows, [](const Facts& row) { return !row["bytes_per_second"].known(); });
    for (Facts& row : result.rows) row.set("bytes_per_second", 1.37e9 * share(text(row, "name")));
    return result;
  }

  std::string alone(const std::function<void(PortModel&)>& change) {
    return verdict_on({node_with("n", change)});
  }
};

TEST_F(OnPorts, HealthyOnesPassAndTheReportSaysWhatALoopbackLeavesOut) {
  const results::Result result = node_with("n", {}, "standard");
  EXPECT_EQ(verdict_on({result}), "") << output.out;
  EXPECT_EQ(outcomes(result), (std::map<std::string, int>{{"ok", 16}}));
  const Port& port = result.node.ports.at(3);
  EXPECT_EQ(std::tuple(port.name, port.gpu, port.numa, port.pcie.card_width, port.lanes),
            std::tuple("mlx5_3", GpuIndex(3), NumaId(1), 8, 4));
  const auto* direct = result.find("network/loopback/port:mlx5_3/bytes:1048576/memory:gpu");
  ASSERT_TRUE(direct);
  EXPECT_EQ(text(direct->evidence, "registration"), "dmabuf");
  EXPECT_THAT(output.out, HasSubstr("cables and switches: a loopback tests only the adapter"));
  EXPECT_THAT(output.out, HasSubstr("mlx5_[0-3]"));
}

TEST_F(OnPorts, ASparePortIsNoFaultUnlessPeersOrThePastHaveItUp) {
  const auto down = [](PortModel& port) { port.active = false; };
  results::Result sick = node_with("c", down);
  EXPECT_EQ(verdict_on({sick}), "");
  EXPECT_THAT(output.out, HasSubstr("on port:mlx5_3: the port is down"));
  results::Result first = node_with("a", {});
  results::Result second = first;
  second.node.name = "b";
  EXPECT_EQ(verdict_on({first, second, sick}), "c port:mlx5_3 fail port_down");
  EXPECT_EQ(verdict_on({first, sick}), "c port:mlx5_3 warn port_down");
  first.node.name = "c";
  first.started = "2026-01-01T00:00:00Z";
  EXPECT_EQ(verdict_on({first, sick}), "c port:mlx5_3 fail port_down");

  std::vector<results::Result> most_down(3, node_with("d", {}));
  for (const int i : {1, 2}) {
    most_down[i].node.name += std::to_string(i);
    most_down[i].node.ports.resize(1);
    most_down[i].node.ports[0].state = "down";
  }
  EXPECT_EQ(verdict_on(most_down), "d1 port:mlx5_0 warn port_down; d2 port:mlx5_0 warn port_down");

  // Its cable is in the other port.
  first.started = second.started;
  first.node.ports[0].state = second.node.ports[0].state = "down";
  first.node.name = "a";
  EXPECT_EQ(verdict_on({first, second, sick}), "");
  sick.node.ports.resize(2);
  EXPECT_EQ(verdict_on({first, second, sick}), "c node warn port_down");
}

TEST_F(OnPorts, OneThatTrainedLowIsNamedUnlessItsTypeIsBuiltSo) {
  const results::Result low = node_with("a", [](PortModel& port) { port.gigabits = 11; });
  EXPECT_EQ(verdict_on({low}), "a port:mlx5_3 warn port_rate_low");
  results::Result other = low;
  other.node.name = "b";
  EXPECT_EQ(verdict_on({low, other}), "");
  other = node_with("b", {});
  results::Result third = other;
  third.node.name = "c";
  EXPECT_EQ(verdict_on({low, other, third}), "a port:mlx5_3 fail port_rate_low");
}

TEST_F(OnPorts, EachFaultOfALoneNodeGivesOneFinding) {
  EXPECT_EQ(alone([](PortModel& port) { port.width = 2; }), "n port:mlx5_3 fail port_pcie_narrow");
  const auto slow = [](const std::string& id) { return contains(id, "mlx5_3") ? 0.6 : 1; };
  EXPECT_EQ(verdict_on({undisturbed(node_with("n", {}), slow)}), "n port:mlx5_3 fail unexplained");
  const results::Result all_slow = undisturbed(node_with("n", {}), [](const auto&) { return 0.4; });
  EXPECT_THAT(verdict_on({all_slow}), HasSubstr("n port:mlx5_0 warn unexplained"));
  EXPECT_EQ(alone([](PortModel& port) { port.corrupts = true; }),
            "n port:mlx5_3 fail data_mismatch");
  EXPECT_EQ(alone([](PortModel& port) { port.stops_answering = true; }),
            "n port:mlx5_3 fail unfinished");
  EXPECT_EQ(alone([](PortModel& port) { port.symbol_errors_per_connection = 50; }),
            "n port:mlx5_3 warn port_errors");
  EXPECT_EQ(alone([](PortModel& port) { port.symbol_errors_per_connection = 1; }), "");
}

TEST_F(OnPorts, SlowGpuDirectIsAFaultOnlyBehindOneSwitch) {
  spec.model.ports[3].root_port = 9;
  const std::string found =
      verdict_on({undisturbed(node_with("n", {}, "standard"), [](const std::string& id) {
        return contains(id, "memory:gpu") ? 0.3 : 1;
      })});
  EXPECT_THAT(found, HasSubstr("n port:mlx5_0 warn gpudirect_slow"));
  EXPECT_THAT(found, HasSubstr("n port:mlx5_3 info gpudirect_slow"));
}

TEST_F(OnPorts, WhatTheJobLacksIsASkipWithTheRemedy) {
  for (auto& gpu : spec.model.gpus) gpu.dmabuf = false;
  results::Result result =
      node_with("n", [](PortModel& port) { port.peermem = false; }, "standard");
  EXPECT_EQ(outcomes(result, "memory:gpu"),
            (std::map<std::string, int>{{"ok", 3}, {"no_gpudirect", 1}}));
  spec.with_verbs = false;
  result = node_with("n", {});
  EXPECT_TRUE(all_end(result, "network", "no_verbs"));
  EXPECT_EQ(verdict_on({result}), "");
  spec.model.port_count = 0;
  EXPECT_TRUE(all_end(node_with("n", {}), "network", "no_port"));
}

TEST_F(OnPorts, TheLibraryMeasuresOneAndRefusesABadRequest) {
  node().enter();
  Session session;
  const Measurement rate = measure_loopback(session, {{"mlx5_0"}}).at(0);
  EXPECT_GT(rate.rate(), 0.1e9);
  EXPECT_LT(rate.rate(), 1.5e9);
  EXPECT_GT(measure_port_latency(session, {"mlx5_0"}).median_seconds(), 2e-6);
  EXPECT_EQ(measure_loopback(session, {{"mlx5_9"}}).at(0).error, "no_port");
  EXPECT_THROW(measure_loopback(session, {}), UsageError);
  EXPECT_THROW(measure_loopback(session, {{"mlx5_0"}, 7}), UsageError);
}

}  // namespace
}  // namespace nodegauge::test
