#include "measure/storage/engine.hpp"

namespace nodegauge::measure::storage {
namespace {

std::vector<std::uint64_t> first_blocks(std::span<const OpenFile> files, std::size_t block_bytes) {
  std::vector<std::uint64_t> firsts{0};
  for (const OpenFile& file : files) {
    firsts.push_back(firsts.back() + (file.bytes + block_bytes - 1) / block_bytes);
  }
  return firsts;
}

}  // namespace

Blocks::Blocks(std::span<const OpenFile> files, std::size_t block_bytes,
               const Order::Options& order)
    : files_(files),
      block_bytes_(block_bytes),
      firsts_(first_blocks(files, block_bytes)),
      order_(firsts_.back(), order) {}

std::uint64_t total_reads(std::span<const Tally> tallies) {
  std::uint64_t sum = 0;
  for (const Tally& tally : tallies) sum += tally.reads.get();
  return sum;
}

Engine::Engine(Options given) : options(std::move(given)) {
  for (std::size_t at = 0; at < options.buffers.size(); at += options.block_bytes) {
    slots.push_back({.buffer = &options.buffers[at]});
  }
}

void Engine::check_buffers() const {
  for (const Slot& slot : slots) {
    if (slot.file) require_pattern(*slot.file, slot.block.offset, {slot.buffer, slot.done});
  }
}

}  // namespace nodegauge::measure::storage
