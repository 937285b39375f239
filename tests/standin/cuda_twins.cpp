// A CPU twin of each kernel: the same bytes, and a modelled time.

#include <cstring>

#include "gpu/kernel_args.hpp"
#include "standin/driver.hpp"

namespace nodegauge::standin {
namespace {

using namespace gpu;
using Work = CUstream_st::Work;

constexpr Nanos launch_time = 5'000;
constexpr double lanes = 128;

std::uint64_t* words_at(const Place& place) { return reinterpret_cast<std::uint64_t*>(place.data); }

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
  const double rate = own ? model_of(gpu).memory_rate : model_of(gpu).peer_rate;
  return compute(gpu, start, nanos(static_cast<double>(bytes) / rate));
}

Nanos arithmetic(int gpu, double operations, Nanos start) {
  const double rate = model_of(gpu).multiprocessors * lanes * mhz_at(gpu, start) * 1e6;
  return compute(gpu, start, launch_time + nanos(operations / rate));
}

Work twin(const GateArgs& args, CUstream_st& stream, unsigned /*threads*/) {
  const Place open = locate_for_kernel(args.open, 4);
  const Place timed_out = locate_for_kernel(args.timed_out, 4);
  ++stream.closed_gates;
  return [=, &stream](Nanos start) {
    const bool blind = model_of(stream.context->gpu).misses_gate;
    const std::atomic_ref flag(*reinterpret_cast<std::uint32_t*>(open.data));
    while ((flag == 0 || blind) && stream.context->winding_down == 0 &&
           now() - start < static_cast<Nanos>(args.timeout_ns)) {
      sleep_until(now() + 50'000);
    }
    if (flag == 0 || blind) std::atomic_ref(*reinterpret_cast<std::uint32_t*>(timed_out.data)) = 1;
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

Work twin(const PingArgs& args, CUstream_st& stream, unsigned /*threads*/) {
  const Place target = args.target != 0 ? locate_for_kernel(args.target, 8) : Place{};
  return [=, gpu = stream.context->gpu](Nanos start) {
    if (target.data != nullptr) *words_at(target) = args.value;
    return compute(gpu, start, launch_time);
  };
}

Work twin(const FillArgs& args, CUstream_st& stream, unsigned /*threads*/) {
  const Place target = locate_for_kernel(args.target, 8 * args.words);
  return [=, gpu = stream.context->gpu](Nanos start) {
    for (std::uint64_t i = 0; i < args.words; ++i) words_at(target)[i] = pattern_word(args.seed, i);
    return touch(gpu, target, args.words, false, start);
  };
}

Work twin(const CheckArgs& args, CUstream_st& stream, unsigned /*threads*/) {
  const Place source = locate_for_kernel(args.source, 8 * args.words);
  const Place count = locate_for_kernel(args.mismatches, 8);
  if (!count.on_device()) violation("atomics on host memory are not supported everywhere");
  return [=, gpu = stream.context->gpu](Nanos start) {
    for (std::uint64_t i = 0; i < args.words; ++i) {
      *words_at(count) += words_at(source)[i] != pattern_word(args.seed, i);
    }
    return touch(gpu, source, args.words, true, start);
  };
}

Work twin(const CopyArgs& args, CUstream_st& stream, unsigned /*threads*/) {
  const Place target = locate_for_kernel(args.target, 8 * args.words);
  const Place source = locate_for_kernel(args.source, 8 * args.words);
  return [=, gpu = stream.context->gpu](Nanos start) {
    std::memcpy(target.data, source.data, 8 * args.words);
    if (model_of(gpu).corrupts_copies && target.on_device() != source.on_device())
      target.data[0] ^= std::byte{4};
    return std::max(touch(gpu, source, args.words, true, start),
                    touch(gpu, target, args.words, false, start));
  };
}

Work twin(const TransformArgs& args, CUstream_st& stream, unsigned /*threads*/) {
  const Place target = locate_for_kernel(args.target, 8 * args.words);
  const Place source = locate_for_kernel(args.source, 8 * args.words);
  return [=, gpu = stream.context->gpu](Nanos start) {
    thread_local std::map<std::uint32_t, std::vector<std::uint64_t>> tables_by_rounds;
    auto& offsets = tables_by_rounds[args.rounds];
    while (offsets.size() < 256) offsets.push_back(transform_offset(offsets.size(), args.rounds));
    for (std::uint64_t i = 0; i < args.words; ++i) {
      words_at(target)[i] = words_at(source)[i] + offsets[words_at(source)[i] & 0xff];
    }
    if (model_of(gpu).corrupts_arithmetic) ++words_at(target)[0];
    return arithmetic(gpu, static_cast<double>(args.words) * args.rounds, start);
  };
}

Work twin(const BurnArgs& args, CUstream_st& stream, unsigned threads) {
  if (args.rounds % burn_unroll != 0)
    forbid(CUDA_ERROR_INVALID_VALUE, "the burn kernel would overshoot its rounds");
  if (threads > 1024U * model_of(stream.context->gpu).multiprocessors)
    violation("on some cards the burn kernel would need a second, uneven wave");
  const Place target = locate_for_kernel(args.target, sizeof(float) * threads);
  static std::mutex mutex;
  static std::map<std::uint32_t, std::vector<float>> by_rounds;
  const std::scoped_lock lock(mutex);
  auto& results = by_rounds[args.rounds];
  for (auto lane = static_cast<std::uint32_t>(results.size()); lane < burn_lanes; ++lane) {
    results.push_back(burn_result(lane, args.rounds));
  }
  return [=, gpu = stream.context->gpu](Nanos start) {
    auto* sums = reinterpret_cast<float*>(target.data);
    for (unsigned thread = 0; thread < threads; ++thread)
      sums[thread] = results[thread % burn_lanes];
    if (model_of(gpu).corrupts_arithmetic) sums[threads / 2] += 1;
    state_of(gpu).memory_errors += model_of(gpu).memory_errors_per_burn;
    return arithmetic(gpu, static_cast<double>(threads) * burn_chains * args.rounds, start);
  };
}

Work twin(const ClockArgs& args, CUstream_st& stream, unsigned /*threads*/) {
  const Place target = locate_for_kernel(args.target, sizeof(ClockReading) * args.count);
  return [=, gpu = stream.context->gpu](Nanos start) {
    const Nanos end = compute(gpu, start, Nanos{args.count} * args.interval_ns);
    busy_until(gpu, end);
    std::uint64_t cycles = 0;
    for (std::uint32_t i = 0; i < args.count; ++i) {
      const Nanos time = start + Nanos{i} * args.interval_ns;
      reinterpret_cast<ClockReading*>(target.data)[i] = {static_cast<std::uint64_t>(time), cycles};
      cycles += std::uint64_t{args.interval_ns} * mhz_at(gpu, time) / 1000;
    }
    return end;
  };
}

template <class... Args>
Twin find_among(const std::string& name) {
  const std::map<std::string, Twin> twins{
      {Args::kernel, [](CUstream_st& stream, const void* args, unsigned threads) {
         return twin(*static_cast<const Args*>(args), stream, threads);
       }}...};
  return twins.contains(name) ? twins.at(name) : nullptr;
}

}  // namespace

Twin find_twin(const std::string& name) {
  return find_among<GateArgs, PingArgs, FillArgs, CheckArgs, CopyArgs, TransformArgs, BurnArgs,
                    ClockArgs>(name);
}

}  // namespace nodegauge::standin
