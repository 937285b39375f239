// The stand-in libnvidia-ml.so.1.

#include <nvml.h>

#include <algorithm>
#include <cstdio>
#include <functional>
#include <span>

#include "standin/nvml_fields.hpp"
#include "standin/world.hpp"

using namespace nodegauge::standin;

struct nvmlDevice_st {
  int gpu;
  bool instance;
};

struct nvmlGpmSample_st {
  Nanos at = 0;
  Nanos active = 0;
};

struct nvmlEventSet_st {
  int gpu = -1;
  Nanos since = 0;
};

namespace {

std::atomic<int> clients = 0;
std::atomic<int> event_sets = 0;

nvmlDevice_t handle_of(int gpu, bool instance = false) {
  static auto handles = [] {
    std::array<nvmlDevice_st, 2UL * most_gpus> all{};
    for (int i = 0; i < 2 * most_gpus; ++i) all[i] = {i / 2, i % 2 == 1};
    return all;
  }();
  return &handles[2 * gpu + (instance ? 1 : 0)];
}

bool supports(std::string_view name) {
  const std::string listed = " " + std::string(shared().model.unsupported.data()) + " ";
  return listed.find(" " + std::string(name.substr(0, name.find("_v"))) + " ") == std::string::npos;
}

nvmlReturn_t enter(const char* function, int gpu) {
  if (clients == 0) {
    violation(std::string(function) + " without nvmlInit");
    return NVML_ERROR_UNINITIALIZED;
  }
  if (injected(function, gpu) != 0) return NVML_ERROR_UNKNOWN;
  if (!supports(function)) return NVML_ERROR_NOT_SUPPORTED;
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

/// At a share of full load. A real sensor never reads the same for long.
double milliwatts_at(int gpu, double busy) {
  const GpuModel& model = model_of(gpu);
  if (model.frozen_watts > 0) return 1000 * model.frozen_watts;
  const double idle = model.default_power_limit_watts / (stepped_down(gpu, now()) ? 15 : 5);
  const double full = model.power_share * model.power_limit_watts;
  return 1000 * (idle + busy * (full - idle)) - static_cast<double>(now() / 1000 % 397);
}

double instant_milliwatts(int gpu) {
  return milliwatts_at(gpu, now() - state_of(gpu).compute_until < nanos(0.02) ? 1 : 0);
}

/// From Ampere on, GA100 aside, the usual reading is the average of a second.
double usual_milliwatts(int gpu) {
  const GpuModel& model = model_of(gpu);
  const bool averages = 10 * model.major + model.minor > 80;
  return averages ? milliwatts_at(gpu, busy_share(gpu, 1)) : instant_milliwatts(gpu);
}

/// A context always takes some memory.
nvmlProcessInfo_t listed(int pid, std::uint64_t bytes) {
  return {.pid = static_cast<unsigned>(pid), .usedGpuMemory = std::max<std::uint64_t>(bytes, 1)};
}

constexpr int browser_pid = 3;

nvmlReturn_t list(std::vector<nvmlProcessInfo_t> found, unsigned* count,
                  nvmlProcessInfo_t* entries) {
  if (shared().model.in_container) found.clear();
  const bool fits = found.size() <= *count;
  *count = static_cast<unsigned>(found.size());
  if (!fits) return NVML_ERROR_INSUFFICIENT_SIZE;
  std::ranges::copy(found, entries);
  return NVML_SUCCESS;
}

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
  if (clients == 0 && event_sets > 0) violation("an event set outlived NVML");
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
  std::snprintf(text, size, "Stand-in %s", model_of(device->gpu).name.data());
  return enter(__func__, device->gpu);
}

nvmlReturn_t nvmlDeviceGetUUID(nvmlDevice_t device, char* text, unsigned size) {
  std::snprintf(text, size, "%s-%s", device->instance ? "MIG" : "GPU",
                uuid_of(device->gpu, device->instance).c_str());
  return enter(__func__, device->gpu);
}

nvmlReturn_t nvmlDeviceGetVbiosVersion(nvmlDevice_t device, char* text, unsigned size) {
  std::snprintf(text, size, "%s", "00.00.00.00.01");
  return enter(__func__, device->gpu);
}

nvmlReturn_t nvmlDeviceGetMigMode(nvmlDevice_t device, unsigned* mode, unsigned* pending) {
  ANSWER(mode, *pending = model.mig ? NVML_DEVICE_MIG_ENABLE : NVML_DEVICE_MIG_DISABLE);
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
  ANSWER(milliwatts, model.default_power_limit_watts * 1000);
}

nvmlReturn_t nvmlDeviceGetGpuMaxPcieLinkGeneration(nvmlDevice_t device, unsigned* gen) {
  ANSWER(gen, model.card_gen);
}

nvmlReturn_t nvmlDeviceGetNvLinkState(nvmlDevice_t device, unsigned link,
                                      nvmlEnableState_t* state) {
  if (model_of(device->gpu).nvlinks == 0 && !state_of(device->gpu).lost)
    return NVML_ERROR_NOT_SUPPORTED;
  if (link >= 18) return NVML_ERROR_INVALID_ARGUMENT;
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
  ANSWER(count, state_of(gpu).replays + count_of(model.health.pcie_replays, gpu));
}

nvmlReturn_t nvmlDeviceGetPowerUsage(nvmlDevice_t device, unsigned* milliwatts) {
  ANSWER(milliwatts, usual_milliwatts(gpu));
}

nvmlReturn_t nvmlDeviceGetFieldValues(nvmlDevice_t device, int count, nvmlFieldValue_t* fields) {
  if (const nvmlReturn_t error = enter(__func__, device->gpu)) return error;
  for (nvmlFieldValue_t& field : std::span(fields, count)) {
    const bool power = field.fieldId == 186 && supports("POWER_INSTANT");
    const int heat =
        field.fieldId == NVML_FI_DEV_MEMORY_TEMP ? model_of(device->gpu).memory_celsius : 0;
    field.nvmlReturn = power || heat > 0 ? NVML_SUCCESS : NVML_ERROR_NOT_SUPPORTED;
    field.valueType = NVML_VALUE_TYPE_UNSIGNED_INT;
    field.value.ullVal = ~0ULL;  // Whatever was not read is undefined.
    if (power) field.value.uiVal = static_cast<unsigned>(instant_milliwatts(device->gpu));
    if (heat > 0) field.value.uiVal = heat;
    if (const auto value =
            health_field(field, device->gpu, supports("nvmlDeviceGetTotalEccErrors"));
        value && supports("HEALTH_FIELDS")) {
      field.nvmlReturn = NVML_SUCCESS;
      field.valueType = NVML_VALUE_TYPE_UNSIGNED_LONG_LONG;
      field.value.ullVal = *value;
    }
  }
  return NVML_SUCCESS;
}

nvmlReturn_t nvmlDeviceGetDisplayActive(nvmlDevice_t device, nvmlEnableState_t* state) {
  ANSWER(state, model.display ? NVML_FEATURE_ENABLED : NVML_FEATURE_DISABLED);
}

nvmlReturn_t nvmlDeviceGetTemperature(nvmlDevice_t device, nvmlTemperatureSensors_t /*sensor*/,
                                      unsigned* celsius) {
  ANSWER(celsius, overheated(gpu, now()) ? 90 : model.celsius);
}

nvmlReturn_t nvmlDeviceGetCurrentClocksThrottleReasons(nvmlDevice_t device,
                                                       unsigned long long* reasons) {
  ANSWER(reasons, model.health.reasons_at_rest |
                      (!loaded(gpu)             ? nvmlClocksThrottleReasonGpuIdle
                       : overheated(gpu, now()) ? nvmlClocksThrottleReasonSwThermalSlowdown
                                                : model.throttle_reasons));
}

nvmlReturn_t nvmlDeviceGetTotalEccErrors(nvmlDevice_t device, nvmlMemoryErrorType_t type,
                                         nvmlEccCounterType_t counter, unsigned long long* count) {
  if (type != NVML_MEMORY_ERROR_TYPE_UNCORRECTED) ANSWER(count, 7);
  ANSWER(count, state_of(gpu).memory_errors + model.health.earlier_errors +
                    (counter == NVML_AGGREGATE_ECC ? model.health.lifetime_errors : 0));
}

nvmlReturn_t nvmlDeviceGetUtilizationRates(nvmlDevice_t device, nvmlUtilization_t* rates) {
  if (model_of(device->gpu).mig) return NVML_ERROR_NOT_SUPPORTED;
  rates->memory = 0;
  ANSWER(&rates->gpu, 100 * busy_share(gpu, shared().model.utilization_seconds));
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
  std::vector<nvmlProcessInfo_t> found(others, listed(1, model.others_memory_bytes));
  found.insert(found.end(), model.mapping_processes, {.pid = 2});
  if (model.health.mps) found.push_back(listed(5, 0));
  if (model.display) found.push_back(listed(browser_pid, model.others_memory_bytes / 4));
  for (const int slot : live_slots(device->gpu)) {
    const GpuState::Process& process = state_of(device->gpu).processes[slot];
    found.push_back(listed(process.pid, process.memory_bytes));
  }
  return list(found, count, entries);
}

nvmlReturn_t nvmlDeviceGetGraphicsRunningProcesses(nvmlDevice_t device, unsigned* count,
                                                   nvmlProcessInfo_t* entries) {
  if (const nvmlReturn_t error = enter(__func__, device->gpu)) return error;
  const GpuModel& model = model_of(device->gpu);
  if (!model.display) return list({}, count, entries);
  const std::uint64_t quarter = model.others_memory_bytes / 4;
  return list({listed(browser_pid, quarter), listed(4, 2 * quarter)}, count, entries);
}

nvmlReturn_t nvmlEventSetCreate(nvmlEventSet_t* set) {
  if (const nvmlReturn_t error = enter(__func__, -1)) return error;
  *set = new nvmlEventSet_st;
  ++event_sets;
  return NVML_SUCCESS;
}

nvmlReturn_t nvmlEventSetFree(nvmlEventSet_t set) {
  delete set;
  --event_sets;
  return enter(__func__, -1);
}

nvmlReturn_t nvmlDeviceRegisterEvents(nvmlDevice_t device, unsigned long long types,
                                      nvmlEventSet_t set) {
  if (const nvmlReturn_t error = enter(__func__, device->gpu)) return error;
  if (device->instance || types != nvmlEventTypeXidCriticalError) return NVML_ERROR_NOT_SUPPORTED;
  *set = {device->gpu, now()};
  return NVML_SUCCESS;
}

nvmlReturn_t nvmlEventSetWait_v2(nvmlEventSet_t set, nvmlEventData_t* event, unsigned timeout_ms) {
  if (const nvmlReturn_t error = enter(__func__, -1)) return error;
  if (set->gpu >= 0 && state_of(set->gpu).busy_until > set->since) {
    const auto& xids = model_of(set->gpu).health.xids;
    std::atomic<unsigned>& raised = state_of(set->gpu).health.xids_raised;
    if (unsigned next = raised;
        next < xids.size() && xids[next] != 0 && raised.compare_exchange_strong(next, next + 1)) {
      *event = {.device = handle_of(set->gpu),
                .eventType = nvmlEventTypeXidCriticalError,
                .eventData = xids[next]};
      return NVML_SUCCESS;
    }
  }
  sleep_until(now() + nanos(timeout_ms / 1e3));
  return NVML_ERROR_TIMEOUT;
}

nvmlReturn_t nvmlGpmQueryDeviceSupport(nvmlDevice_t device, nvmlGpmSupport_t* support) {
  if (support->version != NVML_GPM_SUPPORT_VERSION) return NVML_ERROR_ARGUMENT_VERSION_MISMATCH;
  ANSWER(&support->isSupportedDevice, model.reports_activity);
}

nvmlReturn_t nvmlGpmSampleAlloc(nvmlGpmSample_t* sample) {
  if (const nvmlReturn_t error = enter(__func__, -1)) return error;
  *sample = new nvmlGpmSample_st;
  return NVML_SUCCESS;
}

nvmlReturn_t nvmlGpmSampleFree(nvmlGpmSample_t sample) {
  delete sample;
  return enter(__func__, -1);
}

nvmlReturn_t nvmlGpmSampleGet(nvmlDevice_t device, nvmlGpmSample_t sample) {
  *sample = {now(), state_of(device->gpu).active};
  return enter(__func__, device->gpu);
}

nvmlReturn_t nvmlGpmMetricsGet(nvmlGpmMetricsGet_t* asked) {
  const Nanos span = asked->sample2->at - asked->sample1->at;
  if (asked->sample1->at == 0 || span <= nanos(0.1)) violation("two samples within 100 ms");
  const auto active = static_cast<double>(asked->sample2->active - asked->sample1->active);
  for (nvmlGpmMetric_t& metric : std::span(asked->metrics, asked->numMetrics)) {
    metric.nvmlReturn = NVML_SUCCESS;
    metric.value = metric.metricId == NVML_GPM_METRIC_SM_UTIL
                       ? std::min(100.0, 100 * active / static_cast<double>(span))
                       : 0;
  }
  return enter(__func__, -1);
}

// These have the types of the header, so that they check the layouts which the library declares.
#ifdef nvmlGpuFabricInfo_v2
nvmlReturn_t nvmlDeviceGetGpuFabricInfo(nvmlDevice_t device, nvmlGpuFabricInfo_t* fabric) {
  const HealthModel& health = model_of(device->gpu).health;
  fabric->state = health.fabric_state;
  fabric->status = static_cast<nvmlReturn_t>(health.fabric_status);
  return enter(__func__, device->gpu);
}

nvmlReturn_t nvmlDeviceGetGpuFabricInfoV(nvmlDevice_t device, nvmlGpuFabricInfoV_t* any_version) {
  auto* const fabric = reinterpret_cast<nvmlGpuFabricInfo_v2_t*>(any_version);
  if (fabric->version != nvmlGpuFabricInfo_v2) return NVML_ERROR_ARGUMENT_VERSION_MISMATCH;
  const HealthModel& health = model_of(device->gpu).health;
  fabric->state = health.fabric_state;
  fabric->status = static_cast<nvmlReturn_t>(health.fabric_status);
  fabric->healthMask = health.fabric_health;
  return enter(__func__, device->gpu);
}
#endif

#ifdef nvmlSystemConfComputeSettings_v1
nvmlReturn_t nvmlSystemGetConfComputeState(nvmlConfComputeSystemState_t* state) {
  *state = {.ccFeature = model_of(0).health.confidential ? 1U : 0U};
  return enter(__func__, -1);
}

nvmlReturn_t nvmlSystemGetConfComputeSettings(nvmlSystemConfComputeSettings_t* settings) {
  if (settings->version != nvmlSystemConfComputeSettings_v1)
    return NVML_ERROR_ARGUMENT_VERSION_MISMATCH;
  settings->ccFeature = model_of(0).health.confidential ? 1 : 0;
  settings->multiGpuMode = model_of(0).health.protected_pcie ? 1 : 0;
  return enter(__func__, -1);
}
#endif

}  // extern "C"
