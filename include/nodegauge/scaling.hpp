#pragma once

#include <cstdint>
#include <vector>

#include <nodegauge/measurement.hpp>
#include <nodegauge/session.hpp>

namespace nodegauge {

/// A part of a data-parallel step, or all of it.
enum class Stage {
  host,        ///< Preparing a batch on the CPU. Batches per second.
  transfer,    ///< Copying it in and out. Bytes per second.
  compute,     ///< The kernel. Floating-point operations per second.
  all_reduce,  ///< Summing a batch-sized buffer over all GPUs. Bus bandwidth.
  step,        ///< Host work, copy in, kernel and copy out in turn. Batches per second.
};

struct ScalingRequest {
  std::vector<GpuIndex> gpus;
  Stage stage = Stage::step;
  bool all_reduce_each_step = false;

  /// Processes need the program nodegauge-worker. A thread that is stuck in the driver or in NCCL
  /// cannot be ended, and keeps its GPU memory until the program exits.
  bool threads = false;
  bool bind = true;  ///< Each worker and its buffers are near its GPU.
  int workers_per_gpu = 1;

  bool strong = false;  ///< The GPUs split one batch, instead of each having its own.
  std::uint64_t batch_bytes = 16 << 20;
  int host_passes = 1;    ///< How often the CPU generates each batch.
  int gpu_rounds = 8192;  ///< Multiply-adds for each 8 bytes of a batch.
  int steps = 16;         ///< In one sample.
};

/// The total rate of all workers, from a common start to the last finish. The evidence holds
/// `per_gpu`, `straggler`, and `efficiency` against the first of the GPUs on its own.
Measurement measure_scaling(Session& session, const ScalingRequest& request);

}  // namespace nodegauge
