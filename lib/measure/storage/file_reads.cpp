#include "measure/storage/file_reads.hpp"

#include <fcntl.h>

#include "base/activity.hpp"
#include "base/random.hpp"
#include "measure/storage/batch.hpp"
#include "measure/storage/page_cache.hpp"
#include "measure/storage/sampler.hpp"
#include "schema/schema.hpp"

namespace nodegauge::measure::storage {
namespace {

/// Reading scratch files back adds this share to a case's time.
constexpr double read_back_share = 0.1;

/// What the two kinds of case have in common: how the files meet the cache, and the record of it.
class Case {
 public:
  Case(SessionState& state, Source& source, const std::vector<DataFile>& files,
       const FileReads& reads)
      : source_(source), all_files_(files), reads_(reads) {
    if (reads.access == ReadAccess::cached) {
      cached_ = load_into_cache(source, files);
    } else if (reads.access == ReadAccess::direct && reads.readers.engine != ReadEngine::mmap) {
      direct_ = takes_direct_reads(state.topology(), source, files);
      direct_refused_ = !direct_;
    }
    if (!direct_ && reads.access != ReadAccess::cached) {
      passes_ = source.request().dataset ? Passes::single : Passes::renewed;
    }
    for (const DataFile& file : this->files()) {
      bytes_ += file.bytes;
      sparse_bytes_ += file.sparse ? file.bytes : 0;
    }
  }

  const std::vector<DataFile>& files() const {
    return reads_.access == ReadAccess::cached ? cached_ : all_files_;
  }
  /// With blocks that the file system can read directly.
  Readers::Options readers() const {
    Readers::Options options = reads_.readers;
    options.block_bytes = aligned_up(options.block_bytes, alignment_on(source_.mount()));
    return options;
  }
  bool direct() const { return direct_; }
  Passes passes() const { return passes_; }

  Order::Options order(std::size_t thread, std::size_t threads, bool shuffled) const {
    return {thread, threads, shuffled ? std::optional(seed_) : std::nullopt,
            passes_ == Passes::endless};
  }

  /// Fills in the rest of `sampling`, runs it, and checks what was read.
  Measurement run(Readers& readers, Sampling sampling) {
    sampling.what = "reading files under " + source_.mount().directory;
    sampling.passes = passes_;
    sampling.duration = reads_.duration;
    sampling.progress = reads_.progress;
    sampling.drain = reads_.drain;
    sampling.reading = [&] {
      return ReadTally{static_cast<double>(readers.bytes()), static_cast<double>(readers.reads()),
                       direct_, sparse_bytes_ > bytes_ / 10};
    };
    Measurement result = take_samples(readers.pool(), source_.mount(), sampling);
    readers.pool().run("checking what was read",
                       [&](std::size_t thread) { readers.thread(thread).engine->check_buffers(); });
    const Seconds checking =
        evidence::read_seconds.in(result.evidence).value() * Seconds(read_back_share);
    const std::uint64_t checked = source_.read_back(all_files_, std::min(checking, Seconds(1)));

    // How much was written depends on the node's speed, so it must not keep figures apart.
    result.params = {{"block_bytes", readers.options().block_bytes},
                     {"queue_depth", readers.options().depth},
                     {"direct", direct_}};
    result.evidence.merge(readers.evidence());
    result.evidence.merge({evidence::files(files().size()), evidence::file_bytes(bytes_),
                           evidence::bytes_read(readers.bytes()),
                           evidence::reads(readers.reads())});
    if (checked > 0) evidence::bytes_checked.set(result.evidence, checked);
    if (sparse_bytes_ > 0) evidence::sparse_bytes.set(result.evidence, sparse_bytes_);
    if (direct_refused_) evidence::direct_refused.set(result.evidence, true);
    return result;
  }

 private:
  Source& source_;
  const std::vector<DataFile>& all_files_;
  const FileReads& reads_;
  std::vector<DataFile> cached_;
  bool direct_ = false;
  bool direct_refused_ = false;
  Passes passes_ = Passes::endless;
  std::uint64_t bytes_ = 0;
  std::uint64_t sparse_bytes_ = 0;
  std::uint64_t seed_ = random_seed();
};

struct SmallFileTally {
  Count files;
  Count lost;
  Latencies whole;
  Latencies open;
  Latencies close;
};

void read_whole(const DataFile& file, bool direct, Readers& readers, std::size_t thread,
                SmallFileTally& tally) {
  const Instant start = Clock::now();
  OpenFile opened = open_file(file, direct);
  if (!opened.descriptor) {
    tally.lost.add(1);
    return;
  }
  tally.open.add(Clock::now() - start);

  Readers::Thread& reader = readers.thread(thread);
  Blocks blocks({&opened, 1}, readers.options().block_bytes, {});
  const std::atomic<bool> never = false;
  reader.engine->attach({&opened, 1}, false);
  reader.engine->read(blocks, {Instant::max(), never}, reader.tally);
  reader.engine->attach({}, false);

  const Instant read = Clock::now();
  opened.descriptor = {};
  const Instant closed = Clock::now();
  tally.close.add(closed - read);
  tally.whole.add(closed - start);
  tally.files.add(1);
}

}  // namespace

Measurement read_large_files(SessionState& state, Source& source, const FileReads& reads) {
  Case job(state, source, source.large_files(), reads);
  const bool random = reads.readers.random;
  // Some file systems serve a direct read from the cache if the page is there.
  if (job.direct()) evict(source, job.files());
  std::vector<OpenFile> files;
  for (const DataFile& file : job.files()) {
    begin_step("opening a file under " + source.mount().directory);
    OpenFile opened = open_file(file, job.direct());
    if (!opened.descriptor) continue;
    posix_fadvise(opened.descriptor.get(), 0, 0,
                  random ? POSIX_FADV_RANDOM : POSIX_FADV_SEQUENTIAL);
    files.push_back(std::move(opened));
  }

  Readers readers(state, job.readers());
  const std::size_t threads = readers.pool().size();
  std::vector<Blocks> shares;
  std::optional<int> batch;
  const auto prepare = [&] {
    if (!shares.empty() && job.passes() != Passes::renewed) return;
    if (job.passes() == Passes::renewed) {
      readers.attach({});  // A mapped page cannot be dropped.
      evict(source, job.files());
    }
    readers.attach(files);
    shares.clear();
    for (std::size_t thread = 0; thread < threads; ++thread) {
      shares.emplace_back(files, readers.options().block_bytes, job.order(thread, threads, random));
    }
    if (job.direct()) batch = tune_batch(readers, shares, source.mount(), reads.duration);
  };
  const auto work = [&](std::size_t thread, const Limit& limit) {
    Readers::Thread& reader = readers.thread(thread);
    reader.engine->read(shares[thread], limit, reader.tally);
  };
  Measurement result =
      job.run(readers, {.prepare = prepare, .work = work, .done = [&] { return readers.bytes(); }});
  add_percentiles(result.evidence, read_percentiles, readers.latencies());
  evidence::batch.set(result.evidence, batch);
  if (files.size() < job.files().size()) {
    evidence::failed_opens.set(result.evidence, job.files().size() - files.size());
  }
  return result;
}

Measurement read_small_files(SessionState& state, Source& source, const FileReads& reads) {
  Case job(state, source, source.small_files(), reads);
  Readers readers(state, job.readers());
  const std::size_t threads = readers.pool().size();
  std::vector<SmallFileTally> tallies(threads);
  std::vector<Order> orders;
  const auto prepare = [&] {
    if (!orders.empty() && job.passes() != Passes::renewed) return;
    if (job.passes() == Passes::renewed) evict(source, job.files());
    orders.clear();
    for (std::size_t thread = 0; thread < threads; ++thread) {
      orders.emplace_back(job.files().size(), job.order(thread, threads, true));
    }
  };
  const auto work = [&](std::size_t thread, const Limit& limit) {
    while (!limit.reached(Clock::now())) {
      const auto number = orders[thread].next();
      if (!number) break;
      read_whole(job.files()[*number], job.direct(), readers, thread, tallies[thread]);
    }
  };
  const auto done = [&] {
    std::uint64_t files = 0;
    for (const SmallFileTally& tally : tallies) files += tally.files.get();
    return files;
  };
  Measurement result =
      job.run(readers, {.unit = Unit::items, .prepare = prepare, .work = work, .done = done});

  SmallFileTally all;
  for (const SmallFileTally& tally : tallies) {
    all.lost.add(tally.lost.get());
    all.whole.merge(tally.whole);
    all.open.merge(tally.open);
    all.close.merge(tally.close);
  }
  add_percentiles(result.evidence, read_percentiles, all.whole);
  add_percentiles(
      result.evidence,
      {evidence::open_p50_seconds, evidence::open_p99_seconds, evidence::open_p999_seconds},
      all.open);
  add_percentiles(
      result.evidence,
      {evidence::close_p50_seconds, evidence::close_p99_seconds, evidence::close_p999_seconds},
      all.close);
  if (all.lost.get() > 0) evidence::failed_opens.set(result.evidence, all.lost.get());
  return result;
}

}  // namespace nodegauge::measure::storage
