#include "gpu/nvidia/context.hpp"

#include <atomic>

// The compiled kernels. The build defines NODEGAUGE_FATBIN.
asm(".pushsection .rodata\n"
    ".balign 16\n"
    "nodegauge_fatbin:\n"
    ".incbin \"" NODEGAUGE_FATBIN
    "\"\n"
    ".popsection");
extern "C" [[gnu::visibility("hidden")]] const unsigned char nodegauge_fatbin[];

namespace nodegauge::gpu {
namespace {

std::atomic<bool> hung = false;

}  // namespace

void note_hang() { hung = true; }
bool work_has_hung() { return hung; }

Context::Context(int ordinal) : device_(device_at(ordinal)) {
  gpu::call(cuda().context_retain, &context_, device_);
}

Context::~Context() {
  if (module_ != nullptr) release([this] { cuda().module_unload(module_); });
  if (!hung) cuda().context_release(device_);
}

void Context::load_kernels() {
  call(cuda().module_load, &module_, static_cast<const void*>(nodegauge_fatbin));
  for (const char* name :
       {GateArgs::kernel, PingArgs::kernel, FillArgs::kernel, CheckArgs::kernel, CopyArgs::kernel,
        TransformArgs::kernel, BurnArgs::kernel, ClockArgs::kernel}) {
    call(cuda().module_function, &kernels_[name], module_, name);
  }
}

void Context::release(const std::function<void()>& give_back) const noexcept {
  if (hung || cuda().context_push(context_) != CUDA_SUCCESS) return;
  give_back();
  CUcontext popped = nullptr;
  cuda().context_pop(&popped);
}

Context::Scope::Scope(const Context& context) { gpu::call(cuda().context_push, context.context_); }

Context::Scope::~Scope() {
  CUcontext popped = nullptr;
  cuda().context_pop(&popped);
}

}  // namespace nodegauge::gpu
