#pragma once

#include <array>
#include <cstdint>

#include <nodegauge/scaling.hpp>

#include "base/clock.hpp"
#include "base/pci_address.hpp"
#include "gpu/all_reduce.hpp"

// What a scaling case and its workers say to each other: whole structs over a packet socket, in the
// same way for processes and for threads.

namespace nodegauge::measure::scaling {

inline constexpr int worker_descriptor = 3;

/// What a worker does in each step of one case.
struct Workload {
  Stage stage = Stage::step;
  bool all_reduce = false;
  bool bind = true;
  std::uint64_t bytes = 0;
  int host_passes = 0;
  std::uint32_t gpu_rounds = 0;
};

struct Order {
  enum class Kind {
    open,        ///< Make a context on `pci`, which is on the NUMA node `numa`, or -1.
    name_group,  ///< Answer with a new group id.
    join,        ///< Become `rank` of `ranks` in `group`.
    prepare,     ///< Set up `workload` on the data `seed`, and spoil earlier results.
    run,         ///< Take `steps` steps from `start` on.
    verify,
    quit,
  };

  Kind kind = Kind::quit;
  PciAddress pci;
  int numa = -1;
  gpu::GroupId group{};
  int rank = 0;
  int ranks = 1;
  Workload workload;
  std::uint64_t seed = 0;
  int steps = 0;
  Instant start;
};

struct Reply {
  bool final = true;  ///< Otherwise only a sign of life.
  Status status = Status::ok;
  std::array<char, 32> error{};
  std::array<char, 400> reason{};
  Instant finish;
  gpu::GroupId group{};
  int nccl_version = 0;
  bool bound = false;
};

/// Both return false if the other end has gone, or is of another version.
bool send_packet(int socket, const void* data, std::size_t bytes);
bool receive_packet(int socket, void* data, std::size_t bytes);

/// A worker's life: follows orders from `socket` until told to quit, or left alone.
void serve_orders(int socket);

/// The same as a process: `nodegauge-worker scaling`.
int serve_scaling();

}  // namespace nodegauge::measure::scaling
