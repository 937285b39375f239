#include "node/links.hpp"

#include <algorithm>
#include <map>
#include <utility>

#include "node/system_files.hpp"

namespace nodegauge::node {
namespace {

using Path = std::filesystem::path;

constexpr const char* interfaces = "/sys/class/net";
constexpr const char* adapters = "/sys/class/infiniband";
constexpr int ethernet_type = 1;     // ARPHRD_ETHER
constexpr int infiniband_type = 32;  // ARPHRD_INFINIBAND

struct Found {
  Link link;
  Path interface;       ///< Its folder as a network interface, if it is one.
  Path port;            ///< Its folder as an RDMA port, if it is one.
  bool member = false;  ///< Another link counts its bytes too.
};

bool present(const Path& path) {
  std::error_code ignored;
  return std::filesystem::exists(system_path(path), ignored);
}

/// The interfaces on which this one is stacked.
std::vector<std::string> below(const Path& folder) {
  std::vector<std::string> names;
  const std::string bonded = read_system(folder / "bonding/slaves").value_or("");
  for (const std::string_view name : words(bonded)) names.emplace_back(name);
  for (const std::string& entry : list_system(folder)) {
    if (entry.starts_with("lower_")) names.push_back(entry.substr(entry.find('_') + 1));
  }
  return names;
}

std::optional<bool> interface_is_up(const Path& folder) {
  const auto state = read_system(folder / "operstate");
  if (!state) return std::nullopt;
  // Some drivers never set the state.
  if (state == "unknown") return read_system_number<int>(folder / "carrier") == 1;
  return state == "up";
}

std::optional<Found> find_interface(const std::string& name) {
  const Path folder = Path(interfaces) / name;
  const auto type = read_system_number<int>(folder / "type");
  if (type != ethernet_type && type != infiniband_type) return std::nullopt;
  Found found{.link = {.name = name,
                       .kind = type == ethernet_type ? "ethernet" : "infiniband",
                       .up = interface_is_up(folder)},
              .interface = folder};

  const bool bond = present(folder / "bonding");
  if (bond && type == infiniband_type) return std::nullopt;  // RDMA goes around such a bond.
  if (!bond && present("/sys/devices/virtual/net" / Path(name))) {
    const bool relays =
        present(folder / "bridge") || present(folder / "brport") || !below(folder).empty();
    if (relays || found.link.up != true) return std::nullopt;
    return found;  // The speed that a veth or tap states is made up.
  }
  // Old kernels print "unknown" as the largest unsigned number instead of -1.
  const auto megabits = read_system_number<int>(folder / "speed");
  if (megabits > 0 && megabits != 65535) found.link.bits_per_second = *megabits * 1e6;
  return found;
}

bool is_on_port(const Path& interface, const std::string& adapter, const std::string& number) {
  if (!present(interface / "device/infiniband" / adapter)) return false;
  if (list_system(Path(adapters) / adapter / "ports").size() == 1) return true;
  // Both count from 0. Before Linux 4.20, IPoIB set only dev_id.
  const int by_port = read_system_number<int>(interface / "dev_port").value_or(0);
  const std::string id = read_system(interface / "dev_id").value_or("");
  const int by_id = id.starts_with("0x") ? parse_number<int>(id.substr(2)).value_or(0) : 0;
  return (by_port != 0 ? by_port : by_id) + 1 == parse_number<int>(number);
}

void add_port(std::map<std::string, Found>& links, const std::string& adapter,
              const std::string& number) {
  const Path port = Path(adapters) / adapter / "ports" / number;
  // Old kernels have no such file. EFA's says "Unknown".
  const std::string layer = read_system(port / "link_layer").value_or("InfiniBand");
  const bool over_ethernet = layer == "Ethernet";
  std::vector<std::string> names;
  if (const auto named = read_system(port / "gid_attrs/ndevs/0"); named && links.contains(*named)) {
    names.push_back(*named);
  } else {
    for (const auto& [name, found] : links) {
      if (!found.interface.empty() && is_on_port(found.interface, adapter, number)) {
        names.push_back(name);
      }
    }
  }
  if (names.empty()) names.push_back(adapter + ":" + number);
  Found& found = links[names.front()];
  found.port = port;
  if (over_ethernet && !found.interface.empty()) return;

  // The others are partitions of the same port, such as ib0.8001.
  for (std::size_t i = 1; i < names.size(); ++i) links.erase(names[i]);
  found.link = {.name = names.front(),
                .kind = over_ethernet           ? "ethernet"
                        : layer == "InfiniBand" ? "infiniband"
                                                : "other"};
  if (const auto state = read_system(port / "state")) found.link.up = state->ends_with("ACTIVE");
  const std::string rate = read_system(port / "rate").value_or("");  // "56 Gb/sec (4X FDR)"
  const auto gigabits = parse_number<double>(split(rate, ' ').front());
  if (gigabits > 0) found.link.bits_per_second = *gigabits * 1e9;
}

std::map<std::string, Found> find_links() {
  std::map<std::string, Found> links;
  for (const std::string& name : list_system(interfaces)) {
    if (auto found = find_interface(name)) links.emplace(name, std::move(*found));
  }
  for (const auto& [name, found] : links) {
    for (const std::string& lower : below(found.interface)) {
      if (links.contains(lower)) links.at(lower).member = true;
    }
  }
  for (const std::string& adapter : list_system(adapters)) {
    for (const std::string& number : list_system(Path(adapters) / adapter / "ports")) {
      add_port(links, adapter, number);
    }
  }
  return links;
}

/// Whether a device's name or its driver's starts so. Sites rename devices.
bool is_driven_by(const Path& device, std::string_view driver, std::string_view name) {
  std::error_code ignored;
  return device.filename().string().starts_with(name) ||
         std::filesystem::read_symlink(system_path(device / "device/driver"), ignored)
             .filename()
             .string()
             .starts_with(driver);
}

/// InfiniBand counts words of 4 bytes. Omni-Path puts its count of 8-byte flits in their place.
std::uint64_t word_bytes_of(const Path& port) {
  return is_driven_by(port.parent_path().parent_path(), "hfi", "hfi") ? 8 : 4;
}

/// In 32 bits on old adapters, unless they have the extended counters.
std::optional<std::uint64_t> port_counter(const Path& port, const std::string& name,
                                          std::uint64_t word_bytes) {
  auto count = read_system_number<std::uint64_t>(port / "counters_ext" / (name + "_64"));
  if (!count) count = read_system_number<std::uint64_t>(port / "counters" / name);
  if (!count || count == 0xffffffffU) return std::nullopt;  // A narrow counter sticks when full.
  return *count * word_bytes;
}

}  // namespace

std::vector<Link> describe_links() {
  std::vector<Link> links;
  for (const auto& [name, found] : find_links()) links.push_back(found.link);
  return links;
}

std::map<Path, std::string> links_of_ports() {
  std::map<Path, std::string> names;
  for (const auto& [name, found] : find_links()) names[found.port] = name;
  return names;
}

LinkMeter::LinkMeter() {
  for (const auto& [name, found] : find_links()) {
    // A bond's counters miss what its members receive by RDMA.
    const Path interface = found.member ? Path() : found.interface;
    if (!interface.empty() || !found.port.empty()) {
      links_.push_back({.link = found.link,
                        .interface = interface,
                        .port = found.port,
                        .word_bytes = word_bytes_of(found.port),
                        .slingshot = !interface.empty() && is_driven_by(interface, "cxi", "hsn")});
    }
  }
  lap();
}

bool LinkMeter::misses_rdma() const {
  return std::ranges::any_of(links_, [](const Counted& counted) {
    return counted.link.up != false && !counted.port_bytes &&
           (counted.slingshot || !counted.port.empty());
  });
}

std::vector<LinkTraffic> LinkMeter::lap() {
  const auto advance = [](std::optional<Bytes>& last, std::optional<std::uint64_t> received,
                          std::optional<std::uint64_t> sent) -> std::optional<Bytes> {
    const auto before = std::exchange(last, std::nullopt);
    if (received) last = Bytes{*received, sent.value_or(0)};
    if (!before || !last || last->received < before->received) return std::nullopt;  // A reset.
    return Bytes{last->received - before->received,
                 last->sent - std::min(last->sent, before->sent)};
  };

  std::vector<LinkTraffic> traffic;
  for (Counted& counted : links_) {
    std::optional<Bytes> stack;
    std::optional<Bytes> port;
    if (const Path& folder = counted.interface; !folder.empty()) {
      stack = advance(counted.interface_bytes,
                      read_system_number<std::uint64_t>(folder / "statistics/rx_bytes"),
                      read_system_number<std::uint64_t>(folder / "statistics/tx_bytes"));
    }
    if (!counted.port.empty()) {
      port = advance(counted.port_bytes,
                     port_counter(counted.port, "port_rcv_data", counted.word_bytes),
                     port_counter(counted.port, "port_xmit_data", counted.word_bytes));
    }
    if (!stack && !port) continue;

    const Bytes ip = stack.value_or(Bytes{});
    LinkTraffic moved{.link = counted.link, .received = ip.received, .sent = ip.sent};
    if (port && counted.link.kind == "infiniband") {  // The port's count includes IP traffic.
      moved.received = std::max(port->received, ip.received);
      moved.sent = std::max(port->sent, ip.sent);
    } else if (port) {
      moved.received += port->received;
      moved.sent += port->sent;
    }
    if (port || (counted.port.empty() && !counted.slingshot))
      moved.received_by_rdma = moved.received - ip.received;
    traffic.push_back(std::move(moved));
  }
  return traffic;
}

}  // namespace nodegauge::node
