// Lets train.py drive a GPU through ctypes, as PyTorch's CPU build cannot.

#include <algorithm>
#include <thread>

#include "base/units.hpp"
#include "gpu/device.hpp"

namespace {

using namespace nodegauge;

struct Card {
  std::shared_ptr<gpu::Device> device;
  std::unique_ptr<gpu::Memory> memory = device->allocate(gpu::MemoryKind::device, mib);
  std::unique_ptr<gpu::Stream> stream = device->make_stream();
};

}  // namespace

extern "C" {

/// `place` is in PCI order.
void* open_gpu(int place) {
  auto gpus = gpu::visible_gpus();
  std::ranges::sort(gpus, {}, &gpu::Identity::pci);
  return new Card{gpu::open_device(gpus.at(place))};
}

void close_gpu(void* card) { delete static_cast<Card*>(card); }

/// Arithmetic that takes so long at 1 GHz. The caller spins meanwhile, as CUDA does by default.
void compute(void* opened, int milliseconds) {
  const Card& card = *static_cast<Card*>(opened);
  const gpu::Grid grid = card.device->full_grid();
  const double lanes = 128.0 * card.device->identity().multiprocessors;
  const double cycles =
      1.0 * grid.blocks * grid.threads * gpu::burn_chains * gpu::most_burn_rounds / lanes;
  const gpu::Address address = card.memory->address();
  for (auto left = static_cast<int>(milliseconds * 1e6 / cycles); left > 0; --left)
    card.stream->launch(gpu::BurnArgs{address, address + 64 * kib, gpu::most_burn_rounds}, grid);
  while (!card.stream->idle()) std::this_thread::yield();
}

/// A kernel that only waits, as NCCL's do for a rank that is late.
void wait_in_kernel(void* opened, int milliseconds) {
  const Card& card = *static_cast<Card*>(opened);
  card.stream->launch(
      gpu::ClockArgs{card.memory->address() + 512 * kib, 1, 1'000'000U * milliseconds});
  while (!card.stream->idle()) std::this_thread::sleep_for(std::chrono::microseconds(200));
}

}  // extern "C"
