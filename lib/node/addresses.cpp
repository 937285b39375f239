#include "node/addresses.hpp"

#include <arpa/inet.h>
#include <ifaddrs.h>
#include <net/if.h>

#include <algorithm>
#include <array>
#include <cstring>
#include <memory>

#include "base/errors.hpp"
#include "node/system_files.hpp"

namespace nodegauge::node {
namespace {

using AddressBytes = std::array<unsigned char, sizeof(in6_addr)>;

AddressBytes bytes_of(const sockaddr* address, int family) {
  AddressBytes bytes{};
  if (family == AF_INET) {
    std::memcpy(bytes.data(), &reinterpret_cast<const sockaddr_in*>(address)->sin_addr,
                sizeof(in_addr));
  } else {
    std::memcpy(bytes.data(), &reinterpret_cast<const sockaddr_in6*>(address)->sin6_addr,
                sizeof(in6_addr));
  }
  return bytes;
}

std::string digits_of(const AddressBytes& bytes, int family) {
  std::array<char, INET6_ADDRSTRLEN> text{};
  inet_ntop(family, bytes.data(), text.data(), text.size());
  return text.data();
}

/// The speed that a veth, tap or bridge states is made up. That of a bond or VLAN is its ports'.
std::optional<double> speed_of(const std::string& interface) {
  const std::filesystem::path folder = std::filesystem::path("/sys/class/net") / interface;
  const std::vector<std::string> entries = list_system(folder);
  const auto is_real = [](const std::string& entry) {
    return entry == "device" || entry.starts_with("lower_");
  };
  const auto megabits = read_system_number<int>(folder / "speed");
  if (!(megabits > 0) || std::ranges::none_of(entries, is_real) ||
      std::ranges::count(entries, "bridge") > 0)
    return std::nullopt;
  return *megabits * 1e6;
}

}  // namespace

std::vector<IpAddress> ip_addresses() {
  ifaddrs* first = nullptr;
  if (getifaddrs(&first) != 0) throw system_failure("cannot list the network interfaces");
  const std::unique_ptr<ifaddrs, decltype(&freeifaddrs)> list(first, freeifaddrs);
  std::vector<IpAddress> found;
  for (const int family : {AF_INET, AF_INET6}) {
    for (const ifaddrs* entry = first; entry != nullptr; entry = entry->ifa_next) {
      if (entry->ifa_addr == nullptr || entry->ifa_addr->sa_family != family ||
          (entry->ifa_flags & (IFF_RUNNING | IFF_LOOPBACK)) != IFF_RUNNING)
        continue;
      AddressBytes bytes = bytes_of(entry->ifa_addr, family);
      const std::string address = digits_of(bytes, family);
      if (address.starts_with("169.254.") || address.starts_with("fe80:")) continue;
      const AddressBytes mask = bytes_of(entry->ifa_netmask, family);
      for (std::size_t i = 0; i < bytes.size(); ++i) bytes[i] &= mask[i];
      found.push_back(
          {entry->ifa_name, address, digits_of(bytes, family), speed_of(entry->ifa_name)});
    }
  }
  std::ranges::stable_sort(found, std::greater(), &IpAddress::bits_per_second);
  return found;
}

}  // namespace nodegauge::node
