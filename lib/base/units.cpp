#include "base/units.hpp"

#include <fmt/format.h>

#include <array>
#include <cctype>
#include <cmath>
#include <limits>
#include <span>

#include "base/text.hpp"

namespace nodegauge {
namespace {

/// Three figures, under the largest of `prefixes` (each 1000 of the last) that leaves 1 or more.
std::string scaled(double value, std::span<const std::string_view> prefixes) {
  std::size_t step = 0;
  for (; std::abs(value) >= 999.5 && step + 1 < prefixes.size(); ++step) value /= 1000;
  const double size = std::abs(value);
  const int decimals = size >= 99.95 || size == 0 ? 0 : size >= 9.995 ? 1 : 2;
  return fmt::format("{:.{}f} {}", value, decimals, prefixes[step]);
}

}  // namespace

std::string format_si(double value, std::string_view unit) {
  static constexpr std::array<std::string_view, 6> prefixes{"", "k", "M", "G", "T", "P"};
  return std::string(trim(scaled(value, prefixes).append(unit)));
}

std::string format_seconds(double seconds) {
  static constexpr std::array<std::string_view, 4> units{"ns", "us", "ms", "s"};
  return seconds == 0 ? "0 s" : scaled(seconds * 1e9, units);
}

std::string format_bytes(std::uint64_t bytes) {
  static constexpr std::array units{"B", "KiB", "MiB", "GiB", "TiB", "PiB"};
  auto value = static_cast<double>(bytes);
  std::size_t step = 0;
  for (; value >= 1024 && step + 1 < units.size(); ++step) value /= 1024;
  return fmt::format("{:.{}f} {}", value, value >= 100 || value == std::floor(value) ? 0 : 1,
                     units[step]);
}

std::optional<std::uint64_t> parse_bytes(std::string_view text) {
  const auto digits = std::min(text.find_first_not_of("0123456789"), text.size());
  const auto number = parse_number<std::uint64_t>(text.substr(0, digits));
  std::string suffix(trim(text.substr(digits)));
  for (char& c : suffix) c = static_cast<char>(std::tolower(static_cast<unsigned char>(c)));
  if (!number || suffix.empty() || suffix == "b") return number;

  const auto power = std::string_view("kmgt").find(suffix[0]);
  const std::string rest = suffix.substr(1);
  if (power == std::string_view::npos || !(rest.empty() || rest == "b" || rest == "ib")) return {};
  const auto shift = 10 * (power + 1);
  if (*number > std::numeric_limits<std::uint64_t>::max() >> shift) return std::nullopt;
  return *number << shift;
}

std::optional<double> pcie_line_rate(int gen, int width) {
  // Bits per second of one lane, less its line coding or, from generation 6, its flit framing.
  static constexpr std::array lane{2.5e9 * 8 / 10,   5e9 * 8 / 10,     8e9 * 128 / 130,
                                   16e9 * 128 / 130, 32e9 * 128 / 130, 64e9 * 242 / 256};
  if (gen < 1 || gen > std::ssize(lane) || width < 1) return std::nullopt;
  return lane.at(gen - 1) * width / 8;
}

std::optional<double> allowed_pcie_rate(const Pcie& pcie) {
  return pcie_line_rate(std::min(pcie.card_gen.value_or(0), pcie.slot_gen.value_or(0)),
                        std::min(pcie.card_width.value_or(0), pcie.slot_width.value_or(0)));
}

}  // namespace nodegauge
