#pragma once

#include <atomic>
#include <functional>
#include <memory>
#include <span>
#include <vector>

#include "measure/storage/data_file.hpp"
#include "measure/storage/latencies.hpp"
#include "measure/storage/order.hpp"

namespace nodegauge::measure::storage {

struct Block {
  std::size_t file = 0;  ///< Its place among the attached files.
  std::uint64_t offset = 0;
  std::size_t bytes = 0;
};

/// One thread's share of the blocks of some files. It has cache lines of its own, since its thread
/// writes to it for every block.
class alignas(128) Blocks {
 public:
  Blocks(std::span<const OpenFile> files, std::size_t block_bytes, const Order::Options& order);

  std::optional<Block> next() {
    const auto number = order_.next();
    if (!number) return std::nullopt;
    const std::size_t file = std::ranges::upper_bound(firsts_, *number) - firsts_.begin() - 1;
    const std::uint64_t offset = (*number - firsts_[file]) * block_bytes_;
    return Block{file, offset, std::min<std::size_t>(block_bytes_, files_[file].bytes - offset)};
  }

 private:
  std::span<const OpenFile> files_;
  std::size_t block_bytes_;
  std::vector<std::uint64_t> firsts_;  ///< The number of each file's first block, then their count.
  Order order_;
};

/// A count that one thread raises and others may read, without the cost of a locked instruction.
class Count {
 public:
  void add(std::uint64_t amount) { value_.store(get() + amount, std::memory_order_relaxed); }
  std::uint64_t get() const { return value_.load(std::memory_order_relaxed); }

 private:
  std::atomic<std::uint64_t> value_ = 0;
};

struct alignas(128) Tally {
  Count bytes;
  Count reads;
  Latencies latencies;
};

std::uint64_t total_reads(std::span<const Tally> tallies);

/// When to start no more reads.
struct Limit {
  Instant end;
  const std::atomic<bool>& stopping;

  bool reached(Instant now) const { return now >= end || stopping.load(std::memory_order_relaxed); }
};

/// One thread's way to read blocks. It is made, used and destroyed on that thread.
class Engine {
 public:
  struct Options {
    std::span<std::byte> buffers;  ///< A block for each read in flight.
    std::size_t block_bytes = 0;
    bool random = false;
    bool cached = false;  ///< The files are in the page cache on purpose.
    /// If set, gets each block as it arrives.
    std::function<void(std::span<const std::byte>)> consume;
  };

  explicit Engine(Options given);
  virtual ~Engine() = default;

  /// Locks the buffers in memory where that makes reads cheaper. Returns errno if it is refused.
  virtual int lock_buffers() { return 0; }
  /// How many reads to submit at a time, where several are in flight. At first 1.
  virtual void set_batch(std::size_t /*reads*/) {}
  /// Sets the files that `read` uses, or none. `lasting` ones are worth some work up front.
  virtual void attach(std::span<const OpenFile> files, bool lasting) = 0;
  /// Returns with nothing in flight, also when it throws.
  virtual void read(Blocks& blocks, const Limit& limit, Tally& tally) = 0;

  /// Throws `Error` "data_mismatch" if the last block in a buffer is not what was written.
  void check_buffers() const;

 protected:
  /// A buffer and what is in it.
  struct Slot {
    std::byte* buffer = nullptr;
    const DataFile* file = nullptr;
    Block block;
    std::size_t done = 0;
    Instant start;
  };

  Options options;
  std::vector<Slot> slots;
};

/// The kernel will not give this process a ring that is fit to use.
class RingRefused : public std::runtime_error {
  using std::runtime_error::runtime_error;
};

/// Throws `RingRefused`.
std::unique_ptr<Engine> make_ring_engine(Engine::Options options);
std::unique_ptr<Engine> make_pread_engine(Engine::Options options);
std::unique_ptr<Engine> make_mmap_engine(Engine::Options options);

}  // namespace nodegauge::measure::storage
