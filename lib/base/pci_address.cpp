#include "base/pci_address.hpp"

#include <fmt/format.h>

#include <charconv>

namespace nodegauge {

std::optional<PciAddress> PciAddress::parse(std::string_view text) {
  const auto take = [&text](unsigned& number, std::string_view separator) {
    const auto [stop, error] = std::from_chars(text.data(), text.data() + text.size(), number, 16);
    text.remove_prefix(stop - text.data());
    if (error != std::errc{} || !text.starts_with(separator)) return false;
    text.remove_prefix(separator.size());
    return true;
  };
  PciAddress address;
  if (take(address.domain, ":") && take(address.bus, ":") && take(address.device, ".") &&
      take(address.function, "") && text.empty()) {
    return address;
  }
  return std::nullopt;
}

std::string PciAddress::text() const {
  return fmt::format("{:04x}:{:02x}:{:02x}.{:x}", domain, bus, device, function);
}

}  // namespace nodegauge
