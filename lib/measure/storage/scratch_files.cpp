#include "measure/storage/scratch_files.hpp"

#include <fcntl.h>
#include <sys/resource.h>
#include <sys/stat.h>
#include <sys/statvfs.h>
#include <unistd.h>

#include "base/pattern.hpp"
#include "base/random.hpp"
#include "base/units.hpp"
#include "measure/attempt.hpp"
#include "measure/storage/engine.hpp"
#include "measure/storage/reader_pool.hpp"
#include "node/binding.hpp"
#include "node/mounts.hpp"

namespace nodegauge::measure::storage {
namespace {

constexpr std::size_t writers = 8;  ///< Also the number of shards.
constexpr std::size_t leaves_per_branch = 50;

/// The bytes that scratch files may take: never more than a quarter of the room that is left.
std::uint64_t allowance(const Mount& mount, const FileSource& limits) {
  std::uint64_t bytes = limits.scratch_bytes;
  struct statvfs room{};
  if (statvfs(mount.directory.c_str(), &room) == 0 && room.f_blocks > 0) {
    bytes = std::min<std::uint64_t>(bytes, room.f_bavail / 4 * room.f_frsize);
  }
  if (node::backing_of(mount.type) == node::Backing::memory) {
    bytes = std::min(bytes, host_memory_budget());
  }
  return bytes;
}

/// Writing past this would end the process with SIGXFSZ.
std::uint64_t largest_file() {
  rlimit limit{};
  getrlimit(RLIMIT_FSIZE, &limit);
  return limit.rlim_cur;
}

class Writers {
 public:
  Writers(const node::Topology& topology, const Mount& mount)
      : mount_(mount),
        buffers_(topology, writers * mib, std::nullopt),
        pool_(topology, std::vector<CpuSet>(writers)) {}

  void run(Seconds time, const std::function<void(std::size_t, const Limit&)>& job) {
    const Limit limit{after(time), pool_.stopping()};
    pool_.run(
        "writing scratch files under " + mount_.directory,
        [&](std::size_t writer) { job(writer, limit); }, [&] { return written_.load(); });
  }

  /// Writes up to `bytes`, and at least one piece.
  DataFile write(std::size_t writer, const std::string& path, std::uint64_t bytes,
                 const Limit& limit) {
    DataFile file{.path = path, .seed = random_seed(), .alignment = alignment_on(mount_)};
    const FileDescriptor out(open(path.c_str(), O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0600));
    require(static_cast<bool>(out));
    const bool direct = fcntl(out.get(), F_SETFL, O_DIRECT) == 0;
    // Files that grow side by side would be interleaved on the disk.
    const bool reserved = bytes > mib && node::backing_of(mount_.type) == node::Backing::disk &&
                          fallocate(out.get(), 0, 0, static_cast<off_t>(bytes)) == 0;
    do {
      const auto piece = buffers_.bytes().subspan(writer * mib, std::min(mib, bytes - file.bytes));
      fill_pattern(piece, *file.seed, file.bytes);
      require(write_all(out.get(), {reinterpret_cast<const char*>(piece.data()), piece.size()}));
      // Unless writes reach the storage as they are made, the time limit would not hold.
      if (!direct || mount_.shared != false) require(fdatasync(out.get()) == 0);
      file.bytes += piece.size();
      written_ += piece.size();
    } while (file.bytes < bytes && !limit.reached(Clock::now()));
    if (reserved) require(ftruncate(out.get(), static_cast<off_t>(file.bytes)) == 0);
    require(fdatasync(out.get()) == 0);
    posix_fadvise(out.get(), 0, 0, POSIX_FADV_DONTNEED);
    return file;
  }

  void require(bool done) const {
    if (!done) throw write_failure(mount_.directory, errno);
  }

 private:
  const Mount& mount_;
  node::HostMemory buffers_;
  std::atomic<std::uint64_t> written_ = 0;
  ReaderPool pool_;
};

}  // namespace

std::uint64_t large_file_bytes(const Mount& mount, const FileSource& limits, std::size_t count) {
  if (largest_file() < mib) throw write_failure(mount.directory, EFBIG);
  const std::uint64_t share = allowance(mount, limits) / 8 * 7 / count;
  const std::uint64_t bytes = std::min(share, largest_file()) / mib * mib;
  if (bytes == 0) throw write_failure(mount.directory, ENOSPC);
  return bytes;
}

std::vector<DataFile> write_shards(const node::Topology& topology, const ScratchFolder& folder,
                                   const Mount& mount, const FileSource& limits) {
  const std::uint64_t bytes = large_file_bytes(mount, limits, writers);
  std::vector<DataFile> shards(writers);
  Writers pool(topology, mount);
  pool.run(limits.preparation, [&](std::size_t writer, const Limit& limit) {
    shards[writer] = pool.write(writer, folder.shard(writer), bytes, limit);
  });
  return shards;
}

std::vector<DataFile> write_small_files(const node::Topology& topology, const ScratchFolder& folder,
                                        const Mount& mount, const FileSource& limits) {
  if (largest_file() < small_file_bytes) throw write_failure(mount.directory, EFBIG);
  // The shards, the folder, its owner file and the branches count too.
  const std::size_t names =
      (limits.scratch_files - writers - 3) * leaves_per_branch / (leaves_per_branch + 1);
  const std::size_t count = std::min(names, allowance(mount, limits) / 8 / small_file_bytes);
  if (count < writers) throw write_failure(mount.directory, ENOSPC);

  std::vector<DataFile> files(count);
  std::atomic<std::size_t> next = 0;
  Writers pool(topology, mount);
  pool.run(limits.preparation / 2, [&](std::size_t writer, const Limit& limit) {
    for (std::size_t number = next++; number < count; number = next++) {
      const std::size_t branch = number / leaves_per_branch;
      pool.require(mkdir(folder.branch(branch).c_str(), 0700) == 0 || errno == EEXIST);
      files[number] = pool.write(writer, folder.leaf(branch, number), small_file_bytes, limit);
      if (limit.reached(Clock::now())) break;
    }
  });
  files.resize(std::min(count, next.load()));
  return files;
}

}  // namespace nodegauge::measure::storage
