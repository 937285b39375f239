#pragma once

#include <array>
#include <atomic>
#include <cstdint>

#include "standin/health_model.hpp"

// The node that the stand-in CUDA, NVML and NCCL libraries present. It lives in the file `model`
// of the folder NODEGAUGE_STANDIN, which every process maps, so they all see the same GPUs.
//
// The node is scaled down, by default to a few MiB on each GPU and links of 200 MB/s, so that
// modelled waits and not the test machine's cores decide the figures. They are never measurements.

namespace nodegauge::standin {

inline constexpr int most_gpus = 16;
inline constexpr int most_processes = 32;

struct GpuModel {
  std::array<char, 48> name{"GPU"};  ///< It follows "Stand-in ".
  int major = 9;
  int minor = 0;
  int numa = 0;         ///< -1 for unknown.
  int root_port = 0;    ///< GPUs with the same number share an uplink of one link's rate.
  bool visible = true;  ///< Within the job's allocation.
  bool exclusive = false;
  bool mig = false;
  int card = -1;  ///< If not -1: this is a further MIG instance of that GPU's card.
  bool persistence = true;
  bool peer_access = true;
  bool dmabuf = true;
  bool reports_activity = false;  ///< It has NVML's GPU performance monitoring.
  int nvlinks = 0;
  int other_processes = 0;
  int mapping_processes = 0;  ///< NVML lists them, but they have no context and no memory here.
  std::uint64_t memory_bytes = 6 << 20;
  std::uint64_t l2_bytes = 16 << 10;
  bool integrated = false;  ///< Its memory is the host's.
  std::uint64_t others_memory_bytes = 0;
  double others_busy = 0;  ///< The share of the time that others' kernels take.
  bool display = false;    ///< The others are a desktop's, of which one has a compute context too.
  int multiprocessors = 2;
  double step_slowdown = 1;  ///< Stretches a step's kernel, so that it outweighs the host's work.

  int card_gen = 1;
  int card_width = 1;
  int slot_gen = 1;
  int slot_width = 1;
  int gen = 1;  ///< As trained.
  int width = 1;
  int uplink_width = 0;     ///< If not 0: the root port's link has trained to this instead.
  int uplink_gen = 0;       ///< The same.
  double link_share = 0.8;  ///< Of the line rate, for pinned copies.
  double pageable_share = 0.5;
  double idle_neighbour_share = 1;  ///< Of the pageable rate, while another GPU is stepped down.
  int replays_per_copy = 0;
  double memory_rate = 2e9;  ///< Bytes read and written in a second.
  double memory_share = 1;   ///< Of that rate, while the bus and clock that it reports stay.
  double peer_rate = 4e8;

  int max_mhz = 1000;
  int mhz = 1000;               ///< Under load.
  double arithmetic_share = 1;  ///< Of the FP32 and tensor rates at that clock.
  double power_limit_watts = 300;
  double default_power_limit_watts = 300;
  double power_share = 0.9;  ///< Of its limit, under load.
  double frozen_watts = 0;   ///< If not 0: all that its sensor ever reads.
  int celsius = 60;
  int memory_celsius = 0;              ///< If not 0: it has that sensor.
  std::uint64_t throttle_reasons = 0;  ///< NVML's bits, shown under load.
  double overheat_after = 0;           ///< If not 0: the clock halves after so long a load.
  int memory_errors_per_burn = 0;
  bool burn_meets_bad_memory = false;  ///< An uncorrectable error, which spoils the context.

  double idle_after = 0;  ///< If not 0: it steps down after so many idle seconds.
  double wake_seconds = 0.05;
  double ramp_seconds = 0.1;
  int idle_mhz = 200;

  bool corrupts_copies = false;  ///< Those to and from the host.
  bool corrupts_sums = false;
  bool corrupts_arithmetic = false;  ///< One thread of its last multiprocessor, in every launch.
  bool corrupts_tensor = false;      ///< The same, on the tensor cores only.
  bool miscomputes_alike = false;    ///< Every warp gets the same wrong result.
  int upset_launch = 0;              ///< If not 0: that launch of the tensor kernel alone is wrong.
  bool has_own_product = false;      ///< cuBLAS gives it another result than others, every time.
  std::int64_t stuck_word = -1;      ///< If not -1: bit 5 of that word of a sweep is always set.
  bool drops_peer_copies = false;
  bool hangs_peer_copies = false;
  bool misses_gate = false;  ///< It never sees the host open a gate.

  HealthModel health;

  double achieved_memory_rate() const { return memory_rate * memory_share; }
};

/// An InfiniBand port, which is "mlx5_N" on the bus 0x40 + N.
struct PortModel {
  bool active = true;
  int root_port = 0;  ///< As a GPU's.
  int numa = 0;
  double gigabits = 12;
  int lanes = 4;
  int gen = 1;  ///< Of its PCIe link, which is built for 8 lanes.
  int width = 8;
  double share = 0.92;  ///< Of the slower of wire and PCIe link.
  bool peermem = true;  ///< A plain registration takes a GPU's address.
  bool corrupts = false;
  bool stops_answering = false;
  int symbol_errors_per_connection = 0;
};

/// Makes calls of the driver go wrong.
struct Fault {
  /// `pause` holds the caller up for 50 ms, as a CPU quota would, and then lets the call succeed.
  enum class Action { none, error, lose_gpu, hang, crash, pause };

  Action action = Action::none;
  std::array<char, 64> call{};  ///< Without its version suffix: "cuMemAlloc".
  int gpu = -1;                 ///< Only while this GPU's context is current.
  int code = 999;               ///< Of an error.
  std::int64_t skip = 0;        ///< How many matching calls pass first.
  std::int64_t times = INT64_MAX;
};

/// What in the job's surroundings keeps NCCL from starting.
enum class NcclObstacle { none, small_shm, remove_ipc };

struct NodeModel {
  int gpu_count = 0;
  std::array<GpuModel, most_gpus> gpus{};
  int port_count = 0;
  std::array<PortModel, most_gpus> ports{};
  double network_rate = 1e8;  ///< Of an all-reduce with other nodes.
  bool nccl_on_sockets = false;
  int cuda_version = 12020;
  int init_result = 0;       ///< What cuInit returns.
  int nvml_init_result = 0;  ///< What nvmlInit returns.
  double init_seconds = 0;
  double load_seconds = 0;   ///< More for each GPU without persistence, unless the driver is held.
  bool driver_held = false;  ///< By a daemon or a display. Any process of the test holds it too.
  double context_seconds = 0;
  double utilization_seconds = 0.1;     ///< What NVML's utilisation is the average of.
  bool in_container = false;            ///< NVML lists no process at all.
  std::array<char, 256> unsupported{};  ///< NVML's functions, and "POWER_INSTANT", between spaces.
  std::array<int, 3> cublas_version{12, 9, 1};
  double event_clock_factor = 1;
  NcclObstacle nccl_obstacle = NcclObstacle::none;
  bool logs_every_call = false;  ///< Otherwise each process logs only its first of each function.
  Fault fault;
};

/// Times are nanoseconds of CLOCK_MONOTONIC.
struct GpuState {
  std::array<std::atomic<std::int64_t>, 2> link_until;    ///< To the GPU, and from it.
  std::array<std::atomic<std::int64_t>, 2> uplink_until;  ///< Of the root port of this number.
  std::atomic<std::int64_t> compute_until;
  std::atomic<std::int64_t> busy_until;
  std::atomic<std::int64_t> active;  ///< The sum of kernels' times, by their share of the GPU.
  std::atomic<std::int64_t> load_began;
  std::atomic<std::int64_t> woke_at;
  std::atomic<std::int64_t> replays;
  std::atomic<std::int64_t> memory_errors;
  std::atomic<std::int64_t> contexts_made;
  std::atomic<std::int64_t> tensor_launches;
  std::atomic<bool> lost;
  HealthState health;
  /// A slot is taken while its byte of the file `locks` is locked, which a death undoes.
  struct Process {
    std::atomic<int> pid;
    std::atomic<std::int64_t> memory_bytes;
  };
  std::array<Process, most_processes> processes;
  /// The nanoseconds of kernels in each of the latest tenths of a second.
  struct Tenth {
    std::atomic<std::int64_t> number;
    std::atomic<std::int64_t> busy;
  };
  std::array<Tenth, 64> tenths;
};

struct Shared {
  NodeModel model;
  std::array<GpuState, most_gpus> gpus;
  std::atomic<std::int64_t> fault_matches;
};

/// GPUs sit on these buses, behind root ports on bus 0.
constexpr int bus_of(const NodeModel& node, int gpu) {
  return 0x10 + (node.gpus.at(gpu).card >= 0 ? node.gpus.at(gpu).card : gpu);
}

}  // namespace nodegauge::standin
