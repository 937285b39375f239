#include "base/files.hpp"

#include <fcntl.h>
#include <fmt/format.h>
#include <sys/stat.h>
#include <sys/utsname.h>
#include <unistd.h>

#include <array>
#include <csignal>
#include <cstdio>

#include "base/errors.hpp"
#include "base/random.hpp"
#include "base/text.hpp"

namespace nodegauge {
namespace {

/// A draft is named PREFIX + "PID-RANDOM.tmp", so that its node can tell when it is orphaned.
std::string draft_prefix() {
  utsname system{};
  uname(&system);
  return fmt::format(".nodegauge-{:016x}-", std::hash<std::string_view>{}(system.nodename));
}

std::filesystem::path draft_beside(const std::filesystem::path& target) {
  return target.parent_path() / fmt::format("{}{}-{}.tmp", draft_prefix(), getpid(), random_hex(8));
}

void clear_orphaned_drafts(const std::filesystem::path& folder) {
  const std::string prefix = draft_prefix();
  std::error_code error;
  for (std::filesystem::directory_iterator entry(folder / ".", error), end; entry != end;
       entry.increment(error)) {
    const std::string name = entry->path().filename();
    if (!name.starts_with(prefix) || !name.ends_with(".tmp")) continue;
    const auto rest = std::string_view(name).substr(prefix.size());
    const auto writer = parse_number<pid_t>(split(rest, '-').front());
    if (writer > 0 && kill(*writer, 0) != 0 && errno == ESRCH) unlink(entry->path().c_str());
  }
}

FileDescriptor create(const std::filesystem::path& path) {
  return FileDescriptor(open(path.c_str(), O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0666));
}

/// Standard output or error, if that is the file.
std::FILE* own_output(const struct stat& file) {
  for (std::FILE* stream : {stdout, stderr}) {
    struct stat own{};
    if (fstat(fileno(stream), &own) == 0 && own.st_dev == file.st_dev && own.st_ino == file.st_ino)
      return stream;
  }
  return nullptr;
}

}  // namespace

FileDescriptor::~FileDescriptor() {
  if (descriptor_ < 0) return;
  const int earlier = errno;
  close(descriptor_);
  errno = earlier;
}

std::optional<std::string> read_all(int descriptor) {
  std::string content;
  std::array<char, 16384> block;
  while (true) {
    const ssize_t count = read(descriptor, block.data(), block.size());
    if (count == 0) return content;
    if (count > 0) {
      content.append(block.data(), count);
    } else if (errno != EINTR) {
      return std::nullopt;
    }
  }
}

std::optional<std::string> read_file(const std::filesystem::path& path) {
  const FileDescriptor file(open(path.c_str(), O_RDONLY | O_CLOEXEC));
  return file ? read_all(file.get()) : std::nullopt;
}

bool write_all(int descriptor, std::string_view bytes) {
  while (!bytes.empty()) {
    const ssize_t count = write(descriptor, bytes.data(), bytes.size());
    if (count >= 0) {
      bytes.remove_prefix(count);
    } else if (errno != EINTR) {
      return false;
    }
  }
  return true;
}

bool is_stream(const std::filesystem::path& path) {
  struct stat file{};
  return stat(path.c_str(), &file) == 0 && (!S_ISREG(file.st_mode) || own_output(file) != nullptr);
}

void replace_file(const std::filesystem::path& path, std::string_view content) {
  const std::string what = "cannot write " + path.string();
  struct stat old{};
  const bool exists = stat(path.c_str(), &old) == 0;
  if (std::FILE* stream = exists ? own_output(old) : nullptr) {
    if (std::fflush(stream) != 0 || !write_all(fileno(stream), content)) throw system_failure(what);
    return;
  }
  if (exists && !S_ISREG(old.st_mode)) {
    const FileDescriptor file(open(path.c_str(), O_WRONLY | O_CLOEXEC));
    if (!file || !write_all(file.get(), content)) throw system_failure(what);
    return;
  }
  // A rename would get past the permissions of a file that its owner has protected.
  if (exists && access(path.c_str(), W_OK) != 0) throw system_failure(what);

  const std::filesystem::path target = exists ? std::filesystem::canonical(path) : path;
  const auto draft = draft_beside(target);
  const FileDescriptor file = create(draft);
  if (!file) throw system_failure(what);
  if (exists) fchmod(file.get(), old.st_mode & 0777);
  if (!write_all(file.get(), content) || fdatasync(file.get()) != 0 ||
      rename(draft.c_str(), target.c_str()) != 0) {
    const int cause = errno;
    unlink(draft.c_str());
    throw system_failure(what, cause);
  }
}

void require_writable(const std::filesystem::path& path) {
  const auto refuse = [&](int cause) {
    throw UsageError("cannot write " + path.string() + ": " + errno_text(cause));
  };
  struct stat old{};
  const bool exists = stat(path.c_str(), &old) == 0;
  if (exists && S_ISDIR(old.st_mode)) refuse(EISDIR);
  if (exists ? access(path.c_str(), W_OK) != 0 : errno != ENOENT) refuse(errno);
  if (is_stream(path)) return;

  // Only a real write shows a full disk or a quota.
  const auto draft = draft_beside(exists ? std::filesystem::canonical(path) : path);
  clear_orphaned_drafts(draft.parent_path());
  const FileDescriptor file = create(draft);
  const bool written = file && write_all(file.get(), std::string(8192, ' '));
  const int cause = errno;
  if (file) unlink(draft.c_str());
  if (!written) refuse(cause);
}

}  // namespace nodegauge
