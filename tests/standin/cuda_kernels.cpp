// Launches. The bytes come from kernels.cu, run on the CPU, and the time from the model.

#include <numeric>
#include <string_view>
#include <vector>

#include "gpu/kernel_args.hpp"
#include "standin/driver.hpp"

namespace nodegauge::standin {
namespace {

using namespace gpu;
using Work = CUstream_st::Work;

constexpr Nanos launch_time = 5'000;
constexpr double lanes = 128;

std::uint64_t* words_at(const Place& place) { return reinterpret_cast<std::uint64_t*>(place.data); }

Address host_address(const void* data) { return reinterpret_cast<Address>(data); }

/// One thread at a time would stride over a large buffer and miss every cache. A kernel that covers
/// its data with any grid gets the smallest there.
Grid affordable(Grid grid, std::uint64_t words) { return words > (1 << 17) ? Grid{} : grid; }

/// The end of a kernel's reading or writing of `place`, wherever that is.
Nanos touch(int gpu, const Place& place, std::uint64_t words, bool reading, Nanos start) {
  const std::size_t bytes = 8 * words;
  Allocation& allocation = *place.allocation;
  if (allocation.kind == Allocation::Kind::pinned)
    return cross_link(gpu, reading, start, bytes, 0.95);
  if (allocation.kind == Allocation::Kind::managed && !allocation.on_gpu.exchange(true)) {
    return cross_link(gpu, true, start, bytes, 0.4);
  }
  const bool own = allocation.context->gpu == gpu;
  const double rate = own ? model_of(gpu).achieved_memory_rate() : model_of(gpu).peer_rate;
  return compute(gpu, start, nanos(static_cast<double>(bytes) / rate));
}

/// The cycles of all multiprocessors that this process gets in a second.
double cycle_rate(int gpu, Nanos time) {
  const GpuModel& model = model_of(gpu);
  return 1e6 * model.multiprocessors * mhz_at(gpu, time) * model.arithmetic_share *
         (1 - model.others_busy / 2);
}

Nanos arithmetic(int gpu, double operations, Nanos start) {
  return compute(gpu, start, launch_time + nanos(operations / lanes / cycle_rate(gpu, start)));
}

/// Dense FP16 operations, summed in FP32, in a multiprocessor's cycle.
double tensor_peak(const GpuModel& model) {
  if (model.major == 7) return 1024;
  if (model.major == 8 && model.minor == 0) return 2048;
  if (model.major == 9) return 4096;
  if (model.major == 10) return 8192;
  return std::string_view(model.name.data()).find("GeForce") != std::string_view::npos ? 512 : 1024;
}

Work launch(const GateArgs& args, CUstream_st& stream, Grid /*grid*/) {
  const Place open = locate_for_kernel(args.open, 4);
  const Place timed_out = locate_for_kernel(args.timed_out, 4);
  ++stream.closed_gates;
  return [=, &stream](Nanos start) {
    // The kernel sees copies of the flags, kept up as it reads the timer: to the thread sanitizer,
    // its volatile accesses would be races.
    std::uint32_t seen_open = 0;
    std::uint32_t gave_up = 0;
    const auto wall_ns = [&] {
      const std::atomic_ref flag(*reinterpret_cast<std::uint32_t*>(open.data));
      const bool opened = flag != 0 && !model_of(stream.context->gpu).misses_gate;
      seen_open = opened || stream.context->winding_down > 0 ? 1 : 0;
      if (seen_open == 0) sleep_until(now() + 50'000);
      return now();
    };
    run_kernel(GateArgs{host_address(&seen_open), host_address(&gave_up), args.timeout_ns},
               {wall_ns});
    if (gave_up != 0) std::atomic_ref(*reinterpret_cast<std::uint32_t*>(timed_out.data)) = 1;
    --stream.closed_gates;
    // The gates that one flag opens all open at the same modelled time, however late their threads.
    static std::mutex mutex;
    static std::map<std::byte*, Nanos> opened;
    const std::scoped_lock lock(mutex);
    Nanos& moment = opened[open.data];
    if (moment < start) moment = now();
    return moment;
  };
}

Work launch(const PingArgs& args, CUstream_st& stream, Grid /*grid*/) {
  const Place target = args.target != 0 ? locate_for_kernel(args.target, 8) : Place{};
  return [=, gpu = stream.context->gpu](Nanos start) {
    run_kernel(PingArgs{host_address(target.data), args.value});
    return compute(gpu, start, launch_time);
  };
}

Work launch(const FillArgs& args, CUstream_st& stream, Grid grid) {
  const Place target = locate_for_kernel(args.target, 8 * args.words);
  return [=, gpu = stream.context->gpu](Nanos start) {
    run_kernel(FillArgs{host_address(target.data), args.words, args.seed},
               affordable(grid, args.words));
    return touch(gpu, target, args.words, false, start);
  };
}

template <class Args>
  requires requires(Args args) { args.mismatches; }
Work launch(Args args, CUstream_st& stream, Grid grid) {
  const Place source = locate_for_kernel(args.source, 8 * args.words);
  const Place count = locate_for_kernel(args.mismatches, 8);
  if (!count.on_device()) violation("atomics on host memory are not supported everywhere");
  args.source = host_address(source.data);
  args.mismatches = host_address(count.data);
  return [=, gpu = stream.context->gpu](Nanos start) {
    run_kernel(args, affordable(grid, args.words));
    return touch(gpu, source, args.words, true, start);
  };
}

Work launch(const CopyArgs& args, CUstream_st& stream, Grid grid) {
  const Place target = locate_for_kernel(args.target, 8 * args.words);
  const Place source = locate_for_kernel(args.source, 8 * args.words);
  return [=, gpu = stream.context->gpu](Nanos start) {
    run_kernel(CopyArgs{host_address(target.data), host_address(source.data), args.words}, grid);
    if (model_of(gpu).corrupts_copies && target.on_device() != source.on_device())
      target.data[0] ^= std::byte{4};
    return std::max(touch(gpu, source, args.words, true, start),
                    touch(gpu, target, args.words, false, start));
  };
}

/// Thousands of rounds on each word are too slow here, so the kernel runs once for each low byte.
void transform_by_table(const TransformArgs& args) {
  thread_local std::map<std::uint32_t, std::vector<std::uint64_t>> by_rounds;
  std::vector<std::uint64_t>& table = by_rounds[args.rounds];
  if (table.empty()) {
    table.resize(256);
    std::iota(table.begin(), table.end(), 0);
    const Address all = host_address(table.data());
    run_kernel(TransformArgs{all, all, table.size(), args.rounds}, {});
  }
  const auto* source = reinterpret_cast<const std::uint64_t*>(args.source);
  auto* target = reinterpret_cast<std::uint64_t*>(args.target);
  for (std::uint64_t i = 0; i < args.words; ++i) {
    target[i] = (source[i] & ~0xffULL) + table[source[i] & 0xff];
  }
}

Work launch(const TransformArgs& args, CUstream_st& stream, Grid grid) {
  const Place target = locate_for_kernel(args.target, 8 * args.words);
  const Place source = locate_for_kernel(args.source, 8 * args.words);
  return [=, gpu = stream.context->gpu](Nanos start) {
    const TransformArgs here{host_address(target.data), host_address(source.data), args.words,
                             args.rounds};
    args.words* args.rounds < 100'000 ? run_kernel(here, grid) : transform_by_table(here);
    if (model_of(gpu).corrupts_arithmetic) ++words_at(target)[0];
    return arithmetic(
        gpu, static_cast<double>(args.words) * args.rounds * model_of(gpu).step_slowdown, start);
  };
}

/// What each warp of a self-checking kernel adds to its tally. All do the same, so the kernel runs
/// once for each set of inputs, with one warp.
template <class Args>
Tally one_warp(const Place& inputs, std::size_t bytes, std::uint32_t rounds) {
  static auto& mutex = *new std::mutex;
  static auto& known = *new std::map<std::pair<std::uint32_t, std::string>, Tally>;
  const std::scoped_lock lock(mutex);
  const auto [entry, is_new] =
      known.try_emplace({rounds, std::string(reinterpret_cast<const char*>(inputs.data), bytes)});
  if (is_new) {
    run_kernel(Args{host_address(inputs.data), host_address(&entry->second), rounds},
               {1, warp_threads});
  }
  return entry->second;
}

/// Deals the blocks out to the multiprocessors, whose numbers here have gaps, as they may.
void add_tallies(int gpu, const Place& place, Tally warp, Grid grid, bool one_is_wrong) {
  const GpuModel& model = model_of(gpu);
  if (model.miscomputes_alike) warp = {warp.warps, warp_threads, 0x5bad};
  auto* const tallies = reinterpret_cast<Tally*>(place.data);
  const auto of_multiprocessor = [&](unsigned index) -> Tally& {
    return tallies[index + index / 2];
  };
  const std::uint64_t warps = grid.threads / warp_threads;
  for (unsigned block = 0; block < grid.blocks; ++block) {
    Tally& tally = of_multiprocessor(block % model.multiprocessors);
    tally.warps += warps * warp.warps;
    tally.wrong_threads += warps * warp.wrong_threads;
    tally.differences += warps * warp.differences;
  }
  if (!one_is_wrong) return;
  Tally& faulty = of_multiprocessor(model.multiprocessors - 1);
  ++faulty.wrong_threads;
  ++faulty.differences;
}

Place locate_tallies(Address tallies, Grid grid) {
  if (grid.threads % warp_threads != 0) forbid(CUDA_ERROR_INVALID_VALUE, "a part of a warp");
  const Place place = locate_for_kernel(tallies, tally_count * sizeof(Tally));
  if (!place.on_device()) violation("atomics on host memory are not supported everywhere");
  return place;
}

void meet_bad_memory(CUctx_st& context) {
  const GpuModel& model = model_of(context.gpu);
  if (model.burn_meets_bad_memory) context.sticky = CUDA_ERROR_ECC_UNCORRECTABLE;
  state_of(context.gpu).memory_errors += model.memory_errors_per_burn;
}

Work launch(const BurnArgs& args, CUstream_st& stream, Grid grid) {
  const unsigned threads = grid.blocks * grid.threads;
  if (args.rounds % burn_unroll != 0 || args.rounds > most_burn_rounds)
    forbid(CUDA_ERROR_INVALID_VALUE, "rounds that the burn kernel is not written for");
  if (threads > 1024U * model_of(stream.context->gpu).multiprocessors)
    violation("on some cards the burn kernel would need a second, uneven wave");
  constexpr std::size_t bytes = sizeof(std::uint32_t) * burn_lanes;
  const Place expected = locate_for_kernel(args.expected, bytes);
  const Place tallies = locate_tallies(args.tallies, grid);
  return [=, context = stream.context](Nanos start) {
    add_tallies(context->gpu, tallies, one_warp<BurnArgs>(expected, bytes, args.rounds), grid,
                model_of(context->gpu).corrupts_arithmetic);
    meet_bad_memory(*context);
    return arithmetic(context->gpu, static_cast<double>(threads) * burn_chains * args.rounds,
                      start);
  };
}

Work launch(const TensorArgs& args, CUstream_st& stream, Grid grid) {
  if (model_of(stream.context->gpu).major < 7)
    forbid(CUDA_ERROR_INVALID_VALUE, "the tensor kernel does nothing before Volta");
  if (args.problem % 32 != 0)
    forbid(CUDA_ERROR_MISALIGNED_ADDRESS, "tiles need 32 bytes' alignment");
  const Place problem = locate_for_kernel(args.problem, sizeof(TensorProblem));
  const Place tallies = locate_tallies(args.tallies, grid);
  return [=, context = stream.context](Nanos start) {
    const int gpu = context->gpu;
    const GpuModel& model = model_of(gpu);
    const bool upset = ++state_of(gpu).tensor_launches == model.upset_launch;
    add_tallies(gpu, tallies, one_warp<TensorArgs>(problem, sizeof(TensorProblem), args.rounds),
                grid, model.corrupts_arithmetic || model.corrupts_tensor || upset);
    meet_bad_memory(*context);
    const double warps = static_cast<double>(grid.blocks) * grid.threads / warp_threads;
    // From Hopper on, the peak takes instructions that only one architecture has.
    return tensor_arithmetic(gpu, warps * args.rounds * flops_per_tensor_round,
                             model.major >= 9 ? 0.6 : 0.9, start + launch_time);
  };
}

Work launch(FillMatrixArgs args, CUstream_st& stream, Grid grid) {
  const Place target = locate_for_kernel(args.target, 8 * args.words);
  args.target = host_address(target.data);
  return [=, gpu = stream.context->gpu](Nanos start) {
    run_kernel(args, affordable(grid, 4 * args.words));
    return touch(gpu, target, args.words, false, start);
  };
}

Work launch(const DigestArgs& args, CUstream_st& stream, Grid grid) {
  const Place source = locate_for_kernel(args.source, 8 * args.words);
  const Place sum = locate_for_kernel(args.sum, 8);
  if (!sum.on_device()) violation("atomics on host memory are not supported everywhere");
  return [=, gpu = stream.context->gpu](Nanos start) {
    run_kernel(DigestArgs{host_address(source.data), args.words, host_address(sum.data)},
               affordable(grid, 4 * args.words));
    return touch(gpu, source, 2 * args.words, true, start);
  };
}

Work launch(SweepArgs args, CUstream_st& stream, Grid grid) {
  const Place memory = locate_for_kernel(args.memory, 8 * args.words);
  const Place report = locate_for_kernel(args.report, sizeof(SweepReport));
  if (!report.on_device()) violation("atomics on host memory are not supported everywhere");
  args.memory = host_address(memory.data);
  args.report = host_address(report.data);
  return [=, gpu = stream.context->gpu](Nanos start) {
    run_kernel(args, affordable(grid, args.words));
    const std::uint64_t stuck = model_of(gpu).stuck_word - args.first;
    if (stuck < args.words) words_at(memory)[stuck] |= 1U << 5;
    const int accesses = args.pass == SweepArgs::Pass::check_and_invert ? 2 : 1;
    return touch(gpu, memory, accesses * args.words, true, start);
  };
}

Work launch(const ClockArgs& args, CUstream_st& stream, Grid /*grid*/) {
  const Place target = locate_for_kernel(args.target, sizeof(ClockReading) * args.count);
  return [=, gpu = stream.context->gpu](Nanos start) {
    busy_until(gpu, start + Nanos{args.count} * args.interval_ns);
    // The modelled timer ticks at each look, some twenty times in an interval.
    const Nanos tick = args.interval_ns / 20 + 1;
    Nanos time = start;
    std::uint64_t cycles = 0;
    const auto wall_ns = [&] {
      cycles += tick * mhz_at(gpu, time) / 1000;
      return time += tick;
    };
    run_kernel(ClockArgs{host_address(target.data), args.count, args.interval_ns},
               {wall_ns, [&] { return cycles; }});
    constexpr double one_block = 0.1;  // Of a real card, about what NCCL's kernels take.
    return compute(gpu, start, time - start, one_block);
  };
}

template <class... Args>
Launch find_among(const std::string& name) {
  const std::map<std::string, Launch> kernels{
      {Args::kernel, [](CUstream_st& stream, const void* args, Grid grid) {
         return launch(*static_cast<const Args*>(args), stream, grid);
       }}...};
  return kernels.contains(name) ? kernels.at(name) : nullptr;
}

}  // namespace

Nanos tensor_arithmetic(int gpu, double flops, double share, Nanos start) {
  const double rate = share * tensor_peak(model_of(gpu)) * cycle_rate(gpu, start);
  return compute(gpu, start, nanos(flops / rate));
}

Launch find_kernel(const std::string& name) {
  return find_among<GateArgs, PingArgs, FillArgs, CheckArgs, CheckSumArgs, CopyArgs, TransformArgs,
                    BurnArgs, TensorArgs, FillMatrixArgs, DigestArgs, SweepArgs, ClockArgs>(name);
}

}  // namespace nodegauge::standin
