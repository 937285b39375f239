#pragma once

#include <string>
#include <string_view>

namespace nodegauge {

/// Why a case gave no figure. Results and `Error` hold its name.
struct ErrorCode {
  std::string_view name;
  std::string_view meaning;

  operator std::string() const { return std::string(name); }
  friend bool operator==(std::string_view code, const ErrorCode& known) {
    return code == known.name;
  }
};

namespace errors {

// Not available here.
inline constexpr ErrorCode no_gpu{"no_gpu", "The driver shows the job no GPU"};
inline constexpr ErrorCode no_gpu_support{"no_gpu_support", "Built without the CUDA Toolkit"};
inline constexpr ErrorCode no_driver{"no_driver", "No NVIDIA driver was found"};
inline constexpr ErrorCode driver_too_old{"driver_too_old", "The driver cannot run the kernels"};
inline constexpr ErrorCode no_nccl{"no_nccl", "NCCL could not be loaded"};
inline constexpr ErrorCode no_cublas{"no_cublas", "cuBLAS could not be loaded"};
inline constexpr ErrorCode nccl_setup{"nccl_setup", "A setting of the job kept NCCL from starting"};
inline constexpr ErrorCode no_peer_access{"no_peer_access", "Two GPUs cannot reach each other"};
inline constexpr ErrorCode no_verbs{"no_verbs",
                                    "libibverbs, or its driver for the port, is missing"};
inline constexpr ErrorCode no_port{"no_port", "The node has no InfiniBand or RoCE port"};
inline constexpr ErrorCode port_inactive{"port_inactive", "The port is not active"};
inline constexpr ErrorCode no_gpudirect{"no_gpudirect", "The port cannot reach the GPU's memory"};
inline constexpr ErrorCode no_worker{"no_worker", "One of nodegauge's programs is missing"};
inline constexpr ErrorCode unsupported{"unsupported", "The node lacks the feature"};

// Not the job's to use.
inline constexpr ErrorCode gpu_busy{"gpu_busy", "Another process is using the GPU"};
inline constexpr ErrorCode not_in_job{"not_in_job", "The part is outside the job's share"};
inline constexpr ErrorCode numa_not_allowed{"numa_not_allowed", "The job may not use that memory"};
inline constexpr ErrorCode misplaced{"misplaced", "A thread or pages could not be bound"};
inline constexpr ErrorCode no_memory{"no_memory", "The buffers exceed the job's memory"};
inline constexpr ErrorCode too_little_memory{"too_little_memory", "What fits would lie in a cache"};
inline constexpr ErrorCode locked_memory{"locked_memory", "The job may lock too little memory"};
inline constexpr ErrorCode job_limit{"job_limit",
                                     "A limit of the job, such as ulimit's, stopped it"};
inline constexpr ErrorCode no_space{"no_space", "Scratch files do not fit"};
inline constexpr ErrorCode read_only{"read_only", "Scratch files may not be written"};
inline constexpr ErrorCode no_files{"no_files", "There was nothing to read"};

// Left out.
inline constexpr ErrorCode time_limit{"time_limit", "It did not fit the time limit"};
inline constexpr ErrorCode interrupted{"interrupted", "The run was interrupted"};
inline constexpr ErrorCode suspended{"suspended", "The job was suspended each time that it ran"};
inline constexpr ErrorCode gave_up{"gave_up", "The same part had hung before"};
inline constexpr ErrorCode light_load{"light_load", "A watched job did not keep the GPU busy"};

// Wrong.
inline constexpr ErrorCode data_mismatch{"data_mismatch", "Other bytes came back than were sent"};
inline constexpr ErrorCode wrong_arithmetic{"wrong_arithmetic", "A GPU computed a wrong result"};
inline constexpr ErrorCode gpu_memory_errors{"gpu_memory_errors", "An uncorrectable memory error"};
inline constexpr ErrorCode bad_clock{"bad_clock", "A sample took no time"};
inline constexpr ErrorCode bad_rate{"bad_rate", "A file gives a rate that is no positive number"};
inline constexpr ErrorCode wrong{"wrong", "A check of selftest did not hold"};

// Broken.
inline constexpr ErrorCode driver_failed{"driver_failed", "The driver is there and does not start"};
inline constexpr ErrorCode cuda{"cuda", "A call of CUDA failed"};
inline constexpr ErrorCode nccl{"nccl", "A call of NCCL failed"};
inline constexpr ErrorCode rdma{"rdma", "An RDMA write ended with an error"};
inline constexpr ErrorCode tcp{"tcp", "A connection was refused or broke"};
inline constexpr ErrorCode gpu_lost{"gpu_lost", "The GPU no longer answers"};
inline constexpr ErrorCode allocation_refused{"allocation_refused", "Memory could not be had"};
inline constexpr ErrorCode io_error{"io_error", "A file could not be read or written"};
inline constexpr ErrorCode system{"system", "A call of the kernel failed"};
inline constexpr ErrorCode crashed{"crashed", "A suite's process died"};
inline constexpr ErrorCode worker_died{"worker_died", "A worker's process died"};
inline constexpr ErrorCode benchmark{"benchmark", "A program's own benchmark failed"};
inline constexpr ErrorCode no_output{"no_output", "Another tool could not be run on this node"};
inline constexpr ErrorCode tool_failed{"tool_failed", "Another tool reported a failure"};
inline constexpr ErrorCode stopped_short{"stopped_short", "Another tool's output ends in a test"};
inline constexpr ErrorCode slurm{"slurm", "A command of Slurm failed"};
inline constexpr ErrorCode no_figure{"no_figure", "A command was left with nothing to report"};

// Hung.
inline constexpr ErrorCode no_progress{"no_progress", "A step outlasted its time-out"};
inline constexpr ErrorCode gpu_hung{"gpu_hung", "Work on a GPU did not end"};
inline constexpr ErrorCode gate_timeout{"gate_timeout", "A GPU stopped waiting for queued work"};

}  // namespace errors
}  // namespace nodegauge
