#pragma once

#include <cstdint>

// The GPU kernels include this file too.
#ifdef __CUDACC__
#define NODEGAUGE_ANYWHERE __host__ __device__
#else
#define NODEGAUGE_ANYWHERE
#endif

namespace nodegauge {

/// The 8 bytes at word `index` of the test pattern `seed`: the SplitMix64 sequence. No two words of
/// a pattern are equal, so shifted, repeated and stale data all show, and none of it compresses.
NODEGAUGE_ANYWHERE constexpr std::uint64_t pattern_word(std::uint64_t seed, std::uint64_t index) {
  std::uint64_t word = seed + (index + 1) * 0x9e3779b97f4a7c15ULL;
  word = (word ^ (word >> 30)) * 0xbf58476d1ce4e5b9ULL;
  word = (word ^ (word >> 27)) * 0x94d049bb133111ebULL;
  return word ^ (word >> 31);
}

}  // namespace nodegauge
