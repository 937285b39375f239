#pragma once

#include <cstddef>
#include <cstdint>
#include <span>

// Pseudo-random test data, little-endian. `offset` is where `bytes` starts within the pattern, and
// is a multiple of 8.

namespace nodegauge {

void fill_pattern(std::span<std::byte> bytes, std::uint64_t seed, std::uint64_t offset = 0);

/// How many 8-byte words differ from the pattern. A partial last word counts as one.
std::uint64_t count_mismatches(std::span<const std::byte> bytes, std::uint64_t seed,
                               std::uint64_t offset = 0);

}  // namespace nodegauge
