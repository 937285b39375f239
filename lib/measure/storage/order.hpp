#pragma once

#include <algorithm>
#include <bit>
#include <cstdint>
#include <optional>

namespace nodegauge::measure::storage {

/// One thread's share of the numbers below `count`, in order or shuffled, in constant memory. The
/// shares of all threads hold each number once.
class Order {
 public:
  struct Options {
    std::size_t thread = 0;
    std::size_t threads = 1;
    std::optional<std::uint64_t> shuffle;  ///< The seed, the same for all threads.
    bool endless = false;  ///< Start over at the end. Then no share is empty, so some may overlap.
  };

  Order(std::uint64_t count, const Options& options)
      : count_(count),
        begin_(count * options.thread / options.threads),
        end_(count * (options.thread + 1) / options.threads),
        at_(begin_),
        mask_(std::bit_ceil(count) - 1),
        half_(std::popcount(mask_) / 2 + 1),
        options_(options) {
    if (options.endless) end_ = std::min(count, std::max(end_, begin_ + 1));
  }

  std::optional<std::uint64_t> next() {
    if (at_ == end_ && options_.endless) at_ = begin_;
    if (at_ == end_) return std::nullopt;
    return options_.shuffle ? shuffled(at_++) : at_++;
  }

 private:
  /// Each operation maps the numbers under `mask_` one to one, so repeating them until the result
  /// is below `count_` does too. A fixed stride would be cheaper, but Lustre and GPFS prefetch it.
  std::uint64_t shuffled(std::uint64_t number) const {
    do {
      for (int round = 0; round < 3; ++round) {
        number = ((number + *options_.shuffle) * 0xbf58476d1ce4e5b9ULL) & mask_;
        number ^= number >> half_;
      }
    } while (number >= count_);
    return number;
  }

  std::uint64_t count_;
  std::uint64_t begin_;
  std::uint64_t end_;
  std::uint64_t at_;
  std::uint64_t mask_;
  int half_;
  Options options_;
};

}  // namespace nodegauge::measure::storage
