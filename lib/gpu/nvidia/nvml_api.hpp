#pragma once

#include <nvml.h>

#include <array>

#include "gpu/nvidia/shared_library.hpp"

namespace nodegauge::gpu {

// The layouts of structures that the headers of CUDA 12.0 lack, or name otherwise.

/// nvmlConfComputeSystemState_t.
struct ConfidentialState {
  unsigned environment;
  unsigned feature;
  unsigned developer_tools;
};

/// nvmlSystemConfComputeSettings_v1_t.
struct ConfidentialSettings {
  unsigned version = sizeof(ConfidentialSettings) | 1U << 24U;
  ConfidentialState state{};
  unsigned multi_gpu_mode = 0;
};

/// nvmlGpuFabricInfo_t.
struct FabricInfo {
  std::array<unsigned char, 16> cluster;
  nvmlReturn_t status;
  unsigned clique;
  unsigned char state;
};

/// nvmlGpuFabricInfo_v2_t.
struct FabricInfoV2 {
  unsigned version = sizeof(FabricInfoV2) | 2U << 24U;
  FabricInfo info{};
  unsigned health_mask = 0;
};

// CUDA 13 marks as deprecated two calls whose successors driver 525 lacks.
#pragma GCC diagnostic push
#pragma GCC diagnostic ignored "-Wdeprecated-declarations"

struct NvmlApi {
  static constexpr nvmlReturn_t missing = NVML_ERROR_FUNCTION_NOT_FOUND;
  SharedLibrary library{"libnvidia-ml.so.1"};

  NODEGAUGE_ENTRY(init, nvmlInitWithFlags);
  NODEGAUGE_ENTRY(shutdown, nvmlShutdown);
  NODEGAUGE_ENTRY(driver_version, nvmlSystemGetDriverVersion);
  Entry<decltype(&nvmlErrorString), static_cast<const char*>(nullptr)> error_string{
      library, "nvmlErrorString"};

  NODEGAUGE_ENTRY(count, nvmlDeviceGetCount);
  NODEGAUGE_ENTRY(by_index, nvmlDeviceGetHandleByIndex);
  NODEGAUGE_ENTRY(by_pci, nvmlDeviceGetHandleByPciBusId);
  NODEGAUGE_ENTRY(by_uuid, nvmlDeviceGetHandleByUUID);

  NODEGAUGE_ENTRY(pci, nvmlDeviceGetPciInfo);
  NODEGAUGE_ENTRY(name, nvmlDeviceGetName);
  NODEGAUGE_ENTRY(uuid, nvmlDeviceGetUUID);
  NODEGAUGE_ENTRY(vbios, nvmlDeviceGetVbiosVersion);
  NODEGAUGE_ENTRY(mig_mode, nvmlDeviceGetMigMode);
  NODEGAUGE_ENTRY(persistence, nvmlDeviceGetPersistenceMode);
  NODEGAUGE_ENTRY(max_clock, nvmlDeviceGetMaxClockInfo);
  NODEGAUGE_ENTRY(power_limit, nvmlDeviceGetEnforcedPowerLimit);
  NODEGAUGE_ENTRY(default_power_limit, nvmlDeviceGetPowerManagementDefaultLimit);
  NODEGAUGE_ENTRY(card_gen, nvmlDeviceGetGpuMaxPcieLinkGeneration);
  NODEGAUGE_ENTRY(nvlink_state, nvmlDeviceGetNvLinkState);

  NODEGAUGE_ENTRY(pstate, nvmlDeviceGetPerformanceState);
  NODEGAUGE_ENTRY(clock, nvmlDeviceGetClockInfo);
  NODEGAUGE_ENTRY(link_gen, nvmlDeviceGetCurrPcieLinkGeneration);
  NODEGAUGE_ENTRY(link_width, nvmlDeviceGetCurrPcieLinkWidth);
  NODEGAUGE_ENTRY(replays, nvmlDeviceGetPcieReplayCounter);
  NODEGAUGE_ENTRY(power, nvmlDeviceGetPowerUsage);
  NODEGAUGE_ENTRY(temperature, nvmlDeviceGetTemperature);
  NODEGAUGE_ENTRY(throttle_reasons, nvmlDeviceGetCurrentClocksThrottleReasons);
  NODEGAUGE_ENTRY(ecc_errors, nvmlDeviceGetTotalEccErrors);
  NODEGAUGE_ENTRY(utilization, nvmlDeviceGetUtilizationRates);
  NODEGAUGE_ENTRY(memory, nvmlDeviceGetMemoryInfo_v2);
  NODEGAUGE_ENTRY(processes, nvmlDeviceGetComputeRunningProcesses);
  NODEGAUGE_ENTRY(graphics_processes, nvmlDeviceGetGraphicsRunningProcesses);
  NODEGAUGE_ENTRY(display_active, nvmlDeviceGetDisplayActive);
  NODEGAUGE_ENTRY(fields, nvmlDeviceGetFieldValues);

  /// The same library, for functions that a sound driver may lack. `selftest` does not ask for
  /// them.
  SharedLibrary optional{"libnvidia-ml.so.1"};
  template <class... Args>
  using Optional = Entry<nvmlReturn_t (*)(Args...), missing>;

  Optional<ConfidentialState*> confidential_state{optional, "nvmlSystemGetConfComputeState"};
  Optional<ConfidentialSettings*> confidential_settings{optional,
                                                        "nvmlSystemGetConfComputeSettings"};
  Optional<nvmlDevice_t, FabricInfo*> fabric{optional, "nvmlDeviceGetGpuFabricInfo"};
  Optional<nvmlDevice_t, FabricInfoV2*> fabric_v2{optional, "nvmlDeviceGetGpuFabricInfoV"};
  Optional<nvmlEventSet_t*> event_set_create{optional, "nvmlEventSetCreate"};
  Optional<nvmlEventSet_t> event_set_free{optional, "nvmlEventSetFree"};
  Optional<nvmlDevice_t, unsigned long long, nvmlEventSet_t> register_events{
      optional, "nvmlDeviceRegisterEvents"};
  Optional<nvmlEventSet_t, nvmlEventData_t*, unsigned> event_wait{optional, "nvmlEventSetWait_v2"};
  Optional<nvmlDevice_t, nvmlGpmSupport_t*> gpm_support{optional, "nvmlGpmQueryDeviceSupport"};
  Optional<nvmlGpmSample_t*> gpm_allocate{optional, "nvmlGpmSampleAlloc"};
  Optional<nvmlGpmSample_t> gpm_free{optional, "nvmlGpmSampleFree"};
  Optional<nvmlDevice_t, nvmlGpmSample_t> gpm_sample{optional, "nvmlGpmSampleGet"};
  Optional<nvmlGpmMetricsGet_t*> gpm_metrics{optional, "nvmlGpmMetricsGet"};
};

#pragma GCC diagnostic pop

const NvmlApi& nvml();

}  // namespace nodegauge::gpu
