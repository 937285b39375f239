#include "node/topology.hpp"

#include <fmt/format.h>
#include <hwloc.h>
#include <unistd.h>

#include <algorithm>
#include <map>
#include <span>

#include "base/errors.hpp"
#include "base/pci_address.hpp"
#include "base/text.hpp"
#include "base/units.hpp"
#include "node/bitmap.hpp"

namespace nodegauge::node {
namespace {

constexpr std::uint64_t largest_xml = 64 * mib;

std::vector<hwloc_obj_t> objects(hwloc_topology_t topology, hwloc_obj_type_t type) {
  std::vector<hwloc_obj_t> found;
  for (hwloc_obj_t object = nullptr;
       (object = hwloc_get_next_obj_by_type(topology, type, object)) != nullptr;) {
    found.push_back(object);
  }
  return found;
}

/// A named fact of an object or, failing that, of a device that the OS shows beneath it.
std::string info(hwloc_obj_t object, const char* name) {
  if (const char* value = hwloc_obj_get_info_by_name(object, name)) return std::string(trim(value));
  for (hwloc_obj_t child = object->io_first_child; child != nullptr; child = child->next_sibling) {
    if (child->type != HWLOC_OBJ_OS_DEVICE) continue;
    if (std::string value = info(child, name); !value.empty()) return value;
  }
  return {};
}

Cpu describe_cpu(hwloc_topology_t topology) {
  Cpu cpu{.model = info(hwloc_get_root_obj(topology), "CPUModel")};
  const auto packages = objects(topology, HWLOC_OBJ_PACKAGE);
  if (!packages.empty()) {
    cpu.sockets = static_cast<int>(packages.size());
    if (cpu.model.empty()) cpu.model = info(packages[0], "CPUModel");
    // Arm processors give numbers and no name.
    if (const auto part = info(packages[0], "CPUPart"); cpu.model.empty() && !part.empty()) {
      cpu.model = fmt::format("Arm {} part {}", info(packages[0], "CPUImplementer"), part);
    }
  }
  if (const int cores = hwloc_get_nbobjs_by_type(topology, HWLOC_OBJ_CORE); cores > 0) {
    cpu.cores = cores;
  }
  return cpu;
}

/// The NUMA nodes of the host's own memory, by number. Where GPUs are attached by NVLink their
/// memory is a NUMA node too, which newer hwloc marks and older XML leaves without CPUs.
std::vector<hwloc_obj_t> host_numa_nodes(hwloc_topology_t topology, bool nvlink_host) {
  auto nodes = objects(topology, HWLOC_OBJ_NUMANODE);
  std::erase_if(nodes, [&](hwloc_obj_t node) {
    if (node->subtype != nullptr) return std::string_view(node->subtype) == "GPUMemory";
    return nvlink_host && hwloc_bitmap_iszero(node->cpuset) != 0;
  });
  std::ranges::sort(nodes, {}, &hwloc_obj::os_index);
  return nodes;
}

std::vector<int> distances_from(hwloc_topology_t topology, hwloc_obj_t from,
                                const std::vector<hwloc_obj_t>& nodes) {
  unsigned count = 1;
  hwloc_distances_s* matrix = nullptr;
  hwloc_distances_get_by_type(topology, HWLOC_OBJ_NUMANODE, &count, &matrix,
                              HWLOC_DISTANCES_KIND_MEANS_LATENCY, 0);
  if (matrix == nullptr) return {};
  std::vector<int> row;
  for (hwloc_obj_t to : nodes) {
    hwloc_uint64_t there = 0;
    hwloc_uint64_t back = 0;
    if (hwloc_distances_obj_pair_values(matrix, from, to, &there, &back) == 0) {
      row.push_back(static_cast<int>(there));
    }
  }
  hwloc_distances_release(topology, matrix);
  return row.size() == nodes.size() ? row : std::vector<int>{};
}

/// hwloc hangs a device whose locality is unknown from the root, where it covers several nodes.
std::optional<NumaId> numa_near(hwloc_topology_t topology, hwloc_obj_t device,
                                const std::vector<hwloc_obj_t>& nodes) {
  hwloc_obj_t parent = hwloc_get_non_io_ancestor_obj(topology, device);
  hwloc_obj_t near = nullptr;
  for (hwloc_obj_t node : nodes) {
    if (hwloc_bitmap_intersects(node->cpuset, parent->cpuset) == 0) continue;
    if (near == nullptr) near = node;
    if (hwloc_bitmap_isequal(near->cpuset, node->cpuset) == 0) return std::nullopt;
  }
  if (near == nullptr) return std::nullopt;
  return NumaId(static_cast<int>(near->os_index));
}

PciAddress address_of(const hwloc_obj_attr_u::hwloc_pcidev_attr_s& pci) {
  return {pci.domain, pci.bus, pci.dev, pci.func};
}

/// NVIDIA's display and 3D controllers, in PCI order. Its switches and audio devices are not GPUs.
std::map<PciAddress, hwloc_obj_t> gpu_devices(hwloc_topology_t topology) {
  std::map<PciAddress, hwloc_obj_t> gpus;
  for (hwloc_obj_t device : objects(topology, HWLOC_OBJ_PCI_DEVICE)) {
    const auto& pci = device->attr->pcidev;
    if (pci.vendor_id == 0x10de && (pci.class_id == 0x0300 || pci.class_id == 0x0302)) {
      gpus.emplace(address_of(pci), device);
    }
  }
  return gpus;
}

std::string root_port_of(hwloc_obj_t device) {
  std::string port;
  for (hwloc_obj_t above = device->parent;
       above->type == HWLOC_OBJ_BRIDGE && above->attr->bridge.upstream_type == HWLOC_OBJ_BRIDGE_PCI;
       above = above->parent) {
    port = address_of(above->attr->bridge.upstream.pci).text();
  }
  return port;
}

Gpu describe_gpu(hwloc_obj_t device) {
  Gpu gpu{.model = info(device, "GPUModel"),
          .uuid = info(device, "NVIDIAUUID"),
          .pci = address_of(device->attr->pcidev).text(),
          .multiprocessors = parse_number<int>(info(device, "CUDAMultiProcessors")),
          .pcie = {.root_port = root_port_of(device)}};
  if (gpu.model.empty()) gpu.model = info(device, "PCIDevice");
  if (const auto size = parse_number<std::uint64_t>(info(device, "CUDAGlobalMemorySize"))) {
    gpu.memory_bytes = *size * kib;
  }
  return gpu;
}

Job describe_share(hwloc_topology_t topology, const std::vector<NumaNode>& nodes) {
  const Bitmap cpus;
  hwloc_bitmap_copy(cpus.get(), hwloc_topology_get_allowed_cpuset(topology));
  if (const Bitmap bound; hwloc_topology_is_thissystem(topology) != 0 &&
                          hwloc_get_cpubind(topology, bound.get(), HWLOC_CPUBIND_PROCESS) == 0) {
    hwloc_bitmap_and(cpus.get(), cpus.get(), bound.get());
  }
  Job job{.cpus = members_of(cpus.get())};
  const auto cores = std::ranges::count_if(objects(topology, HWLOC_OBJ_CORE), [&](hwloc_obj_t c) {
    return hwloc_bitmap_intersects(c->cpuset, cpus.get()) != 0;
  });
  job.cores = static_cast<int>(cores > 0 ? cores : std::ssize(job.cpus));
  for (const NumaNode& node : nodes) {
    if (node.memory_bytes != 0 &&
        hwloc_bitmap_isset(hwloc_topology_get_allowed_nodeset(topology), node.id.value) != 0) {
      job.numa.push_back(node.id);
    }
  }
  return job;
}

bool has_nvlink_ports(const Cpu& cpu) {
  return cpu.model.starts_with("POWER9") || cpu.model.starts_with("POWER8NVL");
}

Node describe_machine(hwloc_topology_t topology) {
  hwloc_obj_t root = hwloc_get_root_obj(topology);
  Node node{.name = info(root, "HostName"),
            .kernel = info(root, "OSRelease"),
            .cpu = describe_cpu(topology)};
  const auto devices = gpu_devices(topology);
  const auto nodes = host_numa_nodes(topology, has_nvlink_ports(node.cpu) && !devices.empty());

  // A machine on which no node states its size has memory all the same.
  const bool sized = std::ranges::any_of(
      nodes, [](hwloc_obj_t numa) { return numa->attr->numanode.local_memory > 0; });
  for (hwloc_obj_t numa : nodes) {
    auto& entry = node.numa.emplace_back(
        NumaNode{.id = NumaId(static_cast<int>(numa->os_index)), .cpus = members_of(numa->cpuset)});
    if (sized) entry.memory_bytes = numa->attr->numanode.local_memory;
    entry.distances = distances_from(topology, numa, nodes);
    // hwloc lends a node without CPUs those of its neighbour. They stay with the neighbour.
    for (const NumaNode& earlier : std::span(node.numa).first(node.numa.size() - 1)) {
      for (const int cpu : earlier.cpus) entry.cpus.erase(cpu);
    }
  }

  for (const auto& [address, device] : devices) {
    Gpu& gpu = node.gpus.emplace_back(describe_gpu(device));
    gpu.index = GpuIndex(static_cast<int>(node.gpus.size()) - 1);
    gpu.numa = numa_near(topology, device, nodes);
    gpu.host_link = host_link_of(node.cpu, gpu.model);
  }
  // With no PCI device at all, the bus was not looked at, and the count is unknown.
  if (!objects(topology, HWLOC_OBJ_PCI_DEVICE).empty()) {
    node.gpus_installed = static_cast<int>(devices.size());
  }
  node.job = describe_share(topology, node.numa);
  return node;
}

}  // namespace

std::string host_link_of(const Cpu& cpu, const std::string& gpu_model) {
  const auto is = [&](const char* name) { return gpu_model.find(name) != std::string::npos; };
  // "GB100" is the chip of a card that is on PCIe.
  const bool on_grace = is("GH200") || is("GB200") || is("GB300") || gpu_model.ends_with("GB10");
  const bool on_power = has_nvlink_ports(cpu) && !is("PCIE") && !is("PCIe");
  return on_grace || on_power ? "nvlink" : "pcie";
}

// hwloc reads HWLOC_XMLFILE by itself, but quietly loads the real machine if the file is bad.
Topology::Topology() { load(environment("HWLOC_XMLFILE").value_or("")); }

Topology::Topology(const std::filesystem::path& xml) { load(xml); }

void Topology::load(const std::filesystem::path& xml) {
  hwloc_topology_t topology = nullptr;
  if (hwloc_topology_init(&topology) != 0) throw system_failure("cannot start hwloc");
  handle_.reset(topology, hwloc_topology_destroy);
  hwloc_topology_set_flags(topology, HWLOC_TOPOLOGY_FLAG_INCLUDE_DISALLOWED);
  hwloc_topology_set_io_types_filter(topology, HWLOC_TYPE_FILTER_KEEP_ALL);

  if (xml.empty()) {
    // These components would open a GPU's driver, which can hang and would spoil a cold start.
    for (const char* component : {"cuda", "nvml", "opencl", "gl", "rsmi", "levelzero"}) {
      hwloc_topology_set_components(topology, HWLOC_TOPOLOGY_COMPONENTS_FLAG_BLACKLIST, component);
    }
    hwloc_topology_set_type_filter(topology, HWLOC_OBJ_OS_DEVICE, HWLOC_TYPE_FILTER_KEEP_NONE);
    if (hwloc_topology_load(topology) != 0) throw system_failure("cannot read the topology");
  } else {
    const std::string what = "cannot read the topology " + xml.string();
    std::error_code error;
    const auto size = std::filesystem::file_size(xml, error);
    if (error || access(xml.c_str(), R_OK) != 0) {
      throw UsageError(fmt::format("{}: {}", what, errno_text(error ? error.value() : errno)));
    }
    if (size == 0) throw UsageError(what + ": it is empty");
    if (size > largest_xml) {
      throw UsageError(fmt::format("{}: it is larger than {}", what, format_bytes(largest_xml)));
    }
    if (hwloc_topology_set_xml(topology, xml.c_str()) != 0 || hwloc_topology_load(topology) != 0) {
      throw UsageError(what + ": it is not XML that this version of hwloc reads");
    }
  }
  node_ = describe_machine(topology);
}

bool Topology::is_this_machine() const { return hwloc_topology_is_thissystem(handle()) != 0; }

std::vector<int> Topology::cores_first(const CpuSet& cpus) const {
  std::map<hwloc_obj_t, int> taken;
  std::multimap<int, int> by_turn;
  for (const int cpu : cpus) {
    hwloc_obj_t thread = hwloc_get_pu_obj_by_os_index(handle(), cpu);
    if (thread == nullptr) continue;
    hwloc_obj_t core = hwloc_get_ancestor_obj_by_type(handle(), HWLOC_OBJ_CORE, thread);
    by_turn.emplace(core != nullptr ? taken[core]++ : 0, cpu);
  }
  std::vector<int> ordered;
  ordered.reserve(by_turn.size());
  for (const auto& [turn, cpu] : by_turn) ordered.push_back(cpu);
  return ordered;
}

std::uint64_t Topology::cache_bytes(const CpuSet& cpus) const {
  const Bitmap wanted(cpus);
  for (const auto level : {HWLOC_OBJ_L4CACHE, HWLOC_OBJ_L3CACHE, HWLOC_OBJ_L2CACHE}) {
    std::uint64_t total = 0;
    for (hwloc_obj_t cache : objects(handle(), level)) {
      if (hwloc_bitmap_intersects(cache->cpuset, wanted.get()) != 0)
        total += cache->attr->cache.size;
    }
    if (total > 0) return total;
  }
  return 0;
}

}  // namespace nodegauge::node
