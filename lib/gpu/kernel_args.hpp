#pragma once

#include <cmath>
#include <cstdint>

#include "base/pattern_word.hpp"

// The contract of each kernel in kernels.cu: its name, its one argument, and the arithmetic that
// the host repeats to check a result. Addresses are aligned to 16 bytes.

namespace nodegauge::gpu {

/// An address in CUDA's unified address space: device, managed or host memory.
using Address = std::uint64_t;

/// Holds a stream until the host sets `*open`, or sets `*timed_out`. One thread.
struct GateArgs {
  static constexpr const char* kernel = "gate";
  Address open;       ///< A std::uint32_t in pinned memory.
  Address timed_out;  ///< The same.
  std::uint64_t timeout_ns;
};

/// Stores `value` in the std::uint64_t at `target`, unless that is 0. One thread.
struct PingArgs {
  static constexpr const char* kernel = "ping";
  Address target;
  std::uint64_t value;
};

/// Writes the test pattern `seed`.
struct FillArgs {
  static constexpr const char* kernel = "fill";
  Address target;
  std::uint64_t words;
  std::uint64_t seed;
};

/// Adds to the std::uint64_t at `mismatches` the number of words that differ from the pattern.
struct CheckArgs {
  static constexpr const char* kernel = "check";
  Address source;
  std::uint64_t words;
  std::uint64_t seed;
  Address mismatches;
};

/// Each thread moves `copy_depth` pieces of 16 bytes at a time.
inline constexpr int copy_depth = 4;

struct CopyArgs {
  static constexpr const char* kernel = "copy";
  Address target;
  Address source;
  std::uint64_t words;
};

/// The kernel of a data-parallel step: `target[i] = transform_word(source[i], rounds)`.
struct TransformArgs {
  static constexpr const char* kernel = "transform";
  Address target;
  Address source;
  std::uint64_t words;
  std::uint32_t rounds;
};

/// Arithmetic at the card's FP32 peak. Thread `t` stores the float `burn_result(t, rounds)`.
struct BurnArgs {
  static constexpr const char* kernel = "burn";
  Address target;
  std::uint32_t rounds;  ///< A multiple of `burn_unroll`.
};

/// Stores `count` readings, `interval_ns` or more apart, as `ClockReading`s. One thread.
struct ClockArgs {
  static constexpr const char* kernel = "read_clock";
  Address target;
  std::uint32_t count;
  std::uint32_t interval_ns;
};

struct ClockReading {
  std::uint64_t ns;      ///< The GPU's wall clock, just as it ticked.
  std::uint64_t cycles;  ///< The multiprocessor's cycle counter at that moment.
};

/// One fused multiply-add. The map is chaotic and stays within (-2, 2), so its bits keep toggling,
/// which draws power as real work does, and one wrong operation changes the result. IEEE 754 makes
/// it exact on both host and GPU.
NODEGAUGE_ANYWHERE inline float churn(float x) { return fmaf(x, x, -1.9F); }

/// A start for `churn`, in [0, 1), from 16 bits.
NODEGAUGE_ANYWHERE inline float churn_start(std::uint64_t bits) {
  return static_cast<float>(static_cast<std::uint32_t>(bits) & 0xffffU) / 65536.0F;
}

inline constexpr int flops_per_churn = 2;

/// What `rounds` of `churn` make of a word's low byte. With only 256 starts, the host can check a
/// whole batch from a table.
NODEGAUGE_ANYWHERE inline std::uint64_t transform_offset(std::uint64_t word, std::uint32_t rounds) {
  float x = churn_start((word & 0xffU) << 8);
  for (std::uint32_t round = 0; round < rounds; ++round) x = churn(x);
  return static_cast<std::uint64_t>(static_cast<std::uint32_t>((x + 2) * 0x1p20F)) << 8;
}

/// Every bit of the word survives in the result, so a damaged copy cannot hide behind this.
NODEGAUGE_ANYWHERE inline std::uint64_t transform_word(std::uint64_t word, std::uint32_t rounds) {
  return word + transform_offset(word, rounds);
}

inline constexpr int burn_chains = 8;   ///< Independent chains in a thread, to hide latency.
inline constexpr int burn_unroll = 64;  ///< Rounds between two tests of the loop's counter.
inline constexpr int burn_lanes = 32;   ///< Threads this far apart get the same result.

NODEGAUGE_ANYWHERE inline float burn_start(std::uint32_t thread, int chain) {
  return churn_start(pattern_word(thread % burn_lanes, chain));
}

inline float burn_result(std::uint32_t thread, std::uint32_t rounds) {
  float sum = 0;
  for (int chain = 0; chain < burn_chains; ++chain) {
    float x = burn_start(thread, chain);
    for (std::uint32_t round = 0; round < rounds; ++round) x = churn(x);
    sum += x;
  }
  return sum;
}

}  // namespace nodegauge::gpu
