#include "report/node_text.hpp"

#include <fmt/format.h>

#include <map>
#include <vector>

#include "base/number_list.hpp"
#include "base/text.hpp"
#include "base/units.hpp"

namespace nodegauge::report {
namespace {

/// The known facts of one line.
class FactLine {
 public:
  FactLine& add(const std::string& text, const std::string& before = "") {
    if (!text.empty()) parts_.push_back(before + text);
    return *this;
  }
  template <class T>
  FactLine& add(const std::optional<T>& value, const char* format) {
    if (value) parts_.push_back(fmt::format(fmt::runtime(format), *value));
    return *this;
  }
  FactLine& add_if(bool condition, const char* text) { return add(condition ? text : ""); }
  FactLine& add_size(std::optional<std::uint64_t> bytes, const std::string& before = "") {
    return add(bytes ? format_bytes(*bytes) : "", before);
  }

  std::string under(const std::string& heading) const {
    return printable(
               fmt::format("{:<9} {}", heading, parts_.empty() ? "unknown" : join(parts_, ", "))) +
           "\n";
  }

 private:
  std::vector<std::string> parts_;
};

std::string link_text(std::optional<int> gen, std::optional<int> width) {
  return gen && width ? fmt::format("{} x{}", *gen, *width) : "";
}

std::string idle_text(const Cpu& cpu) {
  if (cpu.idle_state.empty() || !(cpu.idle_exit_seconds > 0)) return {};
  return fmt::format("idles in {} ({} to wake)", cpu.idle_state,
                     format_seconds(*cpu.idle_exit_seconds));
}

std::string bus_text(const Gpu& gpu) {
  if (!gpu.memory_bus_bits || !gpu.max_memory_mhz) return {};
  return format_si(2e6 * *gpu.max_memory_mhz * *gpu.memory_bus_bits / 8, "B/s");
}

std::string gpu_line(const Gpu& gpu) {
  const std::string card = link_text(gpu.pcie.card_gen, gpu.pcie.card_width);
  const std::string slot = link_text(gpu.pcie.slot_gen, gpu.pcie.slot_width);
  FactLine line;
  line.add(gpu.model).add_size(gpu.memory_bytes).add(bus_text(gpu), "memory bus ").add(gpu.pci);
  line.add(gpu.numa ? std::to_string(gpu.numa->value) : "unknown", "NUMA ");
  line.add(gpu.host_link == "nvlink" ? "NVLink to the host" : card.empty() ? "" : "PCIe " + card);
  line.add(slot == card ? "" : slot, "slot ");
  if (gpu.nvlinks_active > 0) line.add(gpu.nvlinks_active, "{} NVLinks");
  if (gpu.other_processes > 0) line.add(gpu.other_processes, "in use by {} more");
  line.add_if(gpu.mig == true, "MIG").add_if(gpu.exclusive_process == true, "exclusive");
  if (gpu.mps == true) {
    line.add(gpu.mps_share ? fmt::format("MPS at {:.0f}%", 100 * *gpu.mps_share) : "MPS");
  }
  line.add_if(gpu.confidential == true, "confidential computing");
  line.add_if(gpu.persistence_mode == false, "persistence off");
  return line.under(fmt::format("gpu:{}", gpu.index.value));
}

std::string port_line(const Port& port) {
  FactLine line;
  line.add(port.name).add(port.link_layer == "ethernet" ? "RoCE" : port.link_layer).add(port.state);
  line.add_if(port.software == true, "in software");
  line.add(port.bits_per_second ? format_si(*port.bits_per_second, "b/s") : "");
  line.add(port.lanes, "{}X").add(port.firmware, "firmware ");
  line.add(link_text(port.pcie.card_gen, port.pcie.card_width), "PCIe ");
  if (port.numa) line.add(std::to_string(port.numa->value), "NUMA ");
  if (port.gpu) line.add(std::to_string(port.gpu->value), "near gpu:");
  return line.under("Port");
}

std::string job_line(const Job& job) {
  std::set<int> numa;
  for (const NumaId id : job.numa) numa.insert(id.value);
  FactLine line;
  line.add(job.id, job.scheduler + " ").add(format_number_list(job.cpus), "CPUs ");
  line.add(job.cpu_quota, "a quota of {:.3g} CPUs")
      .add(format_number_list(numa), "memory on NUMA ");
  return line.add_size(job.memory_bytes, "at most ").under("Job");
}

}  // namespace

std::string hardware_text(const Node& node) {
  std::vector<std::string> parts;
  if (!node.cpu.model.empty()) {
    parts.push_back(fmt::format("{} x {}", node.cpu.sockets.value_or(1), node.cpu.model));
  }
  std::map<std::string, int> models;
  for (const Gpu& gpu : node.gpus) ++models[gpu.model.empty() ? "NVIDIA GPU" : gpu.model];
  for (const auto& [model, count] : models) parts.push_back(fmt::format("{} x {}", count, model));
  return printable(join(parts, ", "));
}

std::string node_text(const Node& node, const std::string& health) {
  std::string text = FactLine()
                         .add(node.name)
                         .add(node.kernel, "Linux ")
                         .add(node.driver, "NVIDIA driver ")
                         .add_if(node.is_virtual == true, "virtual")
                         .add(node.iommu, "IOMMU ")
                         .under("Node");
  text += FactLine()
              .add(node.cpu.model)
              .add(node.cpu.sockets, node.cpu.sockets == 1 ? "{} socket" : "{} sockets")
              .add(node.cpu.cores, node.cpu.cores == 1 ? "{} core" : "{} cores")
              .add(node.cpu.base_mhz, "base {} MHz")
              .add(node.cpu.max_mhz, "up to {} MHz")
              .add(node.cpu.governor, "governor ")
              .add(idle_text(node.cpu))
              .under("CPU");
  for (const NumaNode& numa : node.numa) {
    text += FactLine()
                .add(numa.cpus.empty() ? "no CPUs" : "CPUs " + format_number_list(numa.cpus))
                .add_size(numa.memory_bytes)
                .under(fmt::format("numa:{}", numa.id.value));
  }
  FactLine gpus;
  gpus.add(node.gpus_installed, "{} installed").add(node.no_gpus.reason, "none usable: ");
  if (!node.gpus.empty() && node.gpus_installed != std::ssize(node.gpus)) {
    gpus.add(fmt::format("{} for this job", node.gpus.size()));
  }
  text += gpus.under("GPUs");
  for (const Gpu& gpu : node.gpus) text += gpu_line(gpu);
  text += health;
  for (const Link& link : node.links) {
    text += FactLine()
                .add(link.name)
                .add(link.kind)
                .add(link.up ? (*link.up ? "up" : "down") : "")
                .add(link.bits_per_second ? format_si(*link.bits_per_second, "b/s") : "")
                .under("Link");
  }
  for (const Port& port : node.ports) text += port_line(port);
  for (const Mount& mount : node.mounts) {
    text += FactLine()
                .add(mount.directory)
                .add(mount.type)
                .add(mount.source, "from ")
                .add(mount.transport)
                .add(mount.drive, "drive ")
                .under("path:" + mount.label);
  }
  text += job_line(node.job);
  for (const auto& [variable, value] : node.overrides.entries()) {
    text += FactLine().add(variable + "=" + value.text().value_or("")).under("Override");
  }
  return text;
}

}  // namespace nodegauge::report
