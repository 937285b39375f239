#include <fcntl.h>
#include <unistd.h>

#include <cmath>
#include <cstring>

#include <nodegauge/storage.hpp>

#include "base/activity.hpp"
#include "base/errors.hpp"
#include "base/pattern.hpp"
#include "base/random.hpp"
#include "base/statistics.hpp"
#include "base/units.hpp"
#include "measure/attempt.hpp"
#include "measure/storage/limits.hpp"
#include "measure/storage/readers.hpp"
#include "measure/storage/scratch_files.hpp"
#include "measure/storage/source.hpp"
#include "node/mounts.hpp"
#include "schema/schema.hpp"

namespace nodegauge {
namespace measure::storage {
namespace {

/// Saves files as a training job does: through the page cache, and durable only at the end.
class CheckpointWriters {
 public:
  CheckpointWriters(SessionState& state, Source& source, int count)
      : mount_(source.mount()),
        folder_(source.emptied_folder()),
        buffers_(state.topology(), (count + 1) * mib, std::nullopt),
        syncing_(count),
        pool_(state.topology(), cores_for(state, count)) {
    fill_pattern(buffers_.bytes(), random_seed());
  }
  CheckpointWriters(const CheckpointWriters&) = delete;
  ~CheckpointWriters() { remove_files(); }

  /// The time until each writer's file of `bytes` is durable under its final name.
  Seconds save(std::uint64_t bytes) {
    begin_step("removing a checkpoint under " + mount_.directory);
    remove_files();
    sync_folder();  // Freeing the last files is no part of writing the next.
    const Seconds time = pool_.run(
        "writing a checkpoint under " + mount_.directory,
        [&](std::size_t writer) { write_file(writer, bytes); }, [&] { return written_.load(); });
    throw_if_interrupted();
    return time;
  }

  /// Compares the end of each file with what was written there. Returns the bytes compared.
  std::uint64_t check(std::uint64_t bytes) {
    begin_step("checking a checkpoint under " + mount_.directory);
    const std::span<std::byte> found = buffer(pool_.size());
    for (std::size_t writer = 0; writer < pool_.size(); ++writer) {
      const DataFile file{.path = folder_.shard(writer), .bytes = bytes, .seed = 0};
      const OpenFile opened = open_file(file, false);
      posix_fadvise(opened.descriptor.get(), 0, 0, POSIX_FADV_DONTNEED);
      if (read_fully(opened, found.data(), bytes - mib, mib) != mib ||
          !std::ranges::equal(found, buffer(writer))) {
        throw Error(errors::data_mismatch, file.path + " does not hold what was written");
      }
    }
    return pool_.size() * mib;
  }

  Seconds mean_sync() const { return Seconds(mean(syncing_)); }

 private:
  static std::vector<CpuSet> cores_for(SessionState& state, int count) {
    std::vector<CpuSet> cores;
    for (const int cpu : spread_over_nodes(state, count)) cores.push_back({cpu});
    return cores;
  }

  std::span<std::byte> buffer(std::size_t number) const {
    return buffers_.bytes().subspan(number * mib, mib);
  }

  void require(bool done) const {
    if (!done) throw write_failure(mount_.directory, errno);
  }

  void remove_files() const {
    for (std::size_t writer = 0; writer < pool_.size(); ++writer) {
      unlink(folder_.draft(writer).c_str());
      unlink(folder_.shard(writer).c_str());
    }
  }

  void sync_folder() const {
    const FileDescriptor folder(open(folder_.path().c_str(), O_RDONLY | O_DIRECTORY | O_CLOEXEC));
    // Some file systems make a rename durable by themselves, and refuse this.
    require(folder && (fsync(folder.get()) == 0 || errno == EINVAL));
  }

  void write_file(std::size_t writer, std::uint64_t bytes) {
    const std::string draft = folder_.draft(writer);
    const FileDescriptor out(open(draft.c_str(), O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0600));
    require(static_cast<bool>(out));
    fallocate(out.get(), 0, 0, static_cast<off_t>(bytes));  // The writes do without, if refused.
    const std::span<std::byte> piece = buffer(writer);
    for (std::uint64_t offset = 0; offset < bytes; offset += mib) {
      if (pool_.stopping()) return;
      // No two blocks are alike, so a file system that shares equal ones must store them all.
      const std::uint64_t stamp = written_ += mib;
      for (std::size_t at = 0; at < mib; at += least_alignment)
        std::memcpy(&piece[at], &stamp, sizeof stamp);
      require(write_all(out.get(), {reinterpret_cast<const char*>(piece.data()), piece.size()}));
    }
    syncing_[writer] = timed([&] {
                         require(fsync(out.get()) == 0);
                         require(rename(draft.c_str(), folder_.shard(writer).c_str()) == 0);
                         sync_folder();
                       }).count();
  }

  const Mount& mount_;
  const ScratchFolder& folder_;
  node::HostMemory buffers_;  ///< A MiB for each writer, and one to read back into.
  std::vector<double> syncing_;
  std::atomic<std::uint64_t> written_ = 0;
  ReaderPool pool_;
};

Measurement write_checkpoints(SessionState& state, const CheckpointRequest& request) {
  Source& source = Source::of(state, request.files);
  if (node::backing_of(source.mount().type) == node::Backing::memory) {
    throw unavailable(errors::unsupported,
                      source.mount().directory + " is in memory, where nothing is durable");
  }
  CheckpointWriters writers(state, source, request.writers);
  const std::uint64_t most = large_file_bytes(source.mount(), request.files, request.writers);

  // A sync shows no progress and cannot be cut short, so the files grow only as fast as the
  // storage has proved that it can take them.
  constexpr double most_growth = 8;
  const Seconds longest = std::min(request.duration / 3, Seconds(2));
  std::uint64_t bytes = mib;
  Seconds time = writers.save(bytes);
  while (bytes < most && time < longest / 2) {
    const double grown = static_cast<double>(bytes) * std::min(longest / time, most_growth);
    bytes = std::min(most, static_cast<std::uint64_t>(grown) / mib * mib);
    time = writers.save(bytes);
  }

  constexpr std::size_t most_checkpoints = 9;
  std::vector<double> times{time.count()};
  std::vector<double> sync_shares{writers.mean_sync() / time};
  for (Seconds spent = time; spent + time < request.duration && times.size() < most_checkpoints;) {
    time = writers.save(bytes);
    spent += time;
    times.push_back(time.count());
    sync_shares.push_back(writers.mean_sync() / time);
  }
  const std::uint64_t total = bytes * request.writers;
  Measurement result{.unit = Unit::bytes, .work = gib, .seconds = times};
  for (double& seconds : result.seconds) seconds *= result.work / static_cast<double>(total);
  result.evidence = {evidence::files(request.writers), evidence::file_bytes(total),
                     evidence::durable_seconds(median(times)),
                     evidence::sync_share(std::round(100 * median(sync_shares)) / 100),
                     evidence::bytes_checked(writers.check(bytes))};
  return result;
}

}  // namespace
}  // namespace measure::storage

Measurement measure_checkpoint(Session& session, const CheckpointRequest& request) {
  using namespace measure::storage;
  require_within("writers", request.writers, 1, most_writers);
  require_within("the duration in seconds", request.duration.count(), least_seconds, most_seconds);
  if (request.files.dataset) throw UsageError("a checkpoint is never written into a data set");
  return measure::attempt([&] { return write_checkpoints(session.state(), request); });
}

}  // namespace nodegauge
