#include <algorithm>
#include <cmath>
#include <map>
#include <set>
#include <tuple>

#include <nodegauge/scaling.hpp>

#include "base/errors.hpp"
#include "base/random.hpp"
#include "base/units.hpp"
#include "measure/attempt.hpp"
#include "measure/scaling/crew.hpp"
#include "measure/staging.hpp"

namespace nodegauge {
namespace measure::scaling {
namespace {

constexpr int rounds_per_case = 3;

bool uses_nccl(const ScalingRequest& request) {
  return request.stage == Stage::all_reduce ||
         (request.stage == Stage::step && request.all_reduce_each_step);
}

void validate(const ScalingRequest& request) {
  const auto require = [](bool condition, const char* rule) {
    if (!condition) throw UsageError(rule);
  };
  require(!request.gpus.empty() &&
              std::set(request.gpus.begin(), request.gpus.end()).size() == request.gpus.size(),
          "scaling needs one GPU or more, each named once");
  require(request.workers_per_gpu >= 1 && request.workers_per_gpu <= 8,
          "a GPU takes 1 to 8 workers");
  require(request.batch_bytes >= 4 * kib && request.batch_bytes <= 16 * gib,
          "a batch must be 4 KiB to 16 GiB");
  require(request.steps >= 1 && request.gpu_rounds >= 1, "steps and GPU rounds must be 1 or more");
  require(request.host_passes >= (request.stage == Stage::host ? 1 : 0),
          "there are too few host passes");
}

/// The room for one buffer of one worker. It is worked out once, for a worker on each of the job's
/// GPUs, so that all points of a curve do the same work.
struct Room : std::map<int, std::uint64_t> {};

std::uint64_t batch_bytes(Bench& bench, const ScalingRequest& request) {
  auto& rooms = bench.keep<Room>();
  if (!rooms.contains(request.workers_per_gpu)) {
    const auto& gpus = bench.node().gpus;
    std::uint64_t room = host_memory_budget() / (2 * gpus.size());
    for (const Gpu& gpu : gpus) {
      const std::uint64_t total = bench.identity(gpu.index).memory_bytes;
      const bool skipped = gpu.other_processes > 0 && !bench.options().force;
      const std::uint64_t used =
          skipped ? 0 : bench.monitor(gpu.index).usage().memory_bytes.value_or(0);
      room = std::min(room, (total - std::min(total, used)) / 16);
    }
    rooms[request.workers_per_gpu] = room / request.workers_per_gpu;
  }
  return shrink_to_fit(request.batch_bytes, rooms[request.workers_per_gpu]);
}

/// What one worker gets done in one step.
double work_of(const Workload& workload, double share_of_batch) {
  const auto bytes = static_cast<double>(workload.bytes);
  if (workload.stage == Stage::transfer) return 2 * bytes;
  if (workload.stage == Stage::compute)
    return bytes / 8 * workload.gpu_rounds * gpu::flops_per_churn;
  return workload.stage == Stage::all_reduce ? bytes : share_of_batch;
}

/// Each worker's time for one step, from the common start.
std::vector<double> run_round(Crew& crew, int steps, bool slow = false) {
  const Instant start = after(Seconds(0.002 + 2e-4 * static_cast<double>(crew.size())));
  const auto order = [&](int) {
    return Order{.kind = Order::Kind::run, .steps = steps, .start = start};
  };
  std::vector<double> times;
  for (const Reply& reply : crew.ask(order, "its steps", slow))
    times.push_back(Seconds(reply.finish - start).count() / steps);
  return times;
}

/// Returns whether all workers are bound.
bool prepare(Crew& crew, const Workload& workload) {
  const std::uint64_t seed = random_seed();
  const auto order = [&](int rank) {
    return Order{.kind = Order::Kind::prepare,
                 .rank = rank,
                 .ranks = static_cast<int>(crew.size()),
                 .workload = workload,
                 .seed = seed};
  };
  return std::ranges::all_of(crew.ask(order, "preparing its buffers"), &Reply::bound);
}

Facts describe_shares(const ScalingRequest& request, const std::vector<double>& times,
                      double work) {
  std::vector<int> indices;
  std::vector<double> rates;
  for (auto time = times.begin(); const GpuIndex gpu : request.gpus) {
    indices.push_back(gpu.value);
    rates.push_back(work * request.workers_per_gpu /
                    *std::max_element(time, time + request.workers_per_gpu));
    time += request.workers_per_gpu;
  }
  Facts evidence{{"gpus", indices}, {"per_gpu", rates}};
  if (rates.size() > 1)
    evidence.set("straggler", indices.at(std::ranges::min_element(rates) - rates.begin()));
  return evidence;
}

Measurement run_case(Bench& bench, const ScalingRequest& request) {
  bench.facts(request.gpus.front());
  if (uses_nccl(request) && request.workers_per_gpu > 1) {
    throw unavailable("unsupported", "NCCL takes one worker on each GPU");
  }
  const std::uint64_t batch = batch_bytes(bench, request);
  Crew& crew = bench.keep_workers<Crew>();
  crew.assemble(bench, request);
  const auto workers = static_cast<double>(crew.size());
  const Workload workload{.stage = request.stage,
                          .all_reduce = uses_nccl(request),
                          .bind = request.bind,
                          .bytes = (request.strong ? batch / crew.size() : batch) / 16 * 16,
                          .host_passes = request.host_passes,
                          .gpu_rounds = static_cast<std::uint32_t>(request.gpu_rounds)};
  const bool in_bytes = request.stage == Stage::transfer || request.stage == Stage::all_reduce;
  Measurement result{.unit = in_bytes ? Unit::bytes : Unit::items,
                     .params = {{"batch_bytes", batch},
                                {"host_passes", request.host_passes},
                                {"gpu_rounds", request.gpu_rounds},
                                {"steps", request.steps}}};
  if (workload.all_reduce) result.evidence.set("nccl_version", crew.connect());

  prepare(crew, workload);
  // NCCL connects its ranks and loads its kernels only in the first all-reduce.
  run_round(crew, std::min(request.steps, 2), workload.all_reduce);
  result.evidence.set("bound", prepare(crew, workload));
  std::vector<std::vector<double>> rounds;
  for (int round = 0; round < rounds_per_case; ++round) {
    result.seconds.push_back(std::ranges::max(rounds.emplace_back(run_round(crew, request.steps))));
  }
  crew.ask([](int) { return Order{.kind = Order::Kind::verify}; }, "checking its result");

  double work = work_of(workload, request.strong ? 1 / workers : 1);
  result.work = work * workers;
  if (request.stage == Stage::all_reduce) {
    // Bus bandwidth, as nccl-tests has it. For one rank that would be 0, so the plain rate stands.
    result.evidence.set("algorithm_bytes_per_second", work / *result.median_seconds());
    if (workers > 1) work *= 2 * (workers - 1) / workers;
    result.work = work;
  }
  const auto middle =
      std::ranges::find(result.seconds, *result.median_seconds()) - result.seconds.begin();
  result.evidence.merge(describe_shares(request, rounds.at(middle), work));
  return result;
}

/// The rates of single GPUs that have been measured, by all that decides them.
auto key_of(const ScalingRequest& r) {
  return std::tuple(r.gpus.front(), r.stage, r.threads, r.bind, r.workers_per_gpu, r.strong,
                    r.batch_bytes, r.host_passes, r.gpu_rounds, r.steps);
}
struct SingleRates : std::map<decltype(key_of({})), double> {};

Measurement with_efficiency(Bench& bench, const ScalingRequest& request) {
  Measurement result = run_case(bench, request);
  if (request.stage == Stage::all_reduce) return result;
  ScalingRequest alone = request;
  alone.gpus.resize(1);
  alone.all_reduce_each_step = false;
  auto& singles = bench.keep<SingleRates>();
  if (request.gpus.size() == 1 && !uses_nccl(request)) singles[key_of(alone)] = *result.rate();
  if (!singles.contains(key_of(alone))) singles[key_of(alone)] = *run_case(bench, alone).rate();
  const double ideal = singles[key_of(alone)] * static_cast<double>(request.gpus.size());
  result.evidence.set("efficiency", std::round(1000 * *result.rate() / ideal) / 1000);
  return result;
}

}  // namespace
}  // namespace measure::scaling

Measurement measure_scaling(Session& session, const ScalingRequest& request) {
  measure::scaling::validate(request);
  Measurement result =
      measure::attempt([&] { return measure::scaling::with_efficiency(session.bench(), request); });
  // Only after this failure is every worker known to be idle and well.
  const bool harmless = result.error == "no_nccl";
  if (!result.ok() && !harmless) session.bench().dismiss_workers();
  return result;
}

}  // namespace nodegauge
