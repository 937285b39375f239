#include "base/pattern.hpp"

#include <cstring>

#include "base/pattern_word.hpp"

namespace nodegauge {

void fill_pattern(std::span<std::byte> bytes, std::uint64_t seed, std::uint64_t offset) {
  const std::size_t whole = bytes.size() / 8;
  for (std::size_t i = 0; i < whole; ++i) {
    const std::uint64_t word = pattern_word(seed, offset / 8 + i);
    std::memcpy(&bytes[8 * i], &word, 8);
  }
  if (const std::size_t tail = bytes.size() % 8) {
    const std::uint64_t word = pattern_word(seed, offset / 8 + whole);
    std::memcpy(&bytes[8 * whole], &word, tail);
  }
}

std::uint64_t count_mismatches(std::span<const std::byte> bytes, std::uint64_t seed,
                               std::uint64_t offset) {
  std::uint64_t mismatches = 0;
  const std::size_t whole = bytes.size() / 8;
  for (std::size_t i = 0; i < whole; ++i) {
    std::uint64_t found = 0;
    std::memcpy(&found, &bytes[8 * i], 8);
    mismatches += found != pattern_word(seed, offset / 8 + i);
  }
  if (const std::size_t tail = bytes.size() % 8) {
    const std::uint64_t word = pattern_word(seed, offset / 8 + whole);
    mismatches += std::memcmp(&bytes[8 * whole], &word, tail) != 0;
  }
  return mismatches;
}

}  // namespace nodegauge
