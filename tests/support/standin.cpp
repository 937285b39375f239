#include "support/standin.hpp"

#include <dlfcn.h>
#include <fcntl.h>
#include <fmt/format.h>
#include <sys/mman.h>

#include <cstddef>
#include <set>
#include <stdexcept>

#include "base/files.hpp"
#include "base/number_list.hpp"
#include "base/text.hpp"

namespace nodegauge::test {
namespace {

namespace fs = std::filesystem;
using standin::bus_of;

fs::path libraries() {
  return fs::read_symlink("/proc/self/exe").parent_path().parent_path() / "standin";
}

std::set<int> listed(const std::string& list) { return parse_number_list(list).value(); }

/// hwloc's spelling of a set of up to 32 members.
std::string mask(const std::set<int>& members) {
  std::uint32_t bits = 0;
  for (const int member : members) bits |= 1U << member;
  return fmt::format("0x{:08x}", bits);
}

std::string sets(const std::set<int>& cpus, const std::set<int>& nodes) {
  return fmt::format(R"(cpuset="{0}" complete_cpuset="{0}" nodeset="{1}" complete_nodeset="{1}")",
                     mask(cpus), mask(nodes));
}

std::string gpus_xml(const NodeSpec& spec, int numa) {
  std::string xml;
  for (int gpu = 0; gpu < spec.model.gpu_count; ++gpu) {
    if (spec.model.gpus[gpu].numa != numa || spec.model.gpus[gpu].card >= 0) continue;
    xml += fmt::format(R"(<object type="PCIDev" pci_busid="0000:{:02x}:00.0" )"
                       R"(pci_type="0302 [10de:0001] [10de:0001] a1" pci_link_speed="0"/>)"
                       "\n",
                       bus_of(spec.model, gpu));
  }
  return xml;
}

std::string topology_xml(const NodeSpec& spec) {
  std::set<int> all_cpus;
  std::set<int> all_nodes;
  std::string body;
  for (const NumaSpec& numa : spec.numa) {
    const std::set<int> cpus = listed(numa.cpus);
    all_cpus.insert(cpus.begin(), cpus.end());
    all_nodes.insert(numa.id);
    const char* type = cpus.empty() ? "Group" : "Package";
    body += fmt::format(R"(<object type="{}" os_index="{}" {}>)"
                        "\n",
                        type, numa.id, sets(cpus, {numa.id}));
    body += R"(<info name="CPUModel" value="Stand-in CPU"/>)";
    body += fmt::format(R"(<object type="NUMANode" os_index="{}" {} local_memory="{}"/>)"
                        "\n",
                        numa.id, sets(cpus, {numa.id}), numa.memory_bytes);
    for (const int cpu : cpus) {
      body += fmt::format(
          R"(<object type="Core" os_index="{0}" {1}><object type="PU" os_index="{0}" {1}/></object>)"
          "\n",
          cpu, sets({cpu}, {numa.id}));
    }
    body += gpus_xml(spec, numa.id) + "</object>\n";
  }
  return fmt::format(R"(<?xml version="1.0" encoding="UTF-8"?>
<!DOCTYPE topology SYSTEM "hwloc2.dtd">
<topology version="2.0">
<object type="Machine" os_index="0" {} allowed_cpuset="{}" allowed_nodeset="{}">
<info name="HostName" value="{}"/>
{}{}</object>
</topology>
)",
                     sets(all_cpus, all_nodes),
                     mask(spec.job_cpus.empty() ? all_cpus : listed(spec.job_cpus)),
                     mask(spec.job_numa.empty() ? all_nodes : listed(spec.job_numa)), spec.name,
                     body, gpus_xml(spec, -1));
}

/// Returns the adapter's folder in the PCI tree.
fs::path write_port(const TempDir& folder, const standin::PortModel& port, int index) {
  const fs::path device =
      fmt::format("0000:00:{:02x}.0/0000:{:02x}:00.0", port.root_port + 1, 0x40 + index);
  const std::string adapter = fmt::format("root/sys/class/infiniband/mlx5_{}/", index);
  for (const auto& [name, text] : std::map<std::string, std::string>{
           {"board_id", "STANDIN"},
           {"fw_ver", "1.0"},
           {"ports/1/link_layer", "InfiniBand"},
           {"ports/1/state", port.active ? "4: ACTIVE" : "1: DOWN"},
           {"ports/1/phys_state", port.active ? "5: LinkUp" : "2: Polling"},
           {"ports/1/rate", fmt::format("{} Gb/sec ({}X QDR)", port.gigabits, port.lanes)},
           {"ports/1/counters/symbol_error", "7"},
           {"ports/1/counters/link_downed", "1"}})
    folder.write(adapter + name, text + "\n");
  const fs::path place = "../../../devices/pci0000:00" / device;
  folder.write("root/sys/devices/pci0000:00/" + device.string() + "/numa_node",
               std::to_string(port.numa));
  fs::create_directory_symlink(place, folder / (adapter + "device"));
  return device;
}

void write_sysfs(const TempDir& folder, const NodeSpec& spec) {
  static constexpr std::array speeds{"2.5", "5.0", "8.0", "16.0", "32.0"};
  const fs::path links = folder.path() / "root/sys/bus/pci/devices";
  fs::create_directories(links);
  const auto add = [&](const fs::path& device, int max_gen, int max_width, int gen, int width) {
    const std::string at = "root/sys/devices/pci0000:00/" + device.string();
    folder.write(at + "/max_link_speed", fmt::format("{} GT/s PCIe\n", speeds.at(max_gen - 1)));
    folder.write(at + "/max_link_width", std::to_string(max_width));
    folder.write(at + "/current_link_speed", fmt::format("{} GT/s PCIe\n", speeds.at(gen - 1)));
    folder.write(at + "/current_link_width", std::to_string(width));
    if (!fs::exists(links / device.filename())) {
      fs::create_directory_symlink("../../../devices/pci0000:00" / device,
                                   links / device.filename());
    }
  };
  for (int index = 0; index < spec.model.gpu_count; ++index) {
    const standin::GpuModel& gpu = spec.model.gpus[index];
    const fs::path port = fmt::format("0000:00:{:02x}.0", gpu.root_port + 1);
    add(port, gpu.slot_gen, gpu.slot_width, gpu.uplink_gen > 0 ? gpu.uplink_gen : gpu.gen,
        gpu.uplink_width > 0 ? gpu.uplink_width : gpu.width);
    add(port / fmt::format("0000:{:02x}:00.0", bus_of(spec.model, index)), gpu.card_gen,
        gpu.card_width, gpu.gen, gpu.width);
  }
  for (int index = 0; index < spec.model.port_count; ++index) {
    const standin::PortModel& port = spec.model.ports[index];
    const fs::path device = write_port(folder, port, index);
    // One that it shares with a GPU keeps what that has given it.
    if (!fs::exists(links / device.parent_path()))
      add(device.parent_path(), port.gen, 8, port.gen, 8);
    add(device, port.gen, 8, port.gen, port.width);
  }
  folder.write("root/proc/cpuinfo",
               spec.is_virtual ? "flags\t: fpu hypervisor\n" : "flags\t: fpu\n");
  folder.write("root/proc/meminfo",
               fmt::format("MemAvailable: {} kB\n", spec.memory_available >> 10));
}

}  // namespace

standin::Fault& NodeSpec::fail(const std::string& call, standin::Fault::Action action) {
  model.fault = {.action = action};
  call.copy(model.fault.call.data(), model.fault.call.size() - 1);
  return model.fault;
}

NodeSpec healthy_node(int gpus) {
  NodeSpec spec;
  spec.model.gpu_count = gpus;
  for (int index = 0; index < gpus; ++index) {
    spec.gpu(index).numa = 2 * index < gpus ? 0 : 1;
    spec.gpu(index).root_port = index;
  }
  return spec;
}

void add_ports(NodeSpec& spec) {
  spec.model.port_count = spec.model.gpu_count;
  for (int index = 0; index < spec.model.gpu_count; ++index) {
    standin::GpuModel& gpu = spec.gpu(index);
    gpu.card_width = gpu.slot_width = gpu.width = 8;
    spec.model.ports[index] = {.root_port = gpu.root_port, .numa = gpu.numa};
  }
}

bool standin_built() { return fs::exists(libraries() / "cuda/libcuda.so.1"); }

StandIn::StandIn(const NodeSpec& spec) : spec_(spec) {
  constexpr std::size_t bytes = sizeof(standin::Shared);
  const FileDescriptor file(
      open(folder_.write("model", std::string(bytes, '\0')).c_str(), O_RDWR | O_CLOEXEC));
  void* const memory = mmap(nullptr, bytes, PROT_READ | PROT_WRITE, MAP_SHARED, file.get(), 0);
  if (memory == MAP_FAILED) throw std::runtime_error("cannot map the stand-in's model");
  live_.reset(static_cast<standin::Shared*>(memory), [](void* mapped) { munmap(mapped, bytes); });
  live_->model = spec.model;
  for (const char* name : {"locks", "violations", "calls", "opened_by"}) folder_.write(name, "");
  folder_.write("topology.xml", topology_xml(spec));
  write_sysfs(folder_, spec);
  // A file that is no library hides one that the machine really has.
  fs::create_directory(folder_.path() / "hidden");
  if (!spec.with_nvml) folder_.write("hidden/libnvidia-ml.so.1", "");
  if (!spec.with_nccl || !fs::exists(libraries() / "nccl"))
    folder_.write("hidden/libnccl.so.2", "");
  if (!spec.with_verbs) folder_.write("hidden/libibverbs.so.1", "");
  if (!spec.with_cuda) folder_.write("hidden/libcuda.so.1", "");
}

Environment StandIn::environment() const {
  std::string path = folder_ / "hidden";
  for (const char* library : {"cuda", "nvidia-ml", "nccl", "ibverbs"})
    path += ":" + (libraries() / library).string();
  if (const auto earlier = nodegauge::environment("LD_LIBRARY_PATH")) path += ":" + *earlier;
  Environment all{{"LD_LIBRARY_PATH", path},
                  {"NODEGAUGE_STANDIN", folder_.path()},
                  {"HWLOC_XMLFILE", folder_ / "topology.xml"},
                  {"NODEGAUGE_SYSROOT", folder_ / "root"},
                  {"CUDA_MPS_PIPE_DIRECTORY", folder_ / "mps"},
                  {"CUDA_VISIBLE_DEVICES", std::nullopt},
                  {"SLURMD_NODENAME", std::nullopt}};
  all.insert(spec_.environment.begin(), spec_.environment.end());
  return all;
}

std::string StandIn::log(const std::string& name) const {
  return read_file(folder_ / name).value();
}

std::int64_t StandIn::contexts_made(int gpu) const { return live_->gpus.at(gpu).contexts_made; }

void StandIn::enter() {
  if (dlopen("libcuda.so.1", RTLD_NOW | RTLD_NOLOAD) != nullptr) {
    throw std::logic_error("a process can enter one stand-in node only; run tests through CTest");
  }
  entered_.emplace(environment());
  // The loader has read LD_LIBRARY_PATH already, but it reuses a loaded library of the same name.
  dlopen((libraries() / "cuda/libcuda.so.1").c_str(), RTLD_NOW);
  if (spec_.with_nvml) dlopen((libraries() / "nvidia-ml/libnvidia-ml.so.1").c_str(), RTLD_NOW);
  if (spec_.with_nccl) dlopen((libraries() / "nccl/libnccl.so.2").c_str(), RTLD_NOW);
  if (spec_.with_verbs) dlopen((libraries() / "ibverbs/libibverbs.so.1").c_str(), RTLD_NOW);
}

}  // namespace nodegauge::test
