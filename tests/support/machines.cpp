#include "support/machines.hpp"

// Links, clocks, power and start-up times are the real machines'. Memory and multiprocessors are
// scaled down. Where each figure comes from:
//
// [1] nvml.h of CUDA 12.9: power is averaged over 1 s, and utilisation over 1/6 to 1 s.
// [2] github.com/NVIDIA/cudf/issues/627: a DGX starts the driver in 0.08 s for one GPU.
// [3] github.com/NVIDIA/nvtrust/issues/113: about 0.5 s for an H100.
// [4] github.com/chsasank/device-benchmarks: an L4 copies 235 GB/s within its memory.
// [5] github.com/stas00/ml-engineering: an H100 has 18 NVLinks, and 376 GB/s to another.
// [6] github.com/Azure/AI-benchmarking-guide: an H100 copies 2.9 TB/s within its memory.
// [7] github.com/ProjectPhysX/FluidX3D: the memory bus of each card.
// [8] Users' reports: clocks under load at the power limit, and 14.2 GB/s on AWS p5.
//
// Whatever has no number beside it is a guess.

namespace nodegauge::test {
namespace {

using standin::GpuModel;

constexpr std::uint64_t power_cap_flag = 0x4;

template <std::size_t size>
void set_text(std::array<char, size>& target, std::string_view text) {
  target = {};
  text.copy(target.data(), size - 1);
}

struct Card {
  std::string_view name;
  int major;
  int minor;
  int gen;
  int max_mhz;
  int mhz;
  double watts;
  double memory_rate;
};

NodeSpec with_cards(int count, const Card& card) {
  NodeSpec spec = healthy_node(count);
  if (count == 1) spec.numa = {{0, "0-3"}};
  // Enough for copies of 16 MiB, from which size on they are held to their link's rate.
  spec.memory_available = 128 << 20;
  spec.model.utilization_seconds = 1;  // [1]
  spec.model.init_seconds = 0.08;      // [2]
  spec.model.context_seconds = 0.2;
  for (GpuModel& gpu : spec.model.gpus) {
    set_text(gpu.name, card.name);
    gpu.major = card.major;
    gpu.minor = card.minor;
    gpu.memory_bytes = 160 << 20;
    gpu.multiprocessors = 1;
    gpu.step_slowdown = count > 1 ? 6 : 1;
    gpu.card_gen = gpu.slot_gen = gpu.gen = card.gen;
    gpu.card_width = gpu.slot_width = gpu.width = 16;
    gpu.max_mhz = card.max_mhz;
    gpu.mhz = card.mhz;
    gpu.power_limit_watts = gpu.default_power_limit_watts = card.watts;
    gpu.memory_rate = card.memory_rate;
  }
  return spec;
}

void cap_power(GpuModel& gpu) {
  gpu.power_share = 1;
  gpu.throttle_reasons = power_cap_flag;
}

/// A card with display outputs drops to P8 when idle, and has neither ECC nor persistence.
void make_workstation(NodeSpec& spec) {
  GpuModel& gpu = spec.gpu(0);
  gpu.persistence = false;
  gpu.idle_after = 10;
  gpu.wake_seconds = 0.02;
  spec.model.driver_held = true;
  set_text(spec.model.unsupported, "nvmlDeviceGetTotalEccErrors nvmlDeviceGetMigMode");
}

NodeSpec l4_guest() {
  NodeSpec spec = with_cards(1, {"NVIDIA L4", 8, 9, 4, 2040, 1570, 72, 235e9});  // [4] [8]
  cap_power(spec.gpu(0));
  spec.gpu(0).width = spec.gpu(0).slot_width = 8;
  spec.is_virtual = spec.model.in_container = true;
  set_text(spec.model.unsupported, "POWER_INSTANT nvmlDeviceGetMigMode");
  return spec;
}

NodeSpec rtx6000_ada() {
  NodeSpec spec = with_cards(
      1, {"NVIDIA RTX 6000 Ada Generation", 8, 9, 4, 3105, 1800, 300, 0.85 * 960e9});  // [7] [8]
  cap_power(spec.gpu(0));
  make_workstation(spec);
  spec.gpu(0).celsius = 82;
  return spec;
}

NodeSpec geforce_desktop() {
  NodeSpec spec =
      with_cards(1, {"NVIDIA GeForce RTX 4060 Ti", 8, 9, 4, 3105, 2730, 160, 0.85 * 288e9});  // [7]
  make_workstation(spec);
  GpuModel& gpu = spec.gpu(0);
  gpu.width = 8;
  gpu.display = true;
  gpu.others_busy = 0.2;
  gpu.others_memory_bytes = 24 << 20;
  return spec;
}

NodeSpec h100_hgx() {
  NodeSpec spec =
      with_cards(8, {"NVIDIA H100 80GB HBM3", 9, 0, 5, 1980, 1980, 700, 2.9e12});  // [6]
  spec.numa = {{0, "0-15"}, {1, "16-31"}};
  spec.model.init_seconds = 0.5;  // [3]
  spec.model.context_seconds = 0.3;
  for (GpuModel& gpu : spec.model.gpus) {
    gpu.link_share = 0.87;
    gpu.nvlinks = 18;       // [5]
    gpu.peer_rate = 376e9;  // [5]
    gpu.power_share = 0.77;
    gpu.memory_celsius = 68;
    gpu.reports_activity = true;
  }
  return spec;
}

NodeSpec p5_guest() {
  NodeSpec spec = h100_hgx();
  spec.is_virtual = true;
  // Its fabric manager keeps the driver loaded, so a long start is not for lack of persistence.
  spec.model.driver_held = true;
  spec.model.init_seconds = 1.2;
  for (GpuModel& gpu : spec.model.gpus) {
    gpu.persistence = false;
    gpu.uplink_gen = 4;
    gpu.uplink_width = 8;
    gpu.link_share = 0.9;  // [8]
  }
  return spec;
}

}  // namespace

const std::vector<Machine>& machines() {
  static const std::vector<Machine> all{
      {"l4-guest", "An L4 at its power cap, on 8 lanes, in a container; only averaged power",
       l4_guest},
      {"rtx6000-ada", "A workstation's card at its power cap, which steps down when idle",
       rtx6000_ada},
      {"p5-guest", "Eight H100 behind narrower uplinks that a guest cannot see; a slow start",
       p5_guest},
      {"geforce-desktop", "An RTX 4060 Ti, wired for 8 lanes, that drives a desktop",
       geforce_desktop},
      {"h100-hgx", "Eight H100 with NVLink on two sockets", h100_hgx}};
  return all;
}

}  // namespace nodegauge::test
