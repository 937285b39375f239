#include "gpu/device.hpp"

#include <fmt/format.h>

#include <utility>

#include "base/clock.hpp"
#include "base/units.hpp"
#include "gpu/nvidia/context.hpp"

namespace nodegauge::gpu {
namespace {

class CudaMemory final : public Memory {
 public:
  CudaMemory(SharedContext context, Address address, std::span<std::byte> host,
             std::function<void()> give_back)
      : context_(std::move(context)),
        address_(address),
        host_(host),
        give_back_(std::move(give_back)) {}
  ~CudaMemory() override {
    if (give_back_) context_->try_release(give_back_);
  }

  void release() override {
    if (give_back_) context_->release(std::exchange(give_back_, {}));
  }

  /// Registered and write-combined memory can have another address on the GPU.
  void look_up_address() {
    CUdeviceptr mapped = 0;
    context_->call(cuda().host_device_pointer, &mapped, host_.data(), 0U);
    address_ = mapped;
  }

  Address address() const override { return address_; }
  std::span<std::byte> host() const override { return host_; }

 private:
  SharedContext context_;
  Address address_;
  std::span<std::byte> host_;
  std::function<void()> give_back_;
};

class CudaPeerAccess final : public PeerAccess {
 public:
  CudaPeerAccess(SharedContext context, SharedContext peer)
      : context_(std::move(context)), peer_(std::move(peer)) {
    const Context::Scope current(*context_);
    const CUresult result = cuda().peer_enable(peer_->handle(), 0U);
    inherited_ = result == CUDA_ERROR_PEER_ACCESS_ALREADY_ENABLED;
    if (result != CUDA_SUCCESS && !inherited_) fail(result, cuda().peer_enable.name);
    if (!inherited_) give_back_ = [this] { call(cuda().peer_disable, peer_->handle()); };
  }
  ~CudaPeerAccess() override {
    if (give_back_) context_->try_release(give_back_);
  }

  void release() override {
    if (give_back_) context_->release(std::exchange(give_back_, {}));
  }

  bool inherited() const override { return inherited_; }

 private:
  SharedContext context_;
  SharedContext peer_;
  bool inherited_ = false;
  std::function<void()> give_back_;
};

class CudaDevice final : public Device {
 public:
  CudaDevice(Identity identity, SharedContext context)
      : identity_(std::move(identity)), context_(std::move(context)) {}

  const Identity& identity() const override { return identity_; }
  const Context& context() const { return *context_; }

  std::uint64_t free_bytes() const override {
    std::size_t free = 0;
    std::size_t total = 0;
    context_->call(cuda().memory_info, &free, &total);
    return free;
  }

  std::uint64_t l2_bytes() const override { return attribute(CU_DEVICE_ATTRIBUTE_L2_CACHE_SIZE); }
  bool integrated() const override { return attribute(CU_DEVICE_ATTRIBUTE_INTEGRATED) != 0; }

  std::unique_ptr<Memory> allocate(MemoryKind kind, std::size_t bytes) override {
    if (kind == MemoryKind::pinned || kind == MemoryKind::write_combined) {
      const unsigned flags = CU_MEMHOSTALLOC_PORTABLE | CU_MEMHOSTALLOC_DEVICEMAP |
                             (kind == MemoryKind::pinned ? 0 : CU_MEMHOSTALLOC_WRITECOMBINED);
      void* host = nullptr;
      obtain("pinned", bytes, cuda().host_alloc, &host, bytes, flags);
      return mapped({static_cast<std::byte*>(host), bytes},
                    [host] { call(cuda().host_free, host); });
    }
    CUdeviceptr address = 0;
    std::span<std::byte> host;
    if (kind == MemoryKind::device) {
      obtain("GPU", bytes, cuda().device_alloc, &address, bytes);
    } else {
      obtain("managed", bytes, cuda().managed_alloc, &address, bytes,
             unsigned{CU_MEM_ATTACH_GLOBAL});
      host = {reinterpret_cast<std::byte*>(address), bytes};
    }
    return std::make_unique<CudaMemory>(context_, address, host,
                                        [address] { call(cuda().device_free, address); });
  }

  std::unique_ptr<Memory> pin(std::span<std::byte> memory) override {
    obtain("registered", memory.size(), cuda().host_register, memory.data(), memory.size(),
           unsigned{CU_MEMHOSTREGISTER_PORTABLE | CU_MEMHOSTREGISTER_DEVICEMAP});
    return mapped(memory, [memory] { call(cuda().host_unregister, memory.data()); });
  }

  FileDescriptor export_memory(const Memory& memory, std::size_t bytes) override {
    if (attribute(CU_DEVICE_ATTRIBUTE_DMA_BUF_SUPPORTED) == 0) return {};
    const Context::Scope current(*context_);
    int descriptor = -1;
    const CUresult result = cuda().memory_handle(&descriptor, memory.address(), bytes,
                                                 CU_MEM_RANGE_HANDLE_TYPE_DMA_BUF_FD, 0ULL);
    return FileDescriptor(result == CUDA_SUCCESS ? descriptor : -1);
  }

  std::unique_ptr<Stream> make_stream() override { return gpu::make_stream(context_); }
  std::unique_ptr<Event> make_event() override { return gpu::make_event(context_); }

  std::unique_ptr<PeerAccess> reach(const Device& peer) override {
    return std::make_unique<CudaPeerAccess>(context_,
                                            static_cast<const CudaDevice&>(peer).context_);
  }

 private:
  int attribute(CUdevice_attribute which) const {
    int value = 0;
    call(cuda().device_attribute, &value, which, context_->device());
    return value;
  }

  template <class Function, class... Args>
  void obtain(const char* what, std::size_t bytes, const Function& function, Args... args) {
    try {
      context_->call(function, args...);
    } catch (const Error& error) {
      throw Error(
          error.code(),
          fmt::format("cannot get {} of {} memory: {}", format_bytes(bytes), what, error.what()),
          error.status());
    }
  }

  std::unique_ptr<Memory> mapped(std::span<std::byte> host, std::function<void()> give_back) {
    auto memory = std::make_unique<CudaMemory>(context_, 0, host, std::move(give_back));
    memory->look_up_address();
    return memory;
  }

  Identity identity_;
  SharedContext context_;
};

}  // namespace

const Context& context_of(const Device& device) {
  return static_cast<const CudaDevice&>(device).context();
}

std::shared_ptr<Device> open_device(const Identity& gpu, Seconds* context_seconds) {
  const Instant start = Clock::now();
  auto context = std::make_shared<Context>(gpu.ordinal);
  if (context_seconds != nullptr) *context_seconds = since(start);
  context->load_kernels();
  return std::make_shared<CudaDevice>(gpu, std::move(context));
}

}  // namespace nodegauge::gpu
