#include "measure/host/kernels.hpp"

#include <cstring>

#include "base/clock.hpp"

#ifdef __x86_64__
#include <immintrin.h>
#endif

namespace nodegauge::measure::host {
namespace {

#ifdef __x86_64__

[[gnu::target("avx512f")]] void stream_64(std::byte* to, const std::byte* from, std::size_t bytes) {
  for (std::size_t at = 0; at < bytes; at += 64) {
    _mm512_stream_si512(reinterpret_cast<__m512i*>(to + at), _mm512_load_si512(from + at));
  }
  _mm_sfence();
}

[[gnu::target("avx")]] void stream_32(std::byte* to, const std::byte* from, std::size_t bytes) {
#pragma GCC unroll 4
  for (std::size_t at = 0; at < bytes; at += 32) {
    _mm256_stream_si256(reinterpret_cast<__m256i*>(to + at),
                        _mm256_load_si256(reinterpret_cast<const __m256i*>(from + at)));
  }
  _mm_sfence();
}

[[gnu::target("avx")]] void store_32(std::byte* to, const std::byte* from, std::size_t bytes) {
#pragma GCC unroll 4
  for (std::size_t at = 0; at < bytes; at += 32) {
    _mm256_store_si256(reinterpret_cast<__m256i*>(to + at),
                       _mm256_load_si256(reinterpret_cast<const __m256i*>(from + at)));
  }
}

#elif defined(__aarch64__)

// Pairs of 128-bit registers, which every core has and which are as wide as Grace's vectors. STNP
// has no intrinsic.
#define NODEGAUGE_COPY_LOOP(store)                                                    \
  for (std::size_t at = 0; at < bytes; at += 128) {                                   \
    asm volatile(                                                                     \
        "ldp q0, q1, [%1]\n ldp q2, q3, [%1, 32]\n"                                   \
        "ldp q4, q5, [%1, 64]\n ldp q6, q7, [%1, 96]\n" store " q0, q1, [%0]\n" store \
        " q2, q3, [%0, 32]\n" store " q4, q5, [%0, 64]\n" store " q6, q7, [%0, 96]"   \
        :                                                                             \
        : "r"(to + at), "r"(from + at)                                                \
        : "v0", "v1", "v2", "v3", "v4", "v5", "v6", "v7", "memory");                  \
  }

void store_pairs(std::byte* to, const std::byte* from, std::size_t bytes) {
  NODEGAUGE_COPY_LOOP("stp")
}

void stream_pairs(std::byte* to, const std::byte* from, std::size_t bytes) {
  NODEGAUGE_COPY_LOOP("stnp")
}

#endif

void library_copy(std::byte* to, const std::byte* from, std::size_t bytes) {
  std::memcpy(to, from, bytes);
}

}  // namespace

std::vector<CopyKernel> copy_kernels() {
  std::vector<CopyKernel> kernels{{"memcpy", library_copy}};
#ifdef __x86_64__
  if (__builtin_cpu_supports("avx")) {
    kernels.push_back({"cached", store_32});
    kernels.push_back({"streaming", __builtin_cpu_supports("avx512f") ? stream_64 : stream_32});
  }
#elif defined(__aarch64__)
  kernels.push_back({"cached", store_pairs});
  kernels.push_back({"streaming", stream_pairs});
#endif
  return kernels;
}

std::uint64_t churn(std::uint64_t state, int rounds) {
  for (int round = 0; round < rounds; ++round) state = (state ^ (state >> 32)) * 0xd1342543de82ef95;
  return state;
}

std::optional<double> core_mhz() {
  // Two kinds of instruction on two registers: some cores fold a run of equal additions.
#if defined(__x86_64__)
#define NODEGAUGE_TWO_CYCLES "add %1, %0\n xor %1, %0\n"
#elif defined(__aarch64__)
#define NODEGAUGE_TWO_CYCLES "add %0, %0, %1\n eor %0, %0, %1\n"
#endif
#ifdef NODEGAUGE_TWO_CYCLES
  constexpr int blocks = 200;
  constexpr double cycles = blocks * 250 * 2;
  std::uint64_t chain = 1;
  const std::uint64_t operand = 0x9e3779b97f4a7c15;
  const Seconds time = timed([&] {
    for (int block = 0; block < blocks; ++block) {
      asm volatile(".rept 250\n" NODEGAUGE_TWO_CYCLES ".endr" : "+&r"(chain) : "r"(operand) : "cc");
    }
  });
  if (time.count() > 0) return cycles / time.count() / 1e6;
#endif
  return std::nullopt;
}

}  // namespace nodegauge::measure::host
