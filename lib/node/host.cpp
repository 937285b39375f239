#include "node/host.hpp"

#include <algorithm>
#include <array>

#include "node/cgroup.hpp"
#include "node/cpu_clocks.hpp"
#include "node/links.hpp"
#include "node/pcie.hpp"
#include "node/ports.hpp"
#include "node/system_files.hpp"

namespace nodegauge::node {
namespace {

void describe_job(Job& job) {
  static constexpr std::array schedulers{std::pair{"slurm", "SLURM_JOB_ID"},
                                         std::pair{"lsf", "LSB_JOBID"},
                                         std::pair{"pbs", "PBS_JOBID"}};
  for (const auto& [scheduler, variable] : schedulers) {
    if (const auto id = environment(variable)) {
      job.scheduler = scheduler;
      job.id = *id;
      break;
    }
  }
  job.cpu_quota = cpu_quota();
  job.memory_bytes = memory_limit();
}

}  // namespace

std::optional<bool> is_guest() {
  const std::string cpuinfo = read_system("/proc/cpuinfo").value_or("");
  for (const std::string_view line : split(cpuinfo, '\n')) {
    if (!line.starts_with("flags")) continue;
    const auto flags = words(line);
    return std::ranges::find(flags, "hypervisor") != flags.end();
  }
  return std::nullopt;
}

Node describe_host(const Topology& topology) {
  Node node = topology.describe();
  node.name = environment("SLURMD_NODENAME").value_or(node.name);
  node.is_virtual = is_guest();
  // This machine's clocks are not those of a described one.
  if (topology.is_this_machine() || environment("NODEGAUGE_SYSROOT")) {
    describe_clocks(node.cpu, node.job.cpus);
    node.bios = read_system("/sys/class/dmi/id/bios_version").value_or("");
  }
  for (Gpu& gpu : node.gpus) gpu.pcie = pcie_capability(gpu.pci, node.is_virtual != true);
  if (!node.gpus.empty()) node.iommu = iommu_mode(node.gpus.front().pci);
  node.links = describe_links();
  // Nor are its ports.
  if (topology.is_this_machine() || environment("NODEGAUGE_SYSROOT"))
    node.ports = describe_ports(node);
  describe_job(node.job);
  for (const char* variable : {"HWLOC_XMLFILE", "NODEGAUGE_SYSROOT"}) {
    node.overrides.set(variable, environment(variable));
  }
  return node;
}

}  // namespace nodegauge::node
