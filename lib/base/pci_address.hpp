#pragma once

#include <compare>
#include <optional>
#include <string>
#include <string_view>

namespace nodegauge {

/// The one name for a GPU that CUDA, NVML, hwloc and sysfs share. They spell it with different
/// widths and cases, so it is compared as numbers.
struct PciAddress {
  unsigned domain = 0;
  unsigned bus = 0;
  unsigned device = 0;
  unsigned function = 0;

  static std::optional<PciAddress> parse(std::string_view text);
  /// As sysfs spells it: "0000:3b:00.0".
  std::string text() const;

  friend auto operator<=>(const PciAddress&, const PciAddress&) = default;
};

}  // namespace nodegauge
