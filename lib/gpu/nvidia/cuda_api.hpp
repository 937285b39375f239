#pragma once

#include <cuda.h>
#include <cudaTypedefs.h>

#include "gpu/nvidia/shared_library.hpp"

namespace nodegauge::gpu {

struct CudaApi {
  static constexpr CUresult missing = CUDA_ERROR_NOT_FOUND;
  SharedLibrary library{"libcuda.so.1"};

  NODEGAUGE_ENTRY(init, cuInit);
  NODEGAUGE_ENTRY(driver_version, cuDriverGetVersion);
  NODEGAUGE_ENTRY(error_name, cuGetErrorName);
  NODEGAUGE_ENTRY(error_string, cuGetErrorString);

  NODEGAUGE_ENTRY(device_count, cuDeviceGetCount);
  NODEGAUGE_ENTRY(device_get, cuDeviceGet);
  NODEGAUGE_ENTRY(device_name, cuDeviceGetName);
  NODEGAUGE_ENTRY(device_pci, cuDeviceGetPCIBusId);
  NODEGAUGE_ENTRY(device_memory, cuDeviceTotalMem);
  NODEGAUGE_ENTRY(device_attribute, cuDeviceGetAttribute);
  NODEGAUGE_ENTRY(can_access_peer, cuDeviceCanAccessPeer);

  NODEGAUGE_ENTRY(context_retain, cuDevicePrimaryCtxRetain);
  NODEGAUGE_ENTRY(context_release, cuDevicePrimaryCtxRelease);
  NODEGAUGE_ENTRY(context_state, cuDevicePrimaryCtxGetState);
  NODEGAUGE_ENTRY(context_push, cuCtxPushCurrent);
  NODEGAUGE_ENTRY(context_pop, cuCtxPopCurrent);
  NODEGAUGE_ENTRY(context_device, cuCtxGetDevice);
  NODEGAUGE_ENTRY(peer_enable, cuCtxEnablePeerAccess);
  NODEGAUGE_ENTRY(peer_disable, cuCtxDisablePeerAccess);

  NODEGAUGE_ENTRY(module_load, cuModuleLoadData);
  NODEGAUGE_ENTRY(module_unload, cuModuleUnload);
  NODEGAUGE_ENTRY(module_function, cuModuleGetFunction);
  NODEGAUGE_ENTRY(launch, cuLaunchKernel);

  NODEGAUGE_ENTRY(memory_info, cuMemGetInfo);
  NODEGAUGE_ENTRY(device_alloc, cuMemAlloc);
  NODEGAUGE_ENTRY(managed_alloc, cuMemAllocManaged);
  NODEGAUGE_ENTRY(device_free, cuMemFree);
  NODEGAUGE_ENTRY(host_alloc, cuMemHostAlloc);
  NODEGAUGE_ENTRY(host_free, cuMemFreeHost);
  NODEGAUGE_ENTRY(host_register, cuMemHostRegister);
  NODEGAUGE_ENTRY(host_unregister, cuMemHostUnregister);
  NODEGAUGE_ENTRY(host_device_pointer, cuMemHostGetDevicePointer);
  NODEGAUGE_ENTRY(memory_handle, cuMemGetHandleForAddressRange);
  NODEGAUGE_ENTRY(copy, cuMemcpyAsync);
  NODEGAUGE_ENTRY(copy_peer, cuMemcpyPeerAsync);

  NODEGAUGE_ENTRY(stream_create, cuStreamCreate);
  NODEGAUGE_ENTRY(stream_destroy, cuStreamDestroy);
  NODEGAUGE_ENTRY(stream_query, cuStreamQuery);
  NODEGAUGE_ENTRY(event_create, cuEventCreate);
  NODEGAUGE_ENTRY(event_destroy, cuEventDestroy);
  NODEGAUGE_ENTRY(event_record, cuEventRecord);
  NODEGAUGE_ENTRY(event_query, cuEventQuery);

  // The headers of CUDA 12 and 13 give these names to different versions. Each is fixed here to
  // one that all drivers from 525 on export. The second UUID call knows MIG instances.
  Entry<PFN_cuDeviceGetUuid_v11040, missing> device_uuid{library, "cuDeviceGetUuid_v2"};
  Entry<PFN_cuEventElapsedTime_v2000, missing> event_elapsed{library, "cuEventElapsedTime"};
  Entry<PFN_cuMemPrefetchAsync_v8000, missing> prefetch{library, "cuMemPrefetchAsync"};
};

/// Loads the library on first use, without starting the driver.
const CudaApi& cuda();

/// Throws the `Error` that fits `result`, which the function `name` returned.
[[noreturn]] void fail(CUresult result, const char* name);

template <class Function, class... Args>
void call(const Function& function, Args... args) {
  if (const CUresult result = function(args...); result != CUDA_SUCCESS)
    fail(result, function.name);
}

CUdevice device_at(int ordinal);

}  // namespace nodegauge::gpu
