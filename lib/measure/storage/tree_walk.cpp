#include "measure/storage/tree_walk.hpp"

#include <fcntl.h>
#include <sys/sysmacros.h>
#include <unistd.h>

namespace nodegauge::measure::storage {
namespace {

constexpr std::size_t entries_per_turn = 32;

std::shared_ptr<DIR> open_listing(const std::string& path, bool follow) {
  const FileDescriptor folder = open_untouched(path, O_DIRECTORY | (follow ? 0 : O_NOFOLLOW));
  DIR* const listing = folder ? fdopendir(fcntl(folder.get(), F_DUPFD_CLOEXEC, 0)) : nullptr;
  if (listing == nullptr && (errno == EMFILE || errno == ENOMEM || errno == EIO))
    throw io_failure("list", path, errno);
  if (listing == nullptr) return nullptr;
  return {listing, closedir};
}

}  // namespace

TreeWalk::TreeWalk(std::string root, Options options)
    : root_(std::move(root)), options_(std::move(options)) {
  struct stat status{};
  const std::string home =
      options_.follow_links_on.empty() ? root_ : options_.follow_links_on.string();
  if (stat(home.c_str(), &status) != 0) throw io_failure("list", home, errno);
  device_ = status.st_dev;
  // A link to a folder above would lead out of the tree, and into it again.
  for (std::filesystem::path above = root_; above.has_relative_path();
       above = above.parent_path()) {
    if (stat(above.c_str(), &status) == 0 && status.st_dev == device_)
      entered_.insert(status.st_ino);
  }
  if (stat("/", &status) == 0 && status.st_dev == device_) entered_.insert(status.st_ino);
  waiting_.push_back({root_});
}

bool TreeWalk::on_same_device(const struct statx& status) const {
  return makedev(status.stx_dev_major, status.stx_dev_minor) == device_;
}

void TreeWalk::work(const Limit& limit, Tally& tally, const Visit& visit) {
  while (auto folder = take(limit)) {
    try {
      take_turn(std::move(*folder), limit, tally, visit);
    } catch (...) {
      finish_turn();
      throw;
    }
    finish_turn();
  }
}

std::optional<TreeWalk::Folder> TreeWalk::take(const Limit& limit) {
  std::unique_lock lock(mutex_);
  if (waiting_.empty() && options_.endless) waiting_.push_back({root_});
  changed_.wait(lock, [&] { return !waiting_.empty() || at_work_ == 0; });
  if (waiting_.empty() || limit.reached(Clock::now())) return std::nullopt;
  Folder folder = std::move(waiting_.back());
  waiting_.pop_back();
  ++at_work_;
  return folder;
}

void TreeWalk::give(Folder folder) {
  const std::lock_guard lock(mutex_);
  waiting_.push_back(std::move(folder));
  changed_.notify_one();
}

void TreeWalk::finish_turn() {
  const std::lock_guard lock(mutex_);
  if (--at_work_ == 0) changed_.notify_all();
}

bool TreeWalk::is_new_folder(const struct statx& status) {
  if (!S_ISDIR(status.stx_mode) || !on_same_device(status) ||
      (status.stx_attributes & STATX_ATTR_AUTOMOUNT) != 0)
    return false;
  if (options_.follow_links_on.empty()) return true;
  const std::lock_guard lock(mutex_);
  return entered_.insert(status.stx_ino).second;
}

void TreeWalk::take_turn(Folder folder, const Limit& limit, Tally& tally, const Visit& visit) {
  const bool follow = !options_.follow_links_on.empty();
  if (!folder.listing) folder.listing = open_listing(folder.path, follow);
  if (!folder.listing) return;
  const int descriptor = dirfd(folder.listing.get());
  std::vector<std::string> names;
  while (names.size() < entries_per_turn) {
    const dirent* const entry = readdir(folder.listing.get());
    if (entry == nullptr) break;
    const std::string_view name = entry->d_name;
    if (name != "." && name != "..") names.emplace_back(name);
  }
  if (names.size() == entries_per_turn) give(folder);  // Another thread may list on from here.

  const int flags =
      AT_SYMLINK_NOFOLLOW | AT_NO_AUTOMOUNT | (options_.ask_server ? AT_STATX_FORCE_SYNC : 0);
  for (const std::string& name : names) {
    const Instant start = Clock::now();
    if (limit.reached(start)) return;
    struct statx status{};
    if (statx(descriptor, name.c_str(), flags, STATX_BASIC_STATS, &status) != 0) {
      if (errno == EIO) throw io_failure("get the status of", folder.path + "/" + name, EIO);
      continue;
    }
    if (struct statx target{}; follow && S_ISLNK(status.stx_mode) &&
                               statx(descriptor, name.c_str(), flags & ~AT_SYMLINK_NOFOLLOW,
                                     STATX_BASIC_STATS, &target) == 0)
      status = target;
    tally.latencies.add(Clock::now() - start);
    tally.reads.add(1);
    if (visit) visit(folder.path, name, status);
    if (is_new_folder(status)) give({folder.path + "/" + name});
  }
}

}  // namespace nodegauge::measure::storage
