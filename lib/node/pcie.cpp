#include "node/pcie.hpp"

#include <algorithm>
#include <array>
#include <vector>

#include "base/pci_address.hpp"
#include "base/units.hpp"
#include "node/system_files.hpp"

namespace nodegauge::node {
namespace {

namespace fs = std::filesystem;

fs::path folder_of(const std::string& pci) { return fs::path("/sys/bus/pci/devices") / pci; }

/// The ports above a device, root port first.
std::vector<std::string> ports_above(const std::string& pci) {
  std::error_code ignored;
  std::vector<std::string> ports;
  for (const fs::path& part : fs::canonical(system_path(folder_of(pci)), ignored).parent_path()) {
    if (PciAddress::parse(part.string())) ports.push_back(part);
  }
  return ports;
}

/// `which` is "current" or "max". A speed reads "16.0 GT/s PCIe", "8 GT/s" or "Unknown".
std::optional<PcieLink> link_of(const std::string& pci, const std::string& which) {
  static constexpr std::array transfers{2.5, 5.0, 8.0, 16.0, 32.0, 64.0};
  const std::string speed = read_system(folder_of(pci) / (which + "_link_speed")).value_or("");
  const auto found = std::ranges::find(transfers, parse_number<double>(split(speed, ' ').front()));
  if (found == transfers.end()) return std::nullopt;
  return PcieLink::of(static_cast<int>(found - transfers.begin()) + 1,
                      read_system_number<int>(folder_of(pci) / (which + "_link_width")));
}

}  // namespace

std::optional<PcieLink> PcieLink::of(std::optional<int> gen, std::optional<int> width) {
  if (!gen || !width || *width > 32 || !pcie_line_rate(*gen, *width)) return std::nullopt;
  return PcieLink{*gen, *width};
}

double PcieLink::line_rate() const { return pcie_line_rate(gen, width).value_or(0); }

Pcie pcie_capability(const std::string& pci, bool with_ports) {
  Pcie pcie;
  if (const auto card = link_of(pci, "max")) {
    pcie.card_gen = card->gen;
    pcie.card_width = card->width;
  }
  if (!with_ports) return pcie;
  for (const std::string& port : ports_above(pci)) {
    if (pcie.root_port.empty()) pcie.root_port = port;
    if (const auto link = link_of(port, "max")) {
      pcie.slot_gen = std::min(pcie.slot_gen.value_or(link->gen), link->gen);
      pcie.slot_width = std::min(pcie.slot_width.value_or(link->width), link->width);
    }
  }
  return pcie;
}

std::optional<PcieLink> slowest_hop(const std::string& pci, bool with_ports) {
  std::optional<PcieLink> slowest = link_of(pci, "current");
  if (!with_ports) return slowest;
  for (const std::string& port : ports_above(pci)) {
    const auto link = link_of(port, "current");
    if (link && (!slowest || link->line_rate() < slowest->line_rate())) slowest = link;
  }
  return slowest;
}

std::size_t shared_ports(const std::string& first, const std::string& second) {
  const std::vector<std::string> ours = ports_above(first);
  const std::vector<std::string> theirs = ports_above(second);
  return std::ranges::mismatch(ours, theirs).in1 - ours.begin();
}

std::string iommu_mode(const std::string& pci) {
  if (const auto type = read_system(folder_of(pci) / "iommu_group/type")) {
    return *type == "identity" ? "passthrough" : "translated";
  }
  // Before Linux 5.3 a group does not state its type.
  std::error_code ignored;
  const fs::path folder = system_path(folder_of(pci));
  return fs::exists(folder, ignored) && !fs::exists(folder / "iommu_group", ignored) ? "off" : "";
}

}  // namespace nodegauge::node
