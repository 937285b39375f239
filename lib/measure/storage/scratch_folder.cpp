#include "measure/storage/scratch_folder.hpp"

#include <dirent.h>
#include <fcntl.h>
#include <fmt/format.h>
#include <sys/file.h>
#include <sys/stat.h>
#include <unistd.h>

#include <csignal>
#include <ctime>
#include <functional>
#include <memory>

#include "base/activity.hpp"
#include "base/errors.hpp"
#include "base/random.hpp"
#include "base/text.hpp"
#include "measure/storage/data_file.hpp"

namespace nodegauge::measure::storage {
namespace {

constexpr std::string_view prefix = ".nodegauge-scratch-";
constexpr const char* owner_name = "owner";
constexpr std::size_t random_digits = 12;
constexpr std::size_t boot_digits = 8;
constexpr std::time_t idle_seconds = 3600;

/// The same for all processes under one running kernel, whatever their containers call the host.
const std::string& boot() {
  static const std::string id = read_file("/proc/sys/kernel/random/boot_id")
                                    .value_or(random_hex(boot_digits))
                                    .substr(0, boot_digits);
  return id;
}

/// A step that an interruption does not end, since cleaning up has to go on.
void report(const std::string& what) noexcept {
  try {
    begin_step(what);
  } catch (const Error&) {
    return;
  }
}

/// Calls `visit` with each name in a folder, and reports progress now and then.
void for_each_name(int folder, const std::string& what,
                   const std::function<void(const char*)>& visit) {
  DIR* const opened = fdopendir(openat(folder, ".", O_RDONLY | O_DIRECTORY | O_CLOEXEC));
  if (opened == nullptr) return;
  const std::shared_ptr<DIR> listing(opened, closedir);
  Instant next_step = Clock::now();
  while (const dirent* const entry = readdir(opened)) {
    if (Clock::now() >= next_step) {
      report(what);
      next_step = after(Seconds(0.2));
    }
    visit(entry->d_name);
  }
}

FileDescriptor open_folder(int parent, const char* name) {
  return FileDescriptor(openat(parent, name, O_RDONLY | O_DIRECTORY | O_NOFOLLOW | O_CLOEXEC));
}

bool is_numbered(std::string_view name, std::string_view kind) {
  return name.starts_with(kind) && parse_number<unsigned>(name.substr(kind.size()));
}

void remove_scratch(const std::filesystem::path& path) {
  const std::string what = "removing the scratch files in " + path.string();
  report(what);
  if (const FileDescriptor folder = open_folder(AT_FDCWD, path.c_str())) {
    for_each_name(folder.get(), what, [&](const char* name) {
      if (is_numbered(name, "shard-") || is_numbered(name, "draft-"))
        unlinkat(folder.get(), name, 0);
      if (!is_numbered(name, "branch-")) return;
      const FileDescriptor branch = open_folder(folder.get(), name);
      for_each_name(branch.get(), what, [&](const char* leaf) {
        if (is_numbered(leaf, "leaf-")) unlinkat(branch.get(), leaf, 0);
      });
      unlinkat(folder.get(), name, AT_REMOVEDIR);
    });
    unlinkat(folder.get(), owner_name, 0);
  }
  if (rmdir(path.c_str()) != 0 && errno != ENOENT) {
    notice(fmt::format("cannot remove {}: {}", path.string(), errno_text()));
  }
}

bool is_stale(const std::filesystem::path& path) {
  const std::string name = path.filename();
  const auto parts = split(std::string_view(name).substr(prefix.size()), '-');
  if (parts.size() != 3 || parts[0].size() != boot_digits || parts[2].size() != random_digits) {
    return false;
  }
  const auto process = parse_number<pid_t>(parts[1]);
  const FileDescriptor folder = open_folder(AT_FDCWD, path.c_str());
  struct stat status{};
  if (!process || !folder || fstat(folder.get(), &status) != 0) return false;

  const FileDescriptor owner(openat(folder.get(), owner_name, O_RDWR | O_NOFOLLOW | O_CLOEXEC));
  if (!owner && errno != ENOENT) return false;
  // An owner writes to the file once it holds the lock. Until then, only its id can tell.
  const bool claimed = owner && fstat(owner.get(), &status) == 0 && status.st_size > 0;
  const bool unlocked = claimed && flock(owner.get(), LOCK_EX | LOCK_NB) == 0;
  if (claimed && !unlocked && errno == EWOULDBLOCK) return false;
  if (std::time(nullptr) - status.st_mtime > idle_seconds) return true;
  return parts[0] == boot() && (unlocked || (kill(*process, 0) != 0 && errno == ESRCH));
}

}  // namespace

ScratchFolder::ScratchFolder(const std::filesystem::path& parent)
    : path_(parent /
            fmt::format("{}{}-{}-{}", prefix, boot(), getpid(), random_hex(random_digits))) {
  if (mkdir(path_.c_str(), 0700) != 0) throw write_failure(parent, errno);
  owner_ = FileDescriptor(
      open((path_ / owner_name).c_str(), O_RDWR | O_CREAT | O_EXCL | O_CLOEXEC, 0600));
  // Where the file system has no locks, the file stays empty.
  if (!owner_ || (flock(owner_.get(), LOCK_EX | LOCK_NB) == 0 &&
                  !write_all(owner_.get(), "Scratch files of nodegauge, in use while locked.\n"))) {
    const int cause = errno;
    owner_ = {};
    remove_scratch(path_);
    throw write_failure(parent, cause);
  }
}

ScratchFolder::~ScratchFolder() {
  report("closing the scratch files in " + path_.string());
  owner_ = {};  // NFS keeps an open file under another name, and the folder with it.
  remove_scratch(path_);
}

std::string ScratchFolder::shard(std::size_t number) const {
  return fmt::format("{}/shard-{}", path_.string(), number);
}

std::string ScratchFolder::draft(std::size_t number) const {
  return fmt::format("{}/draft-{}", path_.string(), number);
}

std::string ScratchFolder::branch(std::size_t number) const {
  return fmt::format("{}/branch-{}", path_.string(), number);
}

std::string ScratchFolder::leaf(std::size_t branch_number, std::size_t number) const {
  return fmt::format("{}/leaf-{}", branch(branch_number), number);
}

void ScratchFolder::touch() const { futimens(owner_.get(), nullptr); }

void clear_stale_scratch(const std::filesystem::path& parent) {
  const std::string what = "looking for old scratch files under " + parent.string();
  begin_step(what);
  const FileDescriptor folder(open(parent.c_str(), O_RDONLY | O_DIRECTORY | O_CLOEXEC));
  for_each_name(folder.get(), what, [&](const char* name) {
    throw_if_interrupted();
    if (std::string_view(name).starts_with(prefix) && is_stale(parent / name)) {
      remove_scratch(parent / name);
    }
  });
}

Error write_failure(const std::string& directory, int number) {
  Error error = io_failure("write scratch files under", directory, number);
  if (number == ENOSPC || number == EDQUOT || number == EFBIG) {
    return unavailable(errors::no_space, error.what());
  }
  if (number == EROFS || number == EACCES || number == EPERM) {
    return unavailable(errors::read_only,
                       fmt::format("{}; --dataset reads the files that are there", error.what()));
  }
  return error;
}

}  // namespace nodegauge::measure::storage
