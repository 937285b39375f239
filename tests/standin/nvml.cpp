// The stand-in libnvidia-ml.so.1.

#include <nvml.h>

#include <algorithm>
#include <cstdio>
#include <functional>

#include "standin/world.hpp"

using namespace nodegauge::standin;

struct nvmlDevice_st {
  int gpu;
  bool instance;
};

namespace {

std::atomic<int> clients = 0;

nvmlDevice_t handle_of(int gpu, bool instance = false) {
  static auto handles = [] {
    std::array<nvmlDevice_st, 2UL * most_gpus> all{};
    for (int i = 0; i < 2 * most_gpus; ++i) all[i] = {i / 2, i % 2 == 1};
    return all;
  }();
  return &handles[2 * gpu + (instance ? 1 : 0)];
}

nvmlReturn_t enter(const char* function, int gpu) {
  if (clients == 0) {
    violation(std::string(function) + " without nvmlInit");
    return NVML_ERROR_UNINITIALIZED;
  }
  if (injected(function, gpu) != 0) return NVML_ERROR_UNKNOWN;
  return gpu >= 0 && state_of(gpu).lost ? NVML_ERROR_GPU_IS_LOST : NVML_SUCCESS;
}

/// A question about a whole card.
template <class T, class Answer>
nvmlReturn_t answer(const char* function, nvmlDevice_t device, T* out, Answer value) {
  if (const nvmlReturn_t error = enter(function, device->gpu)) return error;
  if (device->instance) return NVML_ERROR_INVALID_ARGUMENT;
  *out = static_cast<T>(value(model_of(device->gpu), device->gpu));
  // Asking keeps a GPU from stepping down, as it does on some real ones.
  if (model_of(device->gpu).idle_after > 0 && !stepped_down(device->gpu, now()))
    busy_until(device->gpu, now());
  return NVML_SUCCESS;
}

bool loaded(int gpu) { return now() - state_of(gpu).compute_until < nanos(0.2); }

nvmlReturn_t find(const char* function, nvmlDevice_t* device,
                  const std::function<nvmlDevice_t(int)>& match) {
  if (const nvmlReturn_t error = enter(function, -1)) return error;
  for (int gpu = 0; gpu < shared().model.gpu_count; ++gpu) {
    nvmlDevice_t found = model_of(gpu).visible ? match(gpu) : nullptr;
    if (found == nullptr) continue;
    *device = found;
    return NVML_SUCCESS;
  }
  return NVML_ERROR_NOT_FOUND;
}

}  // namespace

#define ANSWER(out, value)   \
  return answer(             \
      __func__, device, out, \
      [&]([[maybe_unused]] const GpuModel& model, [[maybe_unused]] int gpu) { return value; })

extern "C" {

nvmlReturn_t nvmlInitWithFlags(unsigned /*flags*/) {
  if (injected(__func__, -1) != 0) return NVML_ERROR_UNKNOWN;
  if (shared().model.nvml_init_result != 0)
    return static_cast<nvmlReturn_t>(shared().model.nvml_init_result);
  ++clients;
  return NVML_SUCCESS;
}

/// For tests: how many initialisations have not been shut down.
int standin_nvml_clients() { return clients; }

nvmlReturn_t nvmlShutdown() {
  const nvmlReturn_t result = enter(__func__, -1);
  if (clients > 0) --clients;
  return result;
}

const char* nvmlErrorString(nvmlReturn_t result) {
  return result == NVML_ERROR_LIB_RM_VERSION_MISMATCH ? "Driver/library version mismatch"
                                                      : "a stand-in error";
}

nvmlReturn_t nvmlSystemGetDriverVersion(char* text, unsigned size) {
  std::snprintf(text, size, "stand-in");
  return enter(__func__, -1);
}

nvmlReturn_t nvmlDeviceGetCount(unsigned* count) {
  *count = 0;
  for (int gpu = 0; gpu < shared().model.gpu_count; ++gpu) *count += model_of(gpu).visible ? 1 : 0;
  return enter(__func__, -1);
}

nvmlReturn_t nvmlDeviceGetHandleByIndex(unsigned index, nvmlDevice_t* device) {
  return find(__func__, device, [&](int gpu) { return index-- == 0 ? handle_of(gpu) : nullptr; });
}

nvmlReturn_t nvmlDeviceGetHandleByPciBusId(const char* address, nvmlDevice_t* device) {
  const std::string text = address;
  const int bus = std::stoi(text.substr(text.find(':') + 1), nullptr, 16);
  return find(__func__, device,
              [&](int gpu) { return bus == bus_of(gpu) ? handle_of(gpu) : nullptr; });
}

nvmlReturn_t nvmlDeviceGetHandleByUUID(const char* uuid, nvmlDevice_t* device) {
  return find(__func__, device, [&](int gpu) {
    if (uuid == "MIG-" + uuid_of(gpu, true)) return handle_of(gpu, true);
    return uuid == "GPU-" + uuid_of(gpu, false) ? handle_of(gpu) : nullptr;
  });
}

nvmlReturn_t nvmlDeviceGetPciInfo(nvmlDevice_t device, nvmlPciInfo_t* pci) {
  *pci = {};
  std::snprintf(pci->busId, sizeof pci->busId, "00000000:%02X:00.0", bus_of(device->gpu));
  return enter(__func__, device->gpu);
}

nvmlReturn_t nvmlDeviceGetName(nvmlDevice_t device, char* text, unsigned size) {
  std::snprintf(text, size, "Stand-in GPU");
  return enter(__func__, device->gpu);
}

nvmlReturn_t nvmlDeviceGetUUID(nvmlDevice_t device, char* text, unsigned size) {
  std::snprintf(text, size, "%s-%s", device->instance ? "MIG" : "GPU",
                uuid_of(device->gpu, device->instance).c_str());
  return enter(__func__, device->gpu);
}

nvmlReturn_t nvmlDeviceGetMigMode(nvmlDevice_t device, unsigned* mode, unsigned* pending) {
  if (!model_of(device->gpu).mig) return NVML_ERROR_NOT_SUPPORTED;
  ANSWER(mode, *pending = NVML_DEVICE_MIG_ENABLE);
}

nvmlReturn_t nvmlDeviceGetPersistenceMode(nvmlDevice_t device, nvmlEnableState_t* mode) {
  ANSWER(mode, model.persistence ? NVML_FEATURE_ENABLED : NVML_FEATURE_DISABLED);
}

nvmlReturn_t nvmlDeviceGetMaxClockInfo(nvmlDevice_t device, nvmlClockType_t /*type*/,
                                       unsigned* mhz) {
  ANSWER(mhz, model.max_mhz);
}

nvmlReturn_t nvmlDeviceGetEnforcedPowerLimit(nvmlDevice_t device, unsigned* milliwatts) {
  ANSWER(milliwatts, model.power_limit_watts * 1000);
}

nvmlReturn_t nvmlDeviceGetPowerManagementDefaultLimit(nvmlDevice_t device, unsigned* milliwatts) {
  ANSWER(milliwatts, 300'000);
}

nvmlReturn_t nvmlDeviceGetGpuMaxPcieLinkGeneration(nvmlDevice_t device, unsigned* gen) {
  ANSWER(gen, model.card_gen);
}

nvmlReturn_t nvmlDeviceGetNvLinkState(nvmlDevice_t device, unsigned link,
                                      nvmlEnableState_t* state) {
  if (model_of(device->gpu).nvlinks == 0) return NVML_ERROR_NOT_SUPPORTED;
  if (link >= 12) return NVML_ERROR_INVALID_ARGUMENT;
  ANSWER(state,
         static_cast<int>(link) < model.nvlinks ? NVML_FEATURE_ENABLED : NVML_FEATURE_DISABLED);
}

nvmlReturn_t nvmlDeviceGetPerformanceState(nvmlDevice_t device, nvmlPstates_t* state) {
  ANSWER(state, stepped_down(gpu, now()) ? NVML_PSTATE_8 : NVML_PSTATE_0);
}

nvmlReturn_t nvmlDeviceGetClockInfo(nvmlDevice_t device, nvmlClockType_t type, unsigned* mhz) {
  ANSWER(mhz, type == NVML_CLOCK_SM ? mhz_at(gpu, now()) : stepped_down(gpu, now()) ? 400 : 2000);
}

nvmlReturn_t nvmlDeviceGetCurrPcieLinkGeneration(nvmlDevice_t device, unsigned* gen) {
  ANSWER(gen, stepped_down(gpu, now()) ? 1 : model.gen);
}

nvmlReturn_t nvmlDeviceGetCurrPcieLinkWidth(nvmlDevice_t device, unsigned* width) {
  ANSWER(width, model.width);
}

nvmlReturn_t nvmlDeviceGetPcieReplayCounter(nvmlDevice_t device, unsigned* count) {
  ANSWER(count, state_of(gpu).replays.load());
}

nvmlReturn_t nvmlDeviceGetPowerUsage(nvmlDevice_t device, unsigned* milliwatts) {
  ANSWER(milliwatts, 1000 * (stepped_down(gpu, now())
                                 ? 20
                                 : 60 + busy_share(gpu) * (0.9 * model.power_limit_watts - 60)));
}

nvmlReturn_t nvmlDeviceGetTemperature(nvmlDevice_t device, nvmlTemperatureSensors_t /*sensor*/,
                                      unsigned* celsius) {
  ANSWER(celsius, overheated(gpu, now()) ? 90 : model.celsius);
}

nvmlReturn_t nvmlDeviceGetCurrentClocksThrottleReasons(nvmlDevice_t device,
                                                       unsigned long long* reasons) {
  ANSWER(reasons, !loaded(gpu)             ? nvmlClocksEventReasonGpuIdle
                  : overheated(gpu, now()) ? nvmlClocksEventReasonSwThermalSlowdown
                                           : model.throttle_reasons);
}

nvmlReturn_t nvmlDeviceGetTotalEccErrors(nvmlDevice_t device, nvmlMemoryErrorType_t type,
                                         nvmlEccCounterType_t /*counter*/,
                                         unsigned long long* count) {
  ANSWER(count,
         type == NVML_MEMORY_ERROR_TYPE_UNCORRECTED ? state_of(gpu).memory_errors.load() : 7);
}

nvmlReturn_t nvmlDeviceGetUtilizationRates(nvmlDevice_t device, nvmlUtilization_t* rates) {
  if (model_of(device->gpu).mig) return NVML_ERROR_NOT_SUPPORTED;
  rates->memory = 0;
  ANSWER(&rates->gpu, 100 * busy_share(gpu));
}

nvmlReturn_t nvmlDeviceGetMemoryInfo_v2(nvmlDevice_t device, nvmlMemory_v2_t* memory) {
  if (memory->version != nvmlMemory_v2) return NVML_ERROR_ARGUMENT_VERSION_MISMATCH;
  if (model_of(device->gpu).mig != device->instance) return NVML_ERROR_NO_PERMISSION;
  memory->total = model_of(device->gpu).memory_bytes;
  memory->used = used_bytes(device->gpu);
  memory->free = memory->total - memory->used;
  return enter(__func__, device->gpu);
}

nvmlReturn_t nvmlDeviceGetComputeRunningProcesses(nvmlDevice_t device, unsigned* count,
                                                  nvmlProcessInfo_t* entries) {
  if (const nvmlReturn_t error = enter(__func__, device->gpu)) return error;
  const GpuModel& model = model_of(device->gpu);
  // A whole card with MIG also lists the processes of its other instances.
  const int others = model.other_processes + (model.mig && !device->instance ? 2 : 0);
  // A context always takes some memory.
  const auto used = [](std::uint64_t bytes) { return std::max<unsigned long long>(bytes, 1); };
  std::vector<nvmlProcessInfo_t> found(
      others, {.pid = 1, .usedGpuMemory = used(model.others_memory_bytes)});
  found.insert(found.end(), model.mapping_processes, {.pid = 2});
  for (const int slot : live_slots(device->gpu)) {
    const GpuState::Process& process = state_of(device->gpu).processes[slot];
    found.push_back(
        {.pid = static_cast<unsigned>(process.pid), .usedGpuMemory = used(process.memory_bytes)});
  }
  const bool fits = found.size() <= *count;
  *count = static_cast<unsigned>(found.size());
  if (!fits) return NVML_ERROR_INSUFFICIENT_SIZE;
  std::copy(found.begin(), found.end(), entries);
  return NVML_SUCCESS;
}

}  // extern "C"
