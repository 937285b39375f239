#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>

#include <nodegauge/node.hpp>

namespace nodegauge {

inline constexpr std::uint64_t kib = 1024;
inline constexpr std::uint64_t mib = 1024 * kib;
inline constexpr std::uint64_t gib = 1024 * mib;

/// Three figures in powers of 1000: `format_si(2.57e10, "B/s")` is "25.7 GB/s".
std::string format_si(double value, std::string_view unit);

/// A size in powers of 1024: "64 MiB".
std::string format_bytes(std::uint64_t bytes);

/// Three figures in ns, us, ms or s.
std::string format_seconds(double seconds);

/// "4096", "4k", "64MiB" or "1G", all in powers of 1024.
std::optional<std::uint64_t> parse_bytes(std::string_view text);

/// Bytes per second, one way, of a PCIe link before packet overhead.
std::optional<double> pcie_line_rate(int gen, int width);
/// The same, of the best link that a card and its slot allow.
std::optional<double> allowed_pcie_rate(const Pcie& pcie);

}  // namespace nodegauge
