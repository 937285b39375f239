// What a GPU's own multiprocessors, clocks and memory bus lead one to expect.

#include <algorithm>
#include <array>

#include "analysis/references/providers.hpp"
#include "schema/hardware.hpp"

namespace nodegauge::analysis {
namespace {

/// FP32 operations per second that the GPU could do at the clock that it had.
std::optional<double> fp32_peak(const Assessment& load) {
  const auto capability = parse_capability(load.gpu->compute_capability);
  const auto mhz = load.figure.number(evidence::sm_mhz);
  if (!capability || !(mhz > 0 && load.gpu->multiprocessors > 0)) return std::nullopt;
  return *mhz * 1e6 * *load.gpu->multiprocessors * fp32_flops_per_cycle(*capability);
}

/// Tegra and GB10 share the host's LPDDR, whose stated clock need not be half of its data rate.
bool is_integrated(const Gpu& gpu) {
  static constexpr std::array<std::string_view, 5> integrated{"7.2", "8.7", "10.1", "11.0", "12.1"};
  return std::ranges::find(integrated, gpu.compute_capability) != integrated.end();
}

}  // namespace

const Basis full_clock_basis{Reference::ceiling, "the full clock's",
                             "derived from the card's highest clock"};

// The clock is the measured one, so a card that its power limit holds down loses nothing here.
std::optional<Expectation> from_multiprocessors(const NodeFigures& /*node*/,
                                                const Assessment& reading) {
  static constexpr Basis basis{Reference::ceiling, "a healthy card's",
                               "derived from the multiprocessors and their measured clock"};
  // A loop of multiply-adds gives 0.93 of a B200's peak in ProjectPhysX's OpenCL benchmark. The
  // limits are guesses, and wide because our kernel has met no card.
  constexpr double healthy = 0.93;
  constexpr double warn = 0.65;
  constexpr double fail = 0.35;

  if (!reading.info->is(family::sustained) || reading.gpu == nullptr) return std::nullopt;
  auto peak = fp32_peak(reading);
  if (const auto share = reading.figure.number(evidence::share_of_peak); !peak && share > 0)
    peak = reading.figure.speed() / *share;
  if (!peak) return std::nullopt;
  return Expectation{&basis, healthy * *peak, warn, fail};
}

std::optional<Expectation> from_clock(const NodeFigures& /*node*/, const Assessment& reading) {
  if (reading.info->kind != Kind::gpu_compute || reading.gpu == nullptr) return std::nullopt;
  const auto clock = reading.figure.number(evidence::sm_mhz);
  if (!(clock > 0 && reading.gpu->max_sm_mhz > 0)) return std::nullopt;
  return Expectation{&full_clock_basis, reading.figure.speed() * *reading.gpu->max_sm_mhz / *clock};
}

std::optional<Expectation> from_tensor_cores(const NodeFigures& node, const Assessment& reading) {
  static constexpr Basis unlisted{
      Reference::ceiling, "the least expected",
      "a rule of thumb from the FP32 peak, as the table of parts has no tensor rate for this GPU",
      true};
  // cuBLAS gives 73 to 87% of the peak at best, in stas00/ml-engineering. The rest are guesses.
  constexpr double healthy_cublas = 0.7;
  constexpr double healthy_kernel = 0.9;
  // Our kernel's instruction does not reach the rate of those that Hopper and Blackwell added.
  constexpr double most_for_our_kernel = 10;
  constexpr double warn = 0.45;
  // Any card's tensor cores give twice its FP32 peak. The GTX 16 series has none, and pretends.
  constexpr double least_over_fp32 = 0.7;
  constexpr double least_on_turing = 0.2;

  if (reading.info->kind != Kind::gpu_tensor || reading.gpu == nullptr) return std::nullopt;
  const auto peak = fp32_peak(reading);
  if (!peak) return std::nullopt;
  const GpuPart* part = node.fleet.part(*reading.gpu);
  if (part == nullptr || !part->tensor_over_fp32) {
    if (parse_capability(reading.gpu->compute_capability)->major < 7) return std::nullopt;
    const bool turing = reading.gpu->compute_capability == "7.5";
    return Expectation{&unlisted, *peak * (turing ? least_on_turing : least_over_fp32), 1};
  }
  double times = healthy_cublas * *part->tensor_over_fp32;
  if (reading.info->plain) {
    const bool newer = parse_capability(reading.gpu->compute_capability)->major >= 9;
    times = healthy_kernel * std::min(*part->tensor_over_fp32, newer ? most_for_our_kernel : 1e6);
  }
  return Expectation{&part->basis, *peak * times, warn};
}

std::optional<Expectation> from_memory_bus(const NodeFigures& node, const Assessment& reading) {
  static constexpr Basis derived{Reference::ceiling, "a healthy card's",
                                 "derived from the memory's bus and highest clock"};
  static constexpr Basis unlisted{
      Reference::ceiling, "the least expected",
      "a rule of thumb from the multiprocessors, as the table of parts lacks this GPU", true};
  // Published runs reach 0.74 to 0.83 of the bus: see docs/references.md. The limits are guesses.
  constexpr double healthy = 0.8;
  constexpr double warn = 0.68;
  constexpr double fail = 0.5;
  // Half of what an L4 copies, which has the least of the listed parts.
  constexpr double least_per_multiprocessor = 2e9;
  // With less of the listed bandwidth, a card is not what its name says. A guess.
  constexpr double least_of_its_name = 0.66;

  if (reading.info->kind != Kind::gpu_memory || reading.gpu == nullptr) return std::nullopt;
  const Gpu& gpu = *reading.gpu;
  // A copy's bytes cross the bus twice, and only the kernel's figure counts both.
  const double counted = reading.info->is(family::device_copy) ? 0.5 : 1;
  const Basis* basis = &derived;
  double bus = 0;
  if (!is_integrated(gpu))
    bus = 2e6 * gpu.max_memory_mhz.value_or(0) * gpu.memory_bus_bits.value_or(0) / 8;
  const GpuPart* part = gpu.mig == true ? nullptr : node.fleet.part(gpu);
  double fails = gpu.mig == true ? 0 : fail;  // A slice shares its card with others.
  if (part != nullptr && part->memory_rate && !(bus > least_of_its_name * *part->memory_rate)) {
    if (bus > 0) fails *= bus / *part->memory_rate;
    basis = &part->basis;
    bus = *part->memory_rate;
  }
  if (!(bus > 0)) {
    return Expectation{&unlisted,
                       counted * least_per_multiprocessor * gpu.multiprocessors.value_or(0), 1};
  }
  const double leeway = beside_latency(reading, healthy * bus / 2);
  return Expectation{basis, counted * healthy * bus, warn * leeway, fails * leeway};
}

std::optional<Expectation> from_warm_gpu(const NodeFigures& node, const Assessment& reading) {
  static constexpr Basis basis{Reference::ceiling, "the ideal", "the same GPU when warm"};
  if (reading.info->kind != Kind::wake || reading.reference != Reference::none) return std::nullopt;
  const Assessment* warm =
      find_reading(node.readings, reading.info->id.with(id_key::idle_ms, 0), reading);
  if (warm == nullptr || warm == &reading) return std::nullopt;
  return Expectation{&basis, warm->figure.speed()};
}

std::optional<Expectation> from_usual_start(const NodeFigures& /*node*/,
                                            const Assessment& reading) {
  // Seconds. Guesses, above the 1 to 3 s a GPU that loading the driver is reported to take.
  constexpr double any_start = 8;
  constexpr double per_gpu = 3;
  if (reading.info->kind != Kind::cold_start || reading.figure.unit() != Unit::none)
    return std::nullopt;
  return at_least(1 / (any_start + per_gpu * gpus_installed(reading.run())));
}

}  // namespace nodegauge::analysis
