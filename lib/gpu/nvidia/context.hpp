#pragma once

#include <functional>
#include <map>
#include <memory>
#include <string_view>

#include "gpu/device.hpp"
#include "gpu/nvidia/cuda_api.hpp"

namespace nodegauge::gpu {

/// A reference to a GPU's primary context, which a program's own runtime-API code shares.
class Context {
 public:
  explicit Context(int ordinal);
  Context(const Context&) = delete;
  ~Context();

  /// Loads every kernel now. One that loaded lazily behind a closed gate would never start.
  void load_kernels();
  CUfunction kernel(std::string_view name) const { return kernels_.at(name); }

  CUcontext handle() const { return context_; }
  CUdevice device() const { return device_; }

  /// Makes the context current on this thread while it lives.
  class Scope {
   public:
    explicit Scope(const Context& context);
    Scope(const Scope&) = delete;
    ~Scope();
  };

  template <class Function, class... Args>
  void call(const Function& function, Args... args) const {
    const Scope current(*this);
    gpu::call(function, args...);
  }

  /// Whether queued work is done, by cuStreamQuery or cuEventQuery.
  template <class Function, class Handle>
  bool query(const Function& function, Handle handle) const {
    const Scope current(*this);
    const CUresult result = function(handle);
    if (result != CUDA_SUCCESS && result != CUDA_ERROR_NOT_READY) fail(result, function.name);
    return result == CUDA_SUCCESS;
  }

  /// Runs `give_back` in this context. Freeing waits for all queued work, even a peer's, so once
  /// some has hung this throws instead.
  void release(const std::function<void()>& give_back) const;
  /// The same for destructors, where an error changes nothing.
  void try_release(const std::function<void()>& give_back) const noexcept;
  void note_hang() const;

 private:
  CUdevice device_;
  CUcontext context_ = nullptr;
  CUmodule module_ = nullptr;
  std::map<std::string_view, CUfunction> kernels_;
};

using SharedContext = std::shared_ptr<const Context>;

const Context& context_of(const Device& device);
std::unique_ptr<Stream> make_stream(SharedContext context);
std::unique_ptr<Event> make_event(SharedContext context);

}  // namespace nodegauge::gpu
