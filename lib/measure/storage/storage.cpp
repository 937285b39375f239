#include <nodegauge/storage.hpp>

#include "base/units.hpp"
#include "measure/attempt.hpp"
#include "measure/storage/dataset.hpp"
#include "measure/storage/file_reads.hpp"
#include "measure/storage/limits.hpp"
#include "measure/storage/sampler.hpp"
#include "measure/storage/tree_walk.hpp"
#include "schema/file_systems.hpp"
#include "schema/schema.hpp"

namespace nodegauge {
namespace measure::storage {
namespace {

Measurement scan(SessionState& state, Source& source, const std::vector<int>& cpus,
                 const StorageRequest& request) {
  // A user's tree is walked once, because the walk itself caches it.
  const bool endless = !request.files.dataset;
  const std::string root = source.tree();
  TreeWalk walk(root, {.endless = endless,
                       .ask_server = source.mount().shared != false,
                       .follow_links_on = endless ? "" : home_of_dataset(root)});
  std::vector<CpuSet> sets;
  sets.reserve(cpus.size());
  for (const int cpu : cpus) sets.push_back({cpu});
  std::vector<Tally> tallies(cpus.size());
  const auto entries = [&] { return total_reads(tallies); };
  ReaderPool pool(state.topology(), sets);
  Measurement result = take_samples(
      pool, source.mount(),
      {.what = "listing the files under " + source.mount().directory,
       .unit = Unit::items,
       .passes = endless ? Passes::endless : Passes::single,
       .duration = request.duration,
       .progress = request.progress,
       .work = [&](std::size_t thread, const Limit& limit) { walk.work(limit, tallies[thread]); },
       .done = entries,
       .reading =
           [&] {
             return ReadTally{.operations = static_cast<double>(entries()),
                              .cache_answers = answers_status_itself(source.mount().type)};
           }});

  Latencies latencies;
  for (const Tally& tally : tallies) latencies.merge(tally.latencies);
  add_percentiles(result.evidence, read_percentiles, latencies);
  result.evidence.merge({evidence::engine("statx"), evidence::entries(entries())});
  return result;
}

int usual_depth(const StorageRequest& request) {
  if (request.engine != ReadEngine::io_uring || request.workload == Workload::small_files) return 1;
  return request.workload == Workload::random ? 32 : 4;
}

Measurement read(SessionState& state, Source& source, const std::vector<int>& cpus,
                 const StorageRequest& request) {
  const bool random = request.workload == Workload::random;
  const bool small = request.workload == Workload::small_files;
  const FileReads reads{
      .readers = {.cpus = cpus,
                  .engine = request.engine,
                  .block_bytes = request.block_bytes.value_or(random ? 4 * kib : mib),
                  .depth = request.queue_depth.value_or(usual_depth(request)),
                  .random = random,
                  .cached = request.access == ReadAccess::cached,
                  .depth_by_threads = !small},
      .access = request.access,
      .duration = request.duration,
      .progress = request.progress};
  return (small ? read_small_files : read_large_files)(state, source, reads);
}

Measurement run(SessionState& state, const StorageRequest& request) {
  Source& source = Source::of(state, request.files);
  const std::vector<int> cpus = spread_over_nodes(state, request.readers);
  Measurement result =
      (request.workload == Workload::scan ? scan : read)(state, source, cpus, request);
  if (request.files.dataset) param::dataset.set(result.params, true);
  // Large reads from storage cost little CPU, so they compare between any jobs and engines.
  const bool cached = request.access == ReadAccess::cached;
  if (request.workload != Workload::sequential || cached) {
    param::cpus.set(result.params, CpuSet(cpus.begin(), cpus.end()).size());
  }
  if (request.workload == Workload::random || cached) {
    param::engine.set(result.params, evidence::engine.in(result.evidence));
  }
  return result;
}

}  // namespace
}  // namespace measure::storage

Measurement measure_storage(Session& session, const StorageRequest& request) {
  using namespace measure::storage;
  require_within("readers", request.readers, 1, most_readers);
  require_within("the queue depth", request.queue_depth.value_or(1), 1, deepest_queue);
  require_within("the duration in seconds", request.duration.count(), least_seconds, most_seconds);
  if (request.block_bytes) require_block_size(*request.block_bytes);
  return measure::attempt([&] { return run(session.state(), request); });
}

}  // namespace nodegauge
