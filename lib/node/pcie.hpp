#pragma once

#include <optional>
#include <string>

#include <nodegauge/node.hpp>

// A card's path to the processor, from sysfs. The ports that a guest shows are invented, so pass
// `with_ports` only on a real machine.

namespace nodegauge::node {

struct PcieLink {
  int gen = 0;
  int width = 0;

  /// Empty unless both numbers are ones that a link can have.
  static std::optional<PcieLink> of(std::optional<int> gen, std::optional<int> width);
  double line_rate() const;
};

/// What the card and the ports above it can do.
Pcie pcie_capability(const std::string& pci, bool with_ports);

/// The slowest link, at this moment, between the card and the processor. An idle link slows down
/// to save power, so this means something only under load.
std::optional<PcieLink> slowest_hop(const std::string& pci, bool with_ports);

/// How many PCIe ports lie above both devices. With none, their traffic crosses the processor.
std::size_t shared_ports(const std::string& first, const std::string& second);

/// "off", "passthrough" or "translated" for this device's transfers, or empty when unknown.
std::string iommu_mode(const std::string& pci);

}  // namespace nodegauge::node
