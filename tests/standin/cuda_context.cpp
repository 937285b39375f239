// The driver, its devices and their contexts.

#include <unistd.h>

#include <algorithm>
#include <cerrno>
#include <cstdio>
#include <cstdlib>
#include <cstring>
#include <sstream>

#include "standin/driver.hpp"

namespace nodegauge::standin {
namespace {

struct Process {
  pid_t started_by = 0;
  std::vector<int> gpus;  ///< By ordinal.
  std::array<CUctx_st, most_gpus> contexts;
};

Process& process() {
  static auto& state = *new Process;
  return state;
}

thread_local std::vector<CUctx_st*> context_stack;

/// CUDA's order is not PCI order. Here it is the reverse, so that any confusion shows.
std::vector<int> enumerate() {
  std::vector<int> all;
  for (int gpu = shared().model.gpu_count - 1; gpu >= 0; --gpu) {
    if (model_of(gpu).visible && !state_of(gpu).lost) all.push_back(gpu);
  }
  const char* list = std::getenv("CUDA_VISIBLE_DEVICES");
  if (list == nullptr) return all;
  std::vector<int> chosen;
  std::istringstream entries(list);
  for (std::string entry; std::getline(entries, entry, ',');) {
    const std::size_t before = chosen.size();
    for (std::size_t i = 0; i < all.size(); ++i) {
      if (entry == std::to_string(i) || entry == "GPU-" + uuid_of(all[i], false) ||
          entry == "MIG-" + uuid_of(all[i], true)) {
        chosen.push_back(all[i]);
      }
    }
    if (chosen.size() == before) break;
  }
  return chosen;
}

int gpu_of(CUdevice device) {
  if (device < 0 || device >= std::ssize(process().gpus))
    forbid(CUDA_ERROR_INVALID_DEVICE, "no such device");
  return process().gpus[device];
}

void report_leaks() {
  const std::scoped_lock lock(tables());
  for (CUctx_st& context : process().contexts) {
    for (CUstream_st* stream : context.streams) {
      if (!stream->idle()) return;
    }
  }
  for (const CUctx_st& context : process().contexts) {
    if (context.references > 0) violation("a context was never released");
  }
}

}  // namespace

std::recursive_mutex& tables() {
  static auto& mutex = *new std::recursive_mutex;
  return mutex;
}

void forbid(CUresult result, const std::string& what) {
  violation(what);
  throw Refusal{result};
}

CUctx_st* current() { return context_stack.empty() ? nullptr : context_stack.back(); }

void require_current(const CUctx_st* owner, const std::string& what) {
  if (owner != current()) forbid(CUDA_ERROR_INVALID_HANDLE, what + " is of another context");
}

void own(const void* object, std::function<void()> destroy) {
  const std::scoped_lock lock(tables());
  current()->objects[object] = std::move(destroy);
}

void destroy(CUctx_st* context, const void* object) {
  const std::scoped_lock lock(tables());
  context->objects.extract(object).mapped()();
}

void synchronize(CUctx_st* context) {
  std::unique_lock lock(tables());
  const auto any_busy = [&] { return !std::ranges::all_of(context->streams, &CUstream_st::idle); };
  while (any_busy()) {
    lock.unlock();
    sleep_until(now() + 100'000);
    lock.lock();
  }
}

void wind_down(CUctx_st* context) {
  ++context->winding_down;
  synchronize(context);
  --context->winding_down;
}

CUresult enter(const char* function, Needs needs, const std::function<void()>& body) {
  try {
    if (process().started_by == 0) return CUDA_ERROR_NOT_INITIALIZED;
    if (process().started_by != getpid())
      forbid(CUDA_ERROR_NOT_INITIALIZED, "CUDA used after fork");
    CUctx_st* context = current();
    if (needs == Needs::context && context == nullptr) {
      forbid(CUDA_ERROR_INVALID_CONTEXT, std::string(function) + " without a context");
    }
    auto error = static_cast<CUresult>(injected(function, context != nullptr ? context->gpu : -1));
    if (error == CUDA_SUCCESS && needs != Needs::driver && context != nullptr) {
      error = state_of(context->gpu).lost ? CUDA_ERROR_LAUNCH_FAILED : context->sticky.load();
    }
    if (error == CUDA_SUCCESS || needs == Needs::release) body();
    return error;
  } catch (const Refusal& refusal) {
    return refusal.result;
  }
}

}  // namespace nodegauge::standin

using namespace nodegauge::standin;

extern "C" {

CUresult cuInit(unsigned /*flags*/) {
  const std::scoped_lock lock(tables());
  if (const int error = injected(__func__, -1)) return static_cast<CUresult>(error);
  if (process().started_by != 0) return CUDA_SUCCESS;
  log_line("opened_by", program_invocation_short_name + std::string(" ") +
                            (std::getenv("CUDA_VISIBLE_DEVICES") != nullptr ? "narrowed" : "all"));
  if (shared().model.init_result != 0) return static_cast<CUresult>(shared().model.init_result);
  process().gpus = enumerate();
  const bool held = hold_driver();
  const auto unloaded = std::ranges::count_if(
      process().gpus, [&](int gpu) { return !held && !model_of(gpu).persistence; });
  sleep_until(now() + nanos(shared().model.init_seconds) +
              unloaded * nanos(shared().model.load_seconds));
  if (process().gpus.empty()) return CUDA_ERROR_NO_DEVICE;
  process().started_by = getpid();
  std::atexit(report_leaks);
  return CUDA_SUCCESS;
}

CUresult cuDriverGetVersion(int* version) {
  return enter(__func__, Needs::driver, [&] { *version = shared().model.cuda_version; });
}

CUresult cuGetErrorName(CUresult error, const char** name) {
  *name = error == CUDA_ERROR_OUT_OF_MEMORY ? "CUDA_ERROR_OUT_OF_MEMORY" : "a stand-in error";
  return CUDA_SUCCESS;
}

CUresult cuGetErrorString(CUresult error, const char** words) {
  thread_local std::array<char, 32> text{};
  std::snprintf(text.data(), text.size(), "number %d", static_cast<int>(error));
  *words = text.data();
  return CUDA_SUCCESS;
}

CUresult cuDeviceGetCount(int* count) {
  return enter(__func__, Needs::driver, [&] { *count = static_cast<int>(process().gpus.size()); });
}

CUresult cuDeviceGet(CUdevice* device, int ordinal) {
  return enter(__func__, Needs::driver, [&] {
    gpu_of(ordinal);
    *device = ordinal;
  });
}

CUresult cuDeviceGetName(char* name, int size, CUdevice device) {
  return enter(__func__, Needs::driver, [&] {
    const GpuModel& model = model_of(gpu_of(device));
    std::snprintf(name, size, "Stand-in %s%s", model.name.data(), model.mig ? " MIG 1g" : "");
  });
}

CUresult cuDeviceGetPCIBusId(char* text, int size, CUdevice device) {
  return enter(__func__, Needs::driver,
               [&] { std::snprintf(text, size, "0000:%02X:00.0", bus_of(gpu_of(device))); });
}

CUresult cuDeviceGetUuid_v2(CUuuid* uuid, CUdevice device) {
  return enter(__func__, Needs::driver, [&] {
    std::string digits = uuid_of(gpu_of(device), model_of(gpu_of(device)).mig);
    std::erase(digits, '-');
    for (std::size_t i = 0; i < 16; ++i) {
      uuid->bytes[i] = static_cast<char>(std::stoi(digits.substr(2 * i, 2), nullptr, 16));
    }
  });
}

CUresult cuDeviceTotalMem(std::size_t* bytes, CUdevice device) {
  return enter(__func__, Needs::driver, [&] { *bytes = model_of(gpu_of(device)).memory_bytes; });
}

CUresult cuDeviceGetAttribute(int* value, CUdevice_attribute attribute, CUdevice device) {
  return enter(__func__, Needs::driver, [&] {
    const GpuModel& model = model_of(gpu_of(device));
    const std::map<int, int> known{
        {CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MAJOR, model.major},
        {CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MINOR, model.minor},
        {CU_DEVICE_ATTRIBUTE_MULTIPROCESSOR_COUNT, model.multiprocessors},
        {CU_DEVICE_ATTRIBUTE_CLOCK_RATE, model.max_mhz * 1000},
        {CU_DEVICE_ATTRIBUTE_COMPUTE_MODE,
         model.exclusive ? CU_COMPUTEMODE_EXCLUSIVE_PROCESS : CU_COMPUTEMODE_DEFAULT},
        {CU_DEVICE_ATTRIBUTE_PAGEABLE_MEMORY_ACCESS_USES_HOST_PAGE_TABLES, 0},
        {CU_DEVICE_ATTRIBUTE_INTEGRATED, model.integrated ? 1 : 0},
        {CU_DEVICE_ATTRIBUTE_L2_CACHE_SIZE, static_cast<int>(model.l2_bytes)},
        // Copies reach 85% of such a bus, which moves 1024 bytes in a cycle.
        {CU_DEVICE_ATTRIBUTE_GLOBAL_MEMORY_BUS_WIDTH, 4096},
        {CU_DEVICE_ATTRIBUTE_MEMORY_CLOCK_RATE,
         static_cast<int>(model.memory_rate / 0.85 / 1024e3)},
        {133, model.health.mps},  // CU_DEVICE_ATTRIBUTE_MPS_ENABLED, from CUDA 12.3 on.
        {CU_DEVICE_ATTRIBUTE_DMA_BUF_SUPPORTED, model.dmabuf ? 1 : 0},
        {CU_DEVICE_ATTRIBUTE_CONCURRENT_MANAGED_ACCESS, 1}};
    if (!known.contains(attribute))
      forbid(CUDA_ERROR_INVALID_VALUE, "an attribute that is not modelled");
    *value = known.at(attribute);
  });
}

CUresult cuDeviceCanAccessPeer(int* can, CUdevice from, CUdevice to) {
  return enter(__func__, Needs::driver, [&] {
    *can = from != to && model_of(gpu_of(from)).peer_access && model_of(gpu_of(to)).peer_access;
  });
}

CUresult cuDevicePrimaryCtxRetain(CUcontext* handle, CUdevice device) {
  return enter(__func__, Needs::driver, [&] {
    const std::scoped_lock lock(tables());
    const int gpu = gpu_of(device);
    CUctx_st& context = process().contexts[gpu];
    if (context.references == 0) {
      if (state_of(gpu).lost) throw Refusal{CUDA_ERROR_UNKNOWN};
      if (model_of(gpu).exclusive &&
          (model_of(gpu).other_processes > 0 || !live_slots(gpu).empty())) {
        throw Refusal{CUDA_ERROR_DEVICE_UNAVAILABLE};
      }
      context.gpu = gpu;
      context.claim = claim_slot(gpu);
      ++state_of(gpu).contexts_made;
      sleep_until(wake(gpu, now()) + nanos(shared().model.context_seconds));
    }
    ++context.references;
    *handle = &context;
  });
}

CUresult cuDevicePrimaryCtxRelease(CUdevice device) {
  return enter(__func__, Needs::release, [&] {
    const std::scoped_lock lock(tables());
    CUctx_st& context = process().contexts[gpu_of(device)];
    if (context.references == 0) forbid(CUDA_ERROR_INVALID_CONTEXT, "a context was released twice");
    if (--context.references > 0) return;
    if (!context.spoiled.exchange(false) && !context.objects.empty())
      violation(std::to_string(context.objects.size()) + " objects leaked with their context");
    for (CUstream_st* stream : context.streams) stream->drain();
    while (!context.objects.empty()) destroy(&context, context.objects.begin()->first);
    for (CUctx_st& other : process().contexts) other.peers.erase(&context);
    context.sticky = CUDA_SUCCESS;
    context.peers.clear();
    close(context.claim.descriptor);
  });
}

CUresult cuDevicePrimaryCtxGetState(CUdevice device, unsigned* flags, int* active) {
  return enter(__func__, Needs::driver, [&] {
    const std::scoped_lock lock(tables());
    *flags = 0;
    *active = process().contexts[gpu_of(device)].references > 0;
  });
}

CUresult cuCtxPushCurrent(CUcontext context) {
  const CUresult result = enter(__func__, Needs::driver, [&] {
    const std::scoped_lock lock(tables());
    if (context->references == 0)
      forbid(CUDA_ERROR_INVALID_CONTEXT, "a released context was pushed");
    context_stack.push_back(context);
  });
  if (result != CUDA_SUCCESS) {
    context->spoiled = true;
    wind_down(context);
  }
  return result;
}

CUresult cuCtxPopCurrent(CUcontext* context) {
  return enter(__func__, Needs::release, [&] {
    if (context_stack.empty()) forbid(CUDA_ERROR_INVALID_CONTEXT, "no context to pop");
    *context = context_stack.back();
    context_stack.pop_back();
  });
}

CUresult cuCtxGetCurrent(CUcontext* context) {
  return enter(__func__, Needs::driver, [&] { *context = current(); });
}

CUresult cuCtxGetDevice(CUdevice* device) {
  return enter(__func__, Needs::driver, [&] {
    if (current() == nullptr) throw Refusal{CUDA_ERROR_INVALID_CONTEXT};
    const auto& gpus = process().gpus;
    *device = static_cast<CUdevice>(std::ranges::find(gpus, current()->gpu) - gpus.begin());
  });
}

CUresult cuCtxEnablePeerAccess(CUcontext peer, unsigned /*flags*/) {
  return enter(__func__, Needs::context, [&] {
    const std::scoped_lock lock(tables());
    if (!model_of(peer->gpu).peer_access || !model_of(current()->gpu).peer_access) {
      throw Refusal{CUDA_ERROR_PEER_ACCESS_UNSUPPORTED};
    }
    if (!current()->peers.insert(peer).second)
      throw Refusal{CUDA_ERROR_PEER_ACCESS_ALREADY_ENABLED};
  });
}

CUresult cuCtxDisablePeerAccess(CUcontext peer) {
  return enter(__func__, Needs::release, [&] {
    const std::scoped_lock lock(tables());
    if (current()->peers.erase(peer) == 0)
      forbid(CUDA_ERROR_PEER_ACCESS_NOT_ENABLED, "peer access was not enabled");
  });
}

}  // extern "C"
