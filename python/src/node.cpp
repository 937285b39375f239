#include <nodegauge/node.hpp>

#include "record.hpp"

namespace nodegauge::python {

void bind_node(nb::module_& module) {
  // clang-format off
  Record<Cpu>(module, "Cpu", "The processors.")
      ("model", &Cpu::model)("sockets", &Cpu::sockets)
      ("cores", &Cpu::cores)("governor", &Cpu::governor)
      ("base_mhz", &Cpu::base_mhz)("max_mhz", &Cpu::max_mhz)
      ("idle_state", &Cpu::idle_state)("idle_exit_seconds", &Cpu::idle_exit_seconds);
  Record<NumaNode>(module, "NumaNode", "Some cores and their memory.")
      ("id", &NumaNode::id)("cpus", &NumaNode::cpus)
      ("memory_bytes", &NumaNode::memory_bytes)("distances", &NumaNode::distances);
  Record<Pcie>(module, "Pcie", "What a card and its slot can do.")
      ("card_gen", &Pcie::card_gen)("card_width", &Pcie::card_width)
      ("slot_gen", &Pcie::slot_gen)("slot_width", &Pcie::slot_width)
      ("root_port", &Pcie::root_port);
  Record<Gpu>(module, "Gpu", "Its index is a place in PCI order, and no CUDA ordinal.")
      ("index", &Gpu::index)("model", &Gpu::model)
      ("uuid", &Gpu::uuid)("pci", &Gpu::pci)
      ("numa", &Gpu::numa)("compute_capability", &Gpu::compute_capability)
      ("host_link", &Gpu::host_link)("memory_bytes", &Gpu::memory_bytes)
      ("multiprocessors", &Gpu::multiprocessors)("max_sm_mhz", &Gpu::max_sm_mhz)
      ("power_limit_watts", &Gpu::power_limit_watts)("default_power_limit_watts", &Gpu::default_power_limit_watts)
      ("persistence_mode", &Gpu::persistence_mode)("exclusive_process", &Gpu::exclusive_process)
      ("mig", &Gpu::mig)("other_processes", &Gpu::other_processes)
      ("nvlinks_active", &Gpu::nvlinks_active)("pcie", &Gpu::pcie)
      ("memory_bus_bits", &Gpu::memory_bus_bits)("max_memory_mhz", &Gpu::max_memory_mhz)
      ("mps", &Gpu::mps)("mps_share", &Gpu::mps_share)
      ("confidential", &Gpu::confidential)("vbios", &Gpu::vbios);
  Record<Link>(module, "Link", "A network link.")
      ("name", &Link::name)("kind", &Link::kind)
      ("up", &Link::up)("bits_per_second", &Link::bits_per_second);
  Record<Port>(module, "Port", "A port of an RDMA adapter.")
      ("name", &Port::name)("adapter", &Port::adapter)
      ("number", &Port::number)("link_layer", &Port::link_layer)
      ("state", &Port::state)("physical_state", &Port::physical_state)
      ("bits_per_second", &Port::bits_per_second)("lanes", &Port::lanes)
      ("board", &Port::board)("firmware", &Port::firmware)
      ("software", &Port::software)("pci", &Port::pci)
      ("pcie", &Port::pcie)("numa", &Port::numa)
      ("gpu", &Port::gpu)("link", &Port::link);
  Record<Mount>(module, "Mount", "A measured folder.")
      ("label", &Mount::label)("directory", &Mount::directory)
      ("path", &Mount::path)("type", &Mount::type)
      ("source", &Mount::source)("options", &Mount::options)
      ("transport", &Mount::transport)("shared", &Mount::shared)
      ("drive", &Mount::drive);
  Record<Job>(module, "Job", "The share of the node that this process may use.")
      ("scheduler", &Job::scheduler)("id", &Job::id)
      ("cpus", &Job::cpus)("cores", &Job::cores)
      ("cpu_quota", &Job::cpu_quota)("memory_bytes", &Job::memory_bytes)
      ("numa", &Job::numa);
  Record<NoGpus>(module, "NoGpus", "Why a job has no GPU to measure.")
      ("error", &NoGpus::error)("reason", &NoGpus::reason);
  Record<Node>(module, "Node", "An empty text, like None, means unknown.")
      ("name", &Node::name)("type", &Node::type)
      ("kernel", &Node::kernel)("driver", &Node::driver)
      ("bios", &Node::bios)("is_virtual", &Node::is_virtual)
      ("iommu", &Node::iommu)("cpu", &Node::cpu)
      ("numa", &Node::numa)("gpus_installed", &Node::gpus_installed)
      ("gpus", &Node::gpus)("no_gpus", &Node::no_gpus)
      ("links", &Node::links)("ports", &Node::ports)
      ("mounts", &Node::mounts)("job", &Node::job)
      ("overrides", &Node::overrides);
  // clang-format on
}

}  // namespace nodegauge::python
