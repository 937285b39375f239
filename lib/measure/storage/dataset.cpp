#include "measure/storage/dataset.hpp"

#include <fcntl.h>
#include <fmt/format.h>
#include <unistd.h>

#include <map>
#include <ranges>
#include <unordered_set>

#include "base/units.hpp"
#include "measure/storage/reader_pool.hpp"
#include "measure/storage/tree_walk.hpp"
#include "node/mounts.hpp"

namespace nodegauge::measure::storage {
namespace {

constexpr std::size_t listers = 4;
constexpr std::size_t most_files = 100'000;
constexpr std::size_t most_large_files = 256;
constexpr std::uint64_t largest_small_file = 16 * mib;

/// Tiny files may live in their inode, and take no blocks for that reason.
bool is_sparse(const struct statx& status) {
  return status.stx_size >= 64 * kib && status.stx_blocks * 512 < status.stx_size / 10 * 9;
}

/// What was found in place of files to read.
struct Misses {
  std::size_t entries = 0;
  std::string closed;     ///< A file or folder that may not be read.
  std::string elsewhere;  ///< A link to another file system.
  std::string broken;     ///< A link to nothing.

  bool any() const { return !closed.empty() || !elsewhere.empty() || !broken.empty(); }
  std::string words(const std::string& root) const {
    if (!closed.empty()) return fmt::format("you may not read {}", closed);
    if (!elsewhere.empty())
      return fmt::format("{} is on another file system; give that as a data set of its own",
                         elsewhere);
    if (!broken.empty())
      return fmt::format("{} is a link to nothing, as when a mount is missing", broken);
    if (entries == 0) return fmt::format("{} is empty, as when a mount is missing", root);
    return fmt::format("{} holds only folders and empty files", root);
  }
};

std::vector<DataFile> find_files(const node::Topology& topology, const Mount& mount, Seconds time,
                                 Misses& misses) {
  const std::string& root = mount.directory;
  const std::uint64_t alignment = alignment_on(mount);
  std::mutex mutex;
  std::vector<DataFile> files;
  std::unordered_set<std::uint64_t> inodes;
  std::vector<Tally> tallies(listers);
  TreeWalk walk(root, {.follow_links_on = home_of_dataset(root)});
  ReaderPool pool(topology, std::vector<CpuSet>(listers));

  const auto visit = [&](const std::string& folder, const std::string& name,
                         const struct statx& status) {
    std::string path = folder + "/" + name;
    const bool is_file = S_ISREG(status.stx_mode) && status.stx_size > 0;
    const bool closed = (is_file || S_ISDIR(status.stx_mode)) &&
                        access(path.c_str(), is_file ? R_OK : R_OK | X_OK) != 0;
    const std::lock_guard lock(mutex);
    ++misses.entries;
    if (S_ISLNK(status.stx_mode)) {
      misses.broken = std::move(path);
    } else if (!walk.on_same_device(status)) {
      misses.elsewhere = std::move(path);
    } else if (closed) {
      misses.closed = std::move(path);
    } else if (is_file && inodes.insert(status.stx_ino).second) {
      files.push_back(
          {std::move(path), status.stx_size, std::nullopt, is_sparse(status), alignment});
    }
    if (files.size() >= most_files) pool.stop();
  };
  const Instant enough = after(time);
  const Limit limit{after(10 * time), pool.stopping()};
  pool.run(
      "listing the files under " + root,
      [&](std::size_t lister) { walk.work(limit, tallies[lister], visit); },
      [&] {
        const std::lock_guard lock(mutex);
        if (Clock::now() >= enough && !files.empty()) pool.stop();
        return total_reads(tallies);
      });
  return files;
}

}  // namespace

std::filesystem::path home_of_dataset(const std::filesystem::path& root) {
  constexpr int most_entries = 256;
  struct stat own{};
  if (stat(root.c_str(), &own) != 0) return root;
  // One folder outweighs the labels and notes that may lie beside it.
  std::map<dev_t, std::pair<int, std::filesystem::path>> weights{{own.st_dev, {1, root}}};
  std::error_code error;
  std::filesystem::directory_iterator entry(root, error);
  for (int seen = 0; entry != end(entry) && seen < most_entries; entry.increment(error), ++seen) {
    const bool is_link = entry->is_symlink(error);
    struct stat target{};
    if (is_link && stat(entry->path().c_str(), &target) != 0) continue;
    const bool is_folder = entry->is_directory(error);
    auto& [weight, folder] = weights[is_link ? target.st_dev : own.st_dev];
    weight += is_folder ? most_entries : 2;
    if (!folder.empty()) continue;
    folder = std::filesystem::canonical(entry->path(), error);
    if (!is_folder) folder = folder.parent_path();
  }
  const std::filesystem::path home = std::ranges::max(weights | std::views::values).second;
  return access(home.c_str(), R_OK) == 0 ? home : root;
}

Mount describe_dataset(const std::filesystem::path& root) {
  const std::string directory = node::describe_mount(root).directory;
  Mount mount = node::describe_mount(home_of_dataset(directory));
  mount.directory = directory;
  return mount;
}

Dataset list_dataset(const node::Topology& topology, const Mount& mount, Seconds time) {
  Misses misses;
  std::vector<DataFile> files = find_files(topology, mount, time, misses);
  std::uint64_t bytes = 0;
  for (const DataFile& file : files) bytes += file.bytes;
  // A note beside a missing mount is no data set, and its rate would be that of one open.
  if (bytes < (misses.any() ? mib : 64 * kib) && !files.empty())
    return {.why_none = fmt::format("found only {} to read under {}{}", format_bytes(bytes),
                                    mount.directory,
                                    misses.any() ? ": " + misses.words(mount.directory) : "")};
  std::ranges::sort(files, [](const DataFile& a, const DataFile& b) {
    return std::tie(b.bytes, a.path) < std::tie(a.bytes, b.path);
  });
  Dataset dataset{.why_none = files.empty()
                                  ? "found no file to read: " + misses.words(mount.directory)
                                  : "found no file of 16 MiB or less under " + mount.directory};
  for (const DataFile& file : files) {
    // An index or a label file beside the shards is not one of them.
    const bool large = file.bytes >= std::min(mib, files.front().bytes / 16);
    if (!large || dataset.large.size() == most_large_files) break;
    dataset.large.push_back(file);
  }
  std::erase_if(files, [](const DataFile& file) { return file.bytes > largest_small_file; });
  dataset.small = std::move(files);
  return dataset;
}

}  // namespace nodegauge::measure::storage
