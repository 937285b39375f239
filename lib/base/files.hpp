#pragma once

#include <filesystem>
#include <optional>
#include <string>
#include <string_view>
#include <utility>

namespace nodegauge {

/// Owns a file descriptor.
class FileDescriptor {
 public:
  FileDescriptor() = default;
  explicit FileDescriptor(int descriptor) : descriptor_(descriptor) {}
  FileDescriptor(FileDescriptor&& other) noexcept
      : descriptor_(std::exchange(other.descriptor_, -1)) {}
  FileDescriptor& operator=(FileDescriptor&& other) noexcept {
    std::swap(descriptor_, other.descriptor_);
    return *this;
  }
  ~FileDescriptor();

  int get() const { return descriptor_; }
  explicit operator bool() const { return descriptor_ >= 0; }

 private:
  int descriptor_ = -1;
};

/// Everything up to the end of a descriptor, or nothing with errno set.
std::optional<std::string> read_all(int descriptor);

/// A whole file, or nothing with errno set.
std::optional<std::string> read_file(const std::filesystem::path& path);

/// Writes all of `bytes`, or returns false with errno set.
bool write_all(int descriptor, std::string_view bytes);

/// Whether `path` is a pipe, a device, or where this process's own output goes. Writing to one adds
/// to it, so it should get a document once only.
bool is_stream(const std::filesystem::path& path);

/// Gives `path` new content by a rename, so that a reader or a crash finds the old or the new and
/// never a part. A link is followed, and a stream is written in place. Throws `Error`.
void replace_file(const std::filesystem::path& path, std::string_view content);

/// Throws `UsageError` if `replace_file` would be refused. Leaves `path` as it is, and removes
/// the drafts that a killed `replace_file` of this node left beside it.
void require_writable(const std::filesystem::path& path);

}  // namespace nodegauge
