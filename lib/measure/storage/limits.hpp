#pragma once

#include <cstdint>
#include <string_view>

// What a request may ask for. The flags keep to the same limits.

namespace nodegauge::measure::storage {

inline constexpr int most_readers = 1024;
inline constexpr int most_writers = 8;
inline constexpr int deepest_queue = 1024;
inline constexpr std::uint64_t largest_block = 64 << 20;
inline constexpr double least_seconds = 0.01;
inline constexpr double most_seconds = 3600;
inline constexpr double most_ns_per_byte = 1000;
inline constexpr double least_gpu_rate = 1e7;  ///< In bytes per second.
inline constexpr double most_gpu_rate = 1e12;

/// These throw `UsageError`.
void require_within(std::string_view what, double value, double least, double most);
void require_block_size(std::uint64_t bytes);

}  // namespace nodegauge::measure::storage
