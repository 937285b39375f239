#pragma once

#include <optional>
#include <string>
#include <vector>

namespace nodegauge::node {

/// An IP address at which other nodes may reach this one.
struct IpAddress {
  std::string interface;
  std::string address;  ///< In digits.
  std::string subnet;   ///< The same for addresses that need no router between them.
  std::optional<double> bits_per_second;

  static void fields(auto& self, auto&& field) {
    field("interface", self.interface);
    field("address", self.address);
    field("subnet", self.subnet);
    field("bits_per_second", self.bits_per_second);
  }
};

/// Those of the interfaces that are up, the fastest first, and IPv4 before IPv6. Loopback and
/// link-local addresses are left out.
std::vector<IpAddress> ip_addresses();

}  // namespace nodegauge::node
