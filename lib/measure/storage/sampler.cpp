#include "measure/storage/sampler.hpp"

#include <ctime>

#include "base/errors.hpp"
#include "base/statistics.hpp"
#include "base/units.hpp"
#include "schema/schema.hpp"

namespace nodegauge::measure::storage {
namespace {

constexpr int usual_samples = 5;
constexpr std::size_t most_samples = 100;
constexpr double items_per_sample = 1000;

}  // namespace

Measurement take_samples(ReaderPool& pool, const Mount& mount, const Sampling& sampling) {
  Measurement result{.unit = sampling.unit,
                     .work = sampling.unit == Unit::bytes ? gib : items_per_sample};
  bool dismissed = false;
  const ReaderPool::Watch watch = [&] {
    const ReadTally so_far = sampling.reading();
    if (sampling.progress && !dismissed) {
      dismissed = !sampling.progress(static_cast<std::uint64_t>(so_far.bytes));
      if (dismissed) pool.stop();
    }
    return static_cast<std::uint64_t>(so_far.operations);
  };

  const bool sliced = sampling.passes == Passes::endless && !sampling.progress;
  Seconds busy{0};
  Seconds cpu{0};
  std::vector<double> waits;
  if (sampling.prepare) sampling.prepare();
  CounterWatch counters(mount);
  const Instant end = after(sampling.duration);
  while (true) {
    const std::uint64_t before = sampling.done();
    const Limit limit{sliced ? after(sampling.duration / usual_samples) : end, pool.stopping()};
    cpu -= cpu_time(CLOCK_PROCESS_CPUTIME_ID);
    Seconds time =
        pool.run(sampling.what, [&](std::size_t thread) { sampling.work(thread, limit); }, watch);
    if (sampling.drain) time += timed(sampling.drain);
    cpu += cpu_time(CLOCK_PROCESS_CPUTIME_ID);
    busy += time;
    if (const auto waited = pool.cpu_wait()) waits.push_back(*waited);
    if (const auto done = static_cast<double>(sampling.done() - before); done > 0) {
      result.seconds.push_back(time.count() * result.work / done);
    }
    if (dismissed || sampling.passes == Passes::single) break;
    if (!sampling.progress && result.seconds.size() >= most_samples) break;
    // A pass that is cut short would read ahead more than it counts.
    const Seconds next = sliced ? time / 2 : time;
    if (after(next) >= end) break;
    if (sampling.prepare) sampling.prepare();
    if (after(next) >= end) break;
  }
  if (result.seconds.empty()) {
    throw unavailable(errors::no_files, "found nothing to read under " + mount.directory);
  }
  result.evidence = prove(node::backing_of(mount.type), sampling.reading(), counters.finish());
  evidence::read_seconds.set(result.evidence, busy.count());
  evidence::cpu_seconds.set(result.evidence, cpu.count());
  if (!waits.empty()) evidence::cpu_wait.set(result.evidence, median(waits));
  return result;
}

void add_percentiles(Facts& evidence, const Percentiles& keys, const Latencies& latencies) {
  keys[0].set(evidence, latencies.percentile(0.5));
  keys[1].set(evidence, latencies.percentile(0.99));
  keys[2].set(evidence, latencies.percentile(0.999));
}

Seconds cpu_time(clockid_t clock) {
  timespec time{};
  clock_gettime(clock, &time);
  return std::chrono::seconds(time.tv_sec) + std::chrono::nanoseconds(time.tv_nsec);
}

}  // namespace nodegauge::measure::storage
