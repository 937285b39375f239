// Memory and copies.

#include <sys/mman.h>

#include <cstring>

#include "standin/driver.hpp"

namespace nodegauge::standin {
namespace {

using Kind = Allocation::Kind;

// Addresses with these bits set fault if the host uses them.
constexpr CUdeviceptr device_tag = 1ULL << 62;
constexpr CUdeviceptr alias_tag = 1ULL << 61;

std::map<std::byte*, std::shared_ptr<Allocation>>& allocations() {
  static auto& table = *new std::map<std::byte*, std::shared_ptr<Allocation>>;
  return table;
}

std::byte* untagged(CUdeviceptr address) {
  return reinterpret_cast<std::byte*>(address & ~(device_tag | alias_tag));
}

CUdeviceptr address_of(const void* host) { return reinterpret_cast<CUdeviceptr>(host); }

std::atomic<std::int64_t>& usage_of(const CUctx_st* context) {
  return state_of(context->gpu).processes[context->claim.slot].memory_bytes;
}

Allocation& add(Kind kind, void* data, std::size_t bytes) {
  const std::scoped_lock lock(tables());
  if (bytes == 0) forbid(CUDA_ERROR_INVALID_VALUE, "an allocation of no bytes");
  if (kind == Kind::device) {
    const int gpu = current()->gpu;
    if (used_bytes(gpu) + bytes > model_of(gpu).memory_bytes)
      throw Refusal{CUDA_ERROR_OUT_OF_MEMORY};
    usage_of(current()) += static_cast<std::int64_t>(bytes);
  }
  const bool registered = data != nullptr;
  if (!registered) {
    // Pinned pages are placed at once, by the policy of the calling thread.
    data = mmap(nullptr, bytes, PROT_READ | PROT_WRITE,
                MAP_ANONYMOUS | (kind == Kind::pinned ? MAP_SHARED | MAP_POPULATE : MAP_PRIVATE),
                -1, 0);
    if (data == MAP_FAILED) throw Refusal{CUDA_ERROR_OUT_OF_MEMORY};
  }
  auto* const start = static_cast<std::byte*>(data);
  own(start, [=, context = current()] {
    if (kind == Kind::device) usage_of(context) -= static_cast<std::int64_t>(bytes);
    if (!registered) munmap(start, bytes);
    allocations().erase(start);
  });
  return *(allocations()[start] =
               std::make_shared<Allocation>(kind, current(), start, bytes, registered));
}

void remove(CUdeviceptr address, bool host, bool registered) {
  const Place place = locate(address, 1);
  const auto& allocation = place.allocation;
  if (!allocation || allocation->data != place.data || (allocation->kind == Kind::pinned) != host ||
      allocation->registered != registered) {
    forbid(CUDA_ERROR_INVALID_VALUE, "memory was freed by the wrong call, or twice");
  }
  synchronize(allocation->context);
  destroy(allocation->context, allocation->data);
}

bool neighbour_sleeps(int gpu) {
  for (int other = 0; other < shared().model.gpu_count; ++other) {
    if (other != gpu && stepped_down(other, now())) return true;
  }
  return false;
}

Nanos copy_between_gpus(const Place& target, const Place& source, std::size_t bytes, bool direct,
                        Nanos start) {
  const GpuModel& model = model_of(source.gpu());
  if (direct && model.hangs_peer_copies) hang();
  if (!(direct && model.drops_peer_copies)) std::memcpy(target.data, source.data, bytes);
  const double rate = std::min(model.peer_rate, model_of(target.gpu()).peer_rate);
  if (direct) return start + nanos(static_cast<double>(bytes) / rate);
  return std::max(cross_link(source.gpu(), false, start, bytes, 0.8),
                  cross_link(target.gpu(), true, start, bytes, 0.8));
}

void copy(CUdeviceptr to, CUdeviceptr from, std::size_t bytes, CUstream stream) {
  require_current(stream->context, "the stream of a copy");
  const Place target = locate(to, bytes);
  const Place source = locate(from, bytes);
  if (!target.on_device() && !source.on_device())
    forbid(CUDA_ERROR_INVALID_VALUE, "a copy that no GPU is part of");
  const bool between = target.on_device() && source.on_device();
  const int gpu = source.on_device() ? source.gpu() : target.gpu();
  const bool pageable = !target.allocation || !source.allocation;
  const bool direct = between && [&] {
    const std::scoped_lock lock(tables());
    // The manual promises a direct copy only with access "between" the two.
    return source.allocation->context->peers.contains(target.allocation->context) &&
           target.allocation->context->peers.contains(source.allocation->context);
  }();
  const bool staged = pageable || (between && target.gpu() != gpu && !direct);
  if (staged && stream->closed_gates > 0) {
    forbid(CUDA_ERROR_LAUNCH_TIMEOUT, "a staged copy behind a closed gate would deadlock");
  }

  stream->enqueue([=](Nanos start) {
    const GpuModel& model = model_of(gpu);
    if (between && target.gpu() != gpu)
      return copy_between_gpus(target, source, bytes, direct, start);
    std::memcpy(target.data, source.data, bytes);
    if (between)
      return compute(gpu, start,
                     nanos(2 * static_cast<double>(bytes) / model.achieved_memory_rate()));
    if (model.corrupts_copies && bytes > 8) target.data[bytes / 2] ^= std::byte{4};
    const double share =
        !pageable ? 1
                  : model.pageable_share * (neighbour_sleeps(gpu) ? model.idle_neighbour_share : 1);
    return cross_link(gpu, target.on_device(), start, bytes, share);
  });
  if (pageable) stream->drain();
}

}  // namespace

Place locate(CUdeviceptr address, std::size_t bytes) {
  const std::scoped_lock lock(tables());
  Place place{.data = untagged(address)};
  if (auto above = allocations().upper_bound(place.data); above != allocations().begin()) {
    const auto& allocation = std::prev(above)->second;
    std::byte* const end = allocation->data + allocation->bytes;
    if (place.data < end) place.allocation = allocation;
    if (place.data < end && place.data + bytes > end)
      forbid(CUDA_ERROR_INVALID_VALUE, "an access past the end of an allocation");
  }
  if (address == 0 || ((address & device_tag) != 0) != place.on_device()) {
    forbid(CUDA_ERROR_INVALID_VALUE, "an address of no memory");
  }
  return place;
}

Place locate_for_kernel(CUdeviceptr address, std::size_t bytes) {
  const std::scoped_lock lock(tables());
  const Place place = locate(address, bytes);
  const char* wrong = nullptr;
  if (!place.allocation) {
    wrong = "a kernel touched memory that is not registered";
  } else if (place.allocation->aliased && (address & alias_tag) == 0) {
    wrong = "a kernel used the host's address of registered or write-combined memory";
  } else if (place.on_device() && place.allocation->context != current() &&
             !current()->peers.contains(place.allocation->context)) {
    wrong = "a kernel touched another GPU's memory without peer access";
  } else if (address % std::min<std::size_t>(bytes, 16) != 0 && bytes % 4 == 0) {
    wrong = "a kernel was given a misaligned address";
  }
  if (wrong == nullptr) return place;
  current()->sticky = CUDA_ERROR_ILLEGAL_ADDRESS;
  forbid(CUDA_ERROR_ILLEGAL_ADDRESS, wrong);
}

}  // namespace nodegauge::standin

using namespace nodegauge::standin;

extern "C" {

CUresult cuMemGetHandleForAddressRange(void* handle, CUdeviceptr address, std::size_t bytes,
                                       CUmemRangeHandleType /*type*/,
                                       unsigned long long /*flags*/) {
  return enter(__func__, Needs::context, [&] {
    constexpr std::size_t page = 4096;
    if (!locate(address, bytes).on_device() || address % page != 0 || bytes % page != 0)
      forbid(CUDA_ERROR_INVALID_VALUE, "a dma-buf of other than whole pages of device memory");
    *static_cast<int*>(handle) = memfd_create("dmabuf", MFD_CLOEXEC);
  });
}

CUresult cuMemGetInfo(std::size_t* free, std::size_t* total) {
  return enter(__func__, Needs::context, [&] {
    *total = model_of(current()->gpu).memory_bytes;
    *free = *total - used_bytes(current()->gpu);
  });
}

CUresult cuMemAlloc(CUdeviceptr* address, std::size_t bytes) {
  return enter(__func__, Needs::context,
               [&] { *address = address_of(add(Kind::device, nullptr, bytes).data) | device_tag; });
}

CUresult cuMemAllocManaged(CUdeviceptr* address, std::size_t bytes, unsigned /*flags*/) {
  return enter(__func__, Needs::context, [&] {
    const int gpu = current()->gpu;
    if (used_bytes(gpu) + bytes > model_of(gpu).memory_bytes)
      violation("more managed memory than is free");
    *address = address_of(add(Kind::managed, nullptr, bytes).data);
  });
}

CUresult cuMemFree(CUdeviceptr address) {
  return enter(__func__, Needs::release, [&] { remove(address, false, false); });
}

CUresult cuMemHostAlloc(void** host, std::size_t bytes, unsigned flags) {
  return enter(__func__, Needs::context, [&] {
    Allocation& allocation = add(Kind::pinned, nullptr, bytes);
    allocation.aliased = (flags & CU_MEMHOSTALLOC_WRITECOMBINED) != 0;
    *host = allocation.data;
  });
}

CUresult cuMemFreeHost(void* host) {
  return enter(__func__, Needs::release, [&] { remove(address_of(host), true, false); });
}

CUresult cuMemHostRegister(void* host, std::size_t bytes, unsigned /*flags*/) {
  return enter(__func__, Needs::context, [&] {
    if (locate(address_of(host), 1).allocation)
      forbid(CUDA_ERROR_HOST_MEMORY_ALREADY_REGISTERED, "memory was registered twice");
    add(Kind::pinned, host, bytes).aliased = true;
  });
}

CUresult cuMemHostUnregister(void* host) {
  return enter(__func__, Needs::release, [&] { remove(address_of(host), true, true); });
}

CUresult cuMemHostGetDevicePointer(CUdeviceptr* address, void* host, unsigned /*flags*/) {
  return enter(__func__, Needs::context, [&] {
    const Place place = locate(address_of(host), 1);
    if (!place.allocation)
      forbid(CUDA_ERROR_INVALID_VALUE, "pageable memory has no device address");
    *address = address_of(host) | (place.allocation->aliased ? alias_tag : 0);
  });
}

CUresult cuMemcpyAsync(CUdeviceptr to, CUdeviceptr from, std::size_t bytes, CUstream stream) {
  return enter(__func__, Needs::context, [&] { copy(to, from, bytes, stream); });
}

CUresult cuMemcpyPeerAsync(CUdeviceptr to, CUcontext to_context, CUdeviceptr from,
                           CUcontext from_context, std::size_t bytes, CUstream stream) {
  return enter(__func__, Needs::context, [&] {
    const Place target = locate(to, bytes);
    const Place source = locate(from, bytes);
    if (!target.on_device() || !source.on_device() || target.allocation->context != to_context ||
        source.allocation->context != from_context) {
      forbid(CUDA_ERROR_INVALID_VALUE, "a peer copy named the wrong contexts");
    }
    copy(to, from, bytes, stream);
  });
}

// CUDA 13's header gives this name to a later version. Drivers export both.
CUresult first_prefetch(CUdeviceptr address, std::size_t bytes, CUdevice device,
                        CUstream stream) asm("cuMemPrefetchAsync");
CUresult first_prefetch(CUdeviceptr address, std::size_t bytes, CUdevice device, CUstream stream) {
  return enter("cuMemPrefetchAsync", Needs::context, [&] {
    require_current(stream->context, "the stream of a prefetch");
    const Place place = locate(address, bytes);
    if (!place.allocation || place.allocation->kind != Kind::managed)
      forbid(CUDA_ERROR_INVALID_VALUE, "a prefetch of memory that is not managed");
    const bool to_gpu = device != CU_DEVICE_CPU;
    stream->enqueue([=](Nanos start) {
      if (place.allocation->on_gpu.exchange(to_gpu) == to_gpu) return start;
      return cross_link(place.gpu(), to_gpu, start, bytes, 0.9);
    });
  });
}

}  // extern "C"
