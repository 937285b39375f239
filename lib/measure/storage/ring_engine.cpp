#include <liburing.h>

#include <thread>

#include "base/errors.hpp"
#include "measure/storage/engine.hpp"

namespace nodegauge::measure::storage {
namespace {

/// Tries the cheapest kind of ring first: one whose completions are only run when its one thread
/// asks for them (Linux 6.1), then one that at least does not interrupt the thread (5.19).
int open_ring(io_uring& ring, unsigned entries) {
  constexpr unsigned cooperative = IORING_SETUP_COOP_TASKRUN;
  constexpr unsigned deferred =
      cooperative | IORING_SETUP_SINGLE_ISSUER | IORING_SETUP_DEFER_TASKRUN;
  int result = 0;
  for (const unsigned flags : {deferred, cooperative, 0U}) {
    result = io_uring_queue_init(entries, &ring, flags);
    if (result != -EINVAL) break;
  }
  return -result;
}

/// Waiting for more completions than this saves little, and leaves a deep queue short meanwhile.
constexpr std::size_t most_awaited = 4;

class RingEngine final : public Engine {
 public:
  explicit RingEngine(Options given) : Engine(std::move(given)) {
    const auto entries = static_cast<unsigned>(slots.size());
    int error = open_ring(ring_, entries);
    // Rings count as locked memory, which those of the previous case give back a little late.
    for (int tries = 0; error == ENOMEM && tries < 10; ++tries) {
      std::this_thread::sleep_for(std::chrono::milliseconds(10));
      error = open_ring(ring_, entries);
    }
    if (error != 0) throw RingRefused("io_uring was refused: " + errno_text(error));
    if ((ring_.features & IORING_FEAT_NATIVE_WORKERS) == 0) {
      io_uring_queue_exit(&ring_);
      throw RingRefused("io_uring before Linux 5.12 hides reads from the counters that prove them");
    }
    io_uring_register_ring_fd(&ring_);
    for (Slot& slot : slots) idle_.push_back(&slot);
  }

  /// Closing a ring frees these too, but only some time later.
  ~RingEngine() override {
    if (fixed_files_) io_uring_unregister_files(&ring_);
    if (fixed_buffers_) io_uring_unregister_buffers(&ring_);
    io_uring_queue_exit(&ring_);
  }

  int lock_buffers() override {
    const iovec whole{options.buffers.data(), options.buffers.size()};
    const int error = -io_uring_register_buffers(&ring_, &whole, 1);
    fixed_buffers_ = error == 0;
    return error;
  }

  void set_batch(std::size_t reads) override { batch_ = reads; }

  void attach(std::span<const OpenFile> files, bool lasting) override {
    if (std::exchange(fixed_files_, false)) io_uring_unregister_files(&ring_);
    files_ = files;
    if (!lasting || files.empty()) return;
    std::vector<int> descriptors;
    for (const OpenFile& file : files) descriptors.push_back(file.descriptor.get());
    fixed_files_ = io_uring_register_files(&ring_, descriptors.data(),
                                           static_cast<unsigned>(descriptors.size())) == 0;
  }

  /// One system call and one reading of the clock serve a whole batch.
  void read(Blocks& blocks, const Limit& limit, Tally& tally) override {
    Instant now = Clock::now();
    while (true) {
      if (!error_ && !limit.reached(now)) fill(blocks, now);
      const std::size_t in_flight = slots.size() - idle_.size();
      if (in_flight == 0) break;
      const auto wanted = static_cast<unsigned>(std::min({batch_, most_awaited, in_flight}));
      const int result = io_uring_submit_and_wait(&ring_, wanted);
      if (result < 0 && result != -EINTR && result != -EAGAIN && result != -EBUSY) {
        throw system_failure("io_uring failed", -result);
      }
      now = Clock::now();
      reap(now, tally);
      if (options.consume) now = Clock::now();
    }
    if (error_) std::rethrow_exception(std::exchange(error_, nullptr));
  }

 private:
  void fill(Blocks& blocks, Instant now) {
    while (!idle_.empty()) {
      const auto block = blocks.next();
      if (!block) return;
      Slot& slot = *idle_.back();
      idle_.pop_back();
      slot = {slot.buffer, files_[block->file].file, *block, 0, now};
      queue(slot);
      // The device can work on one batch while the kernel prepares the next. What this fails to
      // submit stays queued for the call that waits.
      if (batch_ > 1 && io_uring_sq_ready(&ring_) >= batch_ && !idle_.empty())
        io_uring_submit(&ring_);
    }
  }

  void queue(Slot& slot) {
    io_uring_sqe* const entry = io_uring_get_sqe(&ring_);  // There is one for each slot.
    const Block& block = slot.block;
    const int file =
        fixed_files_ ? static_cast<int>(block.file) : files_[block.file].descriptor.get();
    const auto bytes =
        static_cast<unsigned>(aligned_up(block.bytes, slot.file->alignment) - slot.done);
    if (fixed_buffers_) {
      io_uring_prep_read_fixed(entry, file, slot.buffer + slot.done, bytes,
                               block.offset + slot.done, 0);
    } else {
      io_uring_prep_read(entry, file, slot.buffer + slot.done, bytes, block.offset + slot.done);
    }
    io_uring_sqe_set_flags(entry, fixed_files_ ? IOSQE_FIXED_FILE : 0);
    io_uring_sqe_set_data(entry, &slot);
  }

  void reap(Instant now, Tally& tally) {
    unsigned head = 0;
    unsigned seen = 0;
    io_uring_cqe* completion = nullptr;
    io_uring_for_each_cqe(&ring_, head, completion) {
      ++seen;
      complete(*static_cast<Slot*>(io_uring_cqe_get_data(completion)), completion->res, now, tally);
      if (options.consume) break;  // Its buffer is to be reading again while the next is consumed.
    }
    io_uring_cq_advance(&ring_, seen);
  }

  void complete(Slot& slot, int result, Instant now, Tally& tally) {
    if (result > 0) slot.done = std::min<std::size_t>(slot.done + result, slot.block.bytes);
    const bool whole = slot.done == slot.block.bytes;
    if (!whole && (result > 0 || result == -EINTR || result == -EAGAIN)) {
      queue(slot);
      return;
    }
    idle_.push_back(&slot);
    tally.latencies.add(now - slot.start);
    tally.bytes.add(slot.done);
    tally.reads.add(1);
    try {
      if (!whole) require_harmless(*slot.file, slot.done % slot.file->alignment != 0 ? 0 : -result);
      if (options.consume && !error_) options.consume({slot.buffer, slot.done});
    } catch (...) {
      if (!error_) error_ = std::current_exception();
    }
  }

  io_uring ring_{};
  std::span<const OpenFile> files_;
  std::vector<Slot*> idle_;
  std::size_t batch_ = 1;
  bool fixed_files_ = false;
  bool fixed_buffers_ = false;
  std::exception_ptr error_;  ///< Kept until the kernel has let go of every buffer.
};

}  // namespace

std::unique_ptr<Engine> make_ring_engine(Engine::Options options) {
  return std::make_unique<RingEngine>(std::move(options));
}

}  // namespace nodegauge::measure::storage
