#include "node/ports.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <cctype>
#include <cmath>
#include <map>

#include "base/clock.hpp"
#include "base/pci_address.hpp"
#include "node/links.hpp"
#include "node/pcie.hpp"
#include "node/system_files.hpp"
#include "schema/schema.hpp"

namespace nodegauge::node {
namespace {

std::filesystem::path adapter_folder(const std::string& adapter) {
  return std::filesystem::path("/sys/class/infiniband") / adapter;
}

std::filesystem::path port_folder(const Port& port) {
  return adapter_folder(port.adapter) / "ports" / std::to_string(port.number);
}

/// The word of "4: ACTIVE".
std::string numbered_word(const std::filesystem::path& file) {
  const std::string text = read_system(file).value_or("");
  return std::string(trim(split(text, ':').back()));
}

std::string state_of(const Port& port) {
  std::string state = numbered_word(port_folder(port) / "state");
  for (char& c : state) c = static_cast<char>(std::tolower(static_cast<unsigned char>(c)));
  return state;
}

/// From "56 Gb/sec (4X FDR)". A port that is down states a rate that it never trained to.
void add_rate(Port& port) {
  const std::string rate = read_system(port_folder(port) / "rate").value_or("");
  const auto parts = words(rate);
  if (parts.size() < 3 || port.state == "down" || port.software == true) return;
  if (const auto gigabits = parse_number<double>(parts[0]); gigabits > 0)
    port.bits_per_second = *gigabits * 1e9;
  // The kernel makes up an Ethernet port's width to fit its rate.
  if (port.link_layer == word::infiniband)
    port.lanes = parse_number<int>(split(parts[2].substr(1), 'X').front());
}

void add_adapter(const Node& node, Port& port) {
  const std::filesystem::path folder = adapter_folder(port.adapter);
  port.board = read_system(folder / "board_id").value_or("");
  port.firmware = read_system(folder / "fw_ver").value_or("");
  // Soft-RoCE and Soft-iWARP name the interface that they run on.
  const std::string description = read_system(folder / "node_desc").value_or("");
  port.software = read_system(folder / "parent") || description.starts_with("Software iWARP");
  if (*port.software) return;
  std::error_code ignored;
  const std::string device =
      std::filesystem::canonical(system_path(folder / "device"), ignored).filename();
  if (PciAddress::parse(device)) {
    port.pci = device;
    port.pcie = pcie_capability(device, node.is_virtual != true);
  }
  if (const auto numa = read_system_number<int>(folder / "device/numa_node"); numa >= 0) {
    port.numa = NumaId(*numa);
  } else if (node.numa.size() == 1) {
    port.numa = node.numa.front().id;
  }
}

/// Of equally near GPUs, each port takes the one that the fewest have.
void add_nearest_gpus(const Node& node, std::vector<Port>& ports) {
  std::map<GpuIndex, int> taken;
  for (const bool active : {true, false}) {
    for (Port& port : ports) {
      if (port.pci.empty() || node.gpus.empty() || port.active() != active) continue;
      const auto nearness = [&](const Gpu& gpu) {
        return std::tuple(shared_ports(port.pci, gpu.pci), port.numa && gpu.numa == port.numa,
                          -taken[gpu.index]);
      };
      const auto gpu = std::ranges::max_element(node.gpus, {}, nearness);
      // A port that only shares the socket must not displace one on the GPU's own switch.
      if (std::get<0>(nearness(*gpu)) > 0 || node.is_virtual == true) ++taken[gpu->index];
      port.gpu = gpu->index;
    }
  }
}

}  // namespace

std::vector<Port> describe_ports(const Node& node) {
  const auto links = links_of_ports();
  std::vector<Port> ports;
  for (const std::string& adapter : list_system(adapter_folder(""))) {
    const std::vector<std::string> numbers = list_system(adapter_folder(adapter) / "ports");
    for (const std::string& number : numbers) {
      Port port{.name = numbers.size() == 1 ? adapter : fmt::format("{}.{}", adapter, number),
                .adapter = adapter,
                .number = parse_number<int>(number).value_or(0)};
      if (port.number <= 0 || !is_label(port.name)) continue;
      const std::string layer = read_system(port_folder(port) / "link_layer").value_or("");
      // iWARP's adapters are on Ethernet too.
      const bool roce =
          layer == "Ethernet" && numbered_word(adapter_folder(adapter) / "node_type") != "RNIC";
      port.link_layer = layer == "InfiniBand" ? word::infiniband : roce ? word::ethernet : "other";
      port.state = state_of(port);
      port.physical_state = numbered_word(port_folder(port) / "phys_state");
      add_adapter(node, port);
      add_rate(port);
      if (const auto link = links.find(port_folder(port)); link != links.end())
        port.link = link->second;
      ports.push_back(std::move(port));
    }
  }
  std::ranges::stable_sort(ports, {}, [](const Port& port) { return port.adapter.size(); });
  add_nearest_gpus(node, ports);
  return ports;
}

PortStates port_states(const std::vector<Port>& ports) {
  PortStates states;
  for (const Port& port : ports) {
    PortState& state = states[{id_key::port, port.name}];
    state.at = std::round(Seconds(Clock::now().time_since_epoch()).count() * 1000) / 1000;
    const std::string now = state_of(port);
    state.active = now.empty() ? Reading{.absence = Absence::lost} : Reading{now == "active"};
    if (!port.active()) continue;
    PortState::counters(state, [&](const char* name, PackedReading& counter) {
      for (const char* folder : {"counters", "hw_counters"}) {
        if (const auto count = read_system_number<std::uint64_t>(port_folder(port) / folder / name))
          counter = Reading{count};
      }
    });
  }
  return states;
}

std::optional<int> roce_gid_index(const Port& port) {
  std::optional<int> best;
  int best_rank = 0;
  const std::filesystem::path folder = port_folder(port);
  for (const std::string& entry : list_system(folder / "gids")) {
    // An entry that is not in use has no type.
    const auto type = read_system(folder / "gid_attrs/types" / entry);
    const std::string gid = type ? read_system(folder / "gids" / entry).value_or("") : "";
    const bool ipv4 = gid.starts_with("0000:0000:0000:0000:0000:ffff:");
    if (gid.empty() || gid.starts_with("fe80") || (gid.starts_with("0000") && !ipv4)) continue;
    const int rank = 1 + (type == "RoCE v2" ? 2 : 0) + (ipv4 ? 1 : 0);
    const auto index = parse_number<int>(entry);
    if (rank < best_rank || (rank == best_rank && index > best)) continue;
    best = index;
    best_rank = rank;
  }
  return best;
}

}  // namespace nodegauge::node
