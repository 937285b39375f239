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
#include "measure/scaling/rank_pool.hpp"
#include "measure/staging.hpp"
#include "node/cpu_wait.hpp"
#include "schema/schema.hpp"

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
struct Room : std::map<std::pair<int, bool>, std::uint64_t> {};

std::uint64_t batch_bytes(SessionState& state, const ScalingRequest& request) {
  auto& rooms = state.keep<Room>();
  // Sums alone take two buffers on each GPU, and none on the host.
  const bool sums_only = request.stage == Stage::all_reduce;
  const std::pair key(request.workers_per_gpu, sums_only);
  if (!rooms.contains(key)) {
    const auto& gpus = state.node().gpus;
    std::uint64_t room = sums_only ? UINT64_MAX : host_memory_budget() / (2 * gpus.size());
    for (const Gpu& gpu : gpus) {
      const std::uint64_t total = state.identity(gpu.index).memory_bytes;
      const bool skipped = gpu.other_processes > 0 && !state.options().force;
      const std::uint64_t used =
          skipped ? 0 : state.monitor(gpu.index).usage().memory_bytes.value_or(0);
      room = std::min(room, (total - std::min(total, used)) / (sums_only ? 4 : 16));
    }
    rooms[key] = room / request.workers_per_gpu;
  }
  return shrink_to_fit(request.batch_bytes, rooms[key]);
}

/// What one worker gets done in one step.
double work_of(const Workload& workload, double share_of_batch) {
  const auto bytes = static_cast<double>(workload.bytes);
  if (workload.stage == Stage::transfer) return 2 * bytes;
  if (workload.stage == Stage::compute)
    return bytes / 8 * workload.gpu_rounds * gpu::flops_per_churn;
  return workload.stage == Stage::all_reduce ? bytes : share_of_batch;
}

/// Returns whether all workers are bound.
bool prepare(RankPool& pool, const Workload& workload) {
  const std::uint64_t seed = random_seed() >> 11U;  // It reaches the workers as a double.
  const auto order = [&](int rank) {
    return WorkerCommand{.kind = WorkerCommand::Kind::prepare,
                         .rank = rank,
                         .ranks = static_cast<int>(pool.size()),
                         .workload = workload,
                         .seed = seed};
  };
  return std::ranges::all_of(pool.ask(order, "preparing its buffers"), &WorkerReply::bound);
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
  Facts evidence{evidence::gpus(indices), evidence::per_gpu(rates)};
  if (rates.size() > 1)
    evidence::straggler.set(evidence, indices.at(std::ranges::min_element(rates) - rates.begin()));
  return evidence;
}

/// Why NCCL did not start, by the number of ranks. Each try costs a driver start for each worker.
struct NcclRefusals : std::map<std::size_t, Error> {};

void require_nccl_fits(SessionState& state, const ScalingRequest& request) {
  if (request.workers_per_gpu > 1) {
    throw unavailable(errors::unsupported, "NCCL takes one worker on each GPU");
  }
  const auto is_mig = [&](GpuIndex gpu) { return state.facts(gpu).mig == true; };
  if (request.gpus.size() > 1 && std::ranges::any_of(request.gpus, is_mig)) {
    throw unavailable(errors::unsupported, "NCCL does not join MIG instances");
  }
  const auto& refusals = state.keep<NcclRefusals>();
  if (!refusals.empty() && refusals.begin()->first <= request.gpus.size()) {
    throw Error(refusals.begin()->second);
  }
}

/// Threads share the session's contexts, so that none is made twice.
void ready_contexts(SessionState& state, const ScalingRequest& request) {
  for (const GpuIndex gpu : request.gpus) {
    if (request.threads && !state.is_open(gpu)) state.open(gpu);
  }
  state.release_all_but(request.threads ? request.gpus : std::vector<GpuIndex>{});
}

Measurement run_case(SessionState& state, const ScalingRequest& request) {
  state.facts(request.gpus.front());
  if (uses_nccl(request)) require_nccl_fits(state, request);
  ready_contexts(state, request);
  const std::uint64_t batch = batch_bytes(state, request);
  RankPool& pool = state.keep_workers<RankPool>();
  pool.assemble(state, request);
  const auto workers = static_cast<double>(pool.size());
  const Workload workload{.stage = request.stage,
                          .all_reduce = uses_nccl(request),
                          .bind = request.bind,
                          .bytes = (request.strong ? batch / pool.size() : batch) / 16 * 16,
                          .host_passes = request.host_passes,
                          .gpu_rounds = static_cast<std::uint32_t>(request.gpu_rounds)};
  const bool in_bytes = request.stage == Stage::transfer || request.stage == Stage::all_reduce;
  Measurement result{.unit = in_bytes ? Unit::bytes : Unit::items,
                     .params = {param::batch_bytes(batch),
                                param::host_passes(request.host_passes),
                                param::gpu_rounds(request.gpu_rounds),
                                {"steps", request.steps}}};
  if (workload.all_reduce) evidence::nccl_version.set(result.evidence, pool.connect());

  prepare(pool, workload);
  // NCCL connects its ranks and loads its kernels only in the first all-reduce.
  pool.run_steps(std::min(request.steps, 2), workload.all_reduce);
  evidence::bound.set(result.evidence, prepare(pool, workload));
  std::vector<Round> rounds;
  for (int round = 0; round < rounds_per_case; ++round) {
    result.seconds.push_back(
        std::ranges::max(rounds.emplace_back(pool.run_steps(request.steps)).times));
  }
  pool.ask([](int) { return WorkerCommand{.kind = WorkerCommand::Kind::verify}; },
           "checking its result");

  double work = work_of(workload, request.strong ? 1 / workers : 1);
  result.work = work * workers;
  if (request.stage == Stage::all_reduce) {
    // Bus bandwidth, as nccl-tests has it. For one rank that would be 0, so the plain rate stands.
    evidence::algorithm_bytes_per_second.set(result.evidence, work / *result.median_seconds());
    if (workers > 1) work *= 2 * (workers - 1) / workers;
    result.work = work;
  }
  const auto middle =
      std::ranges::find(result.seconds, *result.median_seconds()) - result.seconds.begin();
  result.evidence.merge(describe_shares(request, rounds.at(middle).times, work));
  evidence::cpu_wait.set(
      result.evidence,
      node::wait_for_others(rounds.at(middle).cpu_wait, pool.size(), state.host().job.cpus.size()));
  return result;
}

/// The rates of single GPUs that have been measured, by all that decides them.
auto key_of(const ScalingRequest& r) {
  return std::tuple(r.gpus.front(), r.stage, r.threads, r.bind, r.workers_per_gpu, r.strong,
                    r.batch_bytes, r.host_passes, r.gpu_rounds, r.steps);
}
struct SingleRates : std::map<decltype(key_of({})), double> {};

Measurement with_efficiency(SessionState& state, const ScalingRequest& request) {
  Measurement result = run_case(state, request);
  if (request.stage == Stage::all_reduce) return result;
  ScalingRequest alone = request;
  alone.gpus.resize(1);
  alone.all_reduce_each_step = false;
  auto& singles = state.keep<SingleRates>();
  if (request.gpus.size() == 1 && !uses_nccl(request)) singles[key_of(alone)] = *result.rate();
  if (!singles.contains(key_of(alone))) singles[key_of(alone)] = *run_case(state, alone).rate();
  const double ideal = singles[key_of(alone)] * static_cast<double>(request.gpus.size());
  evidence::efficiency.set(result.evidence, std::round(1000 * *result.rate() / ideal) / 1000);
  return result;
}

}  // namespace
}  // namespace measure::scaling

Measurement measure_scaling(Session& session, const ScalingRequest& request) {
  measure::scaling::validate(request);
  Measurement result =
      measure::attempt([&] { return measure::scaling::with_efficiency(session.state(), request); });
  // Only after these is every worker known to be idle and well.
  bool harmless = result.error == errors::no_nccl;
  if (result.error == errors::nccl_setup) {
    auto& refusals = session.state().keep<measure::scaling::NcclRefusals>();
    harmless = !refusals.empty() && refusals.begin()->first <= request.gpus.size();
    refusals.try_emplace(request.gpus.size(), result.error, result.reason, result.status);
  }
  if (!result.ok() && !harmless) session.state().dismiss_workers();
  return result;
}

}  // namespace nodegauge
