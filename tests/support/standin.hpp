#pragma once

#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "standin/model.hpp"
#include "support/programs.hpp"

namespace nodegauge::test {

struct NumaSpec {
  int id = 0;
  std::string cpus;  ///< "0-3", or empty.
  std::uint64_t memory_bytes = 1ULL << 30;
};

/// A made-up node: what the stand-in driver presents, and the topology and sysfs around it.
struct NodeSpec {
  standin::NodeModel model;
  std::string name = "standin";
  std::vector<NumaSpec> numa{{0, "0-3"}, {1, "4-7"}};
  std::string job_cpus;  ///< Empty for all.
  std::string job_numa;
  std::uint64_t memory_available = 256 << 20;
  bool is_virtual = false;
  Environment environment;  ///< What the job has set.
  bool with_cuda = true;    ///< Whether the library can be found at all.
  bool with_nvml = true;
  bool with_nccl = true;
  bool with_verbs = true;

  standin::GpuModel& gpu(int index) { return model.gpus.at(index); }
  /// Makes the driver's function `call` go wrong. Returns the fault, to narrow it down.
  standin::Fault& fail(const std::string& call, standin::Fault::Action action);
};

/// The first half of the GPUs is on NUMA node 0, and each GPU has an uplink of its own.
NodeSpec healthy_node(int gpus);

/// Gives each GPU an InfiniBand port on its own PCIe switch.
void add_ports(NodeSpec& spec);

/// Whether this build has the stand-in libraries. Tests that need them skip without.
bool standin_built();

/// Lays a node out in a temporary folder. Programs started with `environment()` run on it.
class StandIn {
 public:
  explicit StandIn(const NodeSpec& spec);

  Environment environment() const;
  /// Also holds `topology.xml` and the sysfs tree `root`, which a test may add to.
  const TempDir& folder() const { return folder_; }

  /// A line for each use of the driver that its documentation forbids, and for each leak.
  std::string violations() const { return log("violations"); }
  /// "calls" names each function that was called, "opened_by" each program that called cuInit.
  std::string log(const std::string& name) const;
  /// How many contexts have been made on a GPU.
  std::int64_t contexts_made(int gpu) const;
  /// The node as its programs see it now. A change takes effect at once.
  standin::Shared& live() const { return *live_; }

  /// Puts this very process on the node, which works once in a process.
  void enter();

 private:
  NodeSpec spec_;
  TempDir folder_;
  std::shared_ptr<standin::Shared> live_;
  std::optional<ScopedEnvironment> entered_;
};

}  // namespace nodegauge::test
