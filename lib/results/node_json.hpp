#pragma once

#include <nodegauge/node.hpp>

#include "base/record.hpp"

// A result file's `node` object. The public types cannot list their own fields.

namespace nodegauge {

template <class T, class Record>
concept Is = std::same_as<std::remove_const_t<T>, Record>;

void fields(Is<Cpu> auto& cpu, auto&& field) {
  field("model", cpu.model);
  field("sockets", cpu.sockets);
  field("cores", cpu.cores);
  field("governor", cpu.governor);
  field("base_mhz", cpu.base_mhz);
  field("max_mhz", cpu.max_mhz);
  field("idle_state", cpu.idle_state);
  field("idle_exit_seconds", cpu.idle_exit_seconds);
}

void fields(Is<NumaNode> auto& numa, auto&& field) {
  field("id", numa.id);
  field("cpus", numa.cpus);
  field("memory_bytes", numa.memory_bytes);
  field("distances", numa.distances);
}

void fields(Is<Pcie> auto& pcie, auto&& field) {
  field("card_gen", pcie.card_gen);
  field("card_width", pcie.card_width);
  field("slot_gen", pcie.slot_gen);
  field("slot_width", pcie.slot_width);
  field("root_port", pcie.root_port);
}

void fields(Is<Gpu> auto& gpu, auto&& field) {
  field("index", gpu.index);
  field("model", gpu.model);
  field("uuid", gpu.uuid);
  field("pci", gpu.pci);
  field("numa", gpu.numa);
  field("compute_capability", gpu.compute_capability);
  field("host_link", gpu.host_link);
  field("memory_bytes", gpu.memory_bytes);
  field("multiprocessors", gpu.multiprocessors);
  field("max_sm_mhz", gpu.max_sm_mhz);
  field("power_limit_watts", gpu.power_limit_watts);
  field("default_power_limit_watts", gpu.default_power_limit_watts);
  field("persistence_mode", gpu.persistence_mode);
  field("exclusive_process", gpu.exclusive_process);
  field("mig", gpu.mig);
  field("other_processes", gpu.other_processes);
  field("nvlinks_active", gpu.nvlinks_active);
  field("pcie", gpu.pcie);
  field("memory_bus_bits", gpu.memory_bus_bits);
  field("max_memory_mhz", gpu.max_memory_mhz);
  field("mps", gpu.mps);
  field("mps_share", gpu.mps_share);
  field("confidential", gpu.confidential);
  field("vbios", gpu.vbios);
}

void fields(Is<Link> auto& link, auto&& field) {
  field("name", link.name);
  field("kind", link.kind);
  field("up", link.up);
  field("bits_per_second", link.bits_per_second);
}

void fields(Is<Port> auto& port, auto&& field) {
  field("name", port.name);
  field("adapter", port.adapter);
  field("number", port.number);
  field("link_layer", port.link_layer);
  field("state", port.state);
  field("physical_state", port.physical_state);
  field("bits_per_second", port.bits_per_second);
  field("lanes", port.lanes);
  field("board", port.board);
  field("firmware", port.firmware);
  field("software", port.software);
  field("pci", port.pci);
  field("pcie", port.pcie);
  field("numa", port.numa);
  field("gpu", port.gpu);
  field("link", port.link);
}

void fields(Is<Mount> auto& mount, auto&& field) {
  field("label", mount.label);
  field("directory", mount.directory);
  field("path", mount.path);
  field("type", mount.type);
  field("source", mount.source);
  field("options", mount.options);
  field("transport", mount.transport);
  field("shared", mount.shared);
  field("drive", mount.drive);
}

void fields(Is<Job> auto& job, auto&& field) {
  field("scheduler", job.scheduler);
  field("id", job.id);
  field("cpus", job.cpus);
  field("cores", job.cores);
  field("cpu_quota", job.cpu_quota);
  field("memory_bytes", job.memory_bytes);
  field("numa", job.numa);
}

void fields(Is<NoGpus> auto& none, auto&& field) {
  field("error", none.error);
  field("reason", none.reason);
}

void fields(Is<Node> auto& node, auto&& field) {
  field("name", node.name);
  field("type", node.type);
  field("kernel", node.kernel);
  field("driver", node.driver);
  field("bios", node.bios);
  field("virtual", node.is_virtual);
  field("iommu", node.iommu);
  field("cpu", node.cpu);
  field("numa", node.numa);
  field("gpus_installed", node.gpus_installed);
  field("gpus", node.gpus);
  field("no_gpus", node.no_gpus);
  field("links", node.links);
  field("ports", node.ports);
  field("mounts", node.mounts);
  field("job", node.job);
  field("overrides", node.overrides);
}

namespace results {

Value to_value(const Node& node);
/// A field that is missing, or of the wrong kind, stays unknown.
Node node_from(const Value& value);

}  // namespace results
}  // namespace nodegauge
