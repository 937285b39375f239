#include "measure/storage/data_file.hpp"

#include <fcntl.h>
#include <fmt/format.h>
#include <unistd.h>

#include "base/errors.hpp"
#include "base/pattern.hpp"
#include "measure/attempt.hpp"

namespace nodegauge::measure::storage {

std::uint64_t alignment_on(const Mount& mount, std::uint64_t page_bytes) {
  return mount.type == "lustre" ? std::max(page_bytes, least_alignment) : least_alignment;
}

FileDescriptor open_untouched(const std::string& path, int flags) {
  flags |= O_RDONLY | O_CLOEXEC;
  // Only a file's owner may ask for O_NOATIME. A refused open is a round trip to a file server that
  // would be timed with the rest, so after one the thread asks no more.
  thread_local bool refused = false;
  if (!refused) {
    FileDescriptor file(open(path.c_str(), flags | O_NOATIME));
    if (file || errno != EPERM) return file;
    refused = true;
  }
  return FileDescriptor(open(path.c_str(), flags));
}

OpenFile open_file(const DataFile& file, bool direct) {
  OpenFile opened{&file, open_untouched(file.path, direct ? O_DIRECT : 0), file.bytes};
  const int error = errno;
  if (!opened.descriptor && (file.seed || error == EIO || error == EMFILE || error == ENOMEM)) {
    throw io_failure("open", file.path, error);
  }
  return opened;
}

Error io_failure(std::string_view verb, const std::string& path, int number) {
  return {errors::io_error, fmt::format("cannot {} {}: {}", verb, path, errno_text(number))};
}

void require_harmless(const DataFile& file, int error) {
  const bool changed = error == 0 || error == ESTALE || error == ENOENT || error == EISDIR;
  if (changed && !file.seed) return;
  if (error != 0) throw io_failure("read", file.path, error);
  throw Error(errors::data_mismatch, file.path + " is shorter than it was written");
}

std::size_t read_fully(const OpenFile& file, std::byte* buffer, std::uint64_t offset,
                       std::size_t bytes) {
  const std::uint64_t alignment = file.file->alignment;
  std::size_t done = 0;
  while (done < bytes) {
    const ssize_t count =
        pread(file.descriptor.get(), buffer + done, aligned_up(bytes, alignment) - done,
              static_cast<off_t>(offset + done));
    if (count > 0) {
      done += count;
    } else if (count == 0 || errno != EINTR) {
      // A direct read cannot go on from an odd place, and stops at one only at the file's end.
      require_harmless(*file.file, count == 0 || done % alignment != 0 ? 0 : errno);
      break;
    }
  }
  return std::min(done, bytes);
}

void require_pattern(const DataFile& file, std::uint64_t offset, std::span<const std::byte> bytes) {
  if (!file.seed) return;
  require_intact(count_mismatches(bytes, *file.seed, offset), bytes.size() / 8,
                 fmt::format("read back at byte {} of {}", offset, file.path));
}

}  // namespace nodegauge::measure::storage
