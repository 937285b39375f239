#pragma once

#include <unistd.h>

#include <cstdint>
#include <optional>
#include <span>
#include <string>
#include <vector>

#include <nodegauge/error.hpp>
#include <nodegauge/node.hpp>

#include "base/files.hpp"

namespace nodegauge::measure::storage {

/// Offsets, lengths and buffers of direct reads are multiples of this, at the least.
inline constexpr std::uint64_t least_alignment = 4096;

/// Lustre wants whole pages, which have 64 KiB on Grace.
std::uint64_t alignment_on(const Mount& mount, std::uint64_t page_bytes = getpagesize());

constexpr std::uint64_t aligned_up(std::uint64_t bytes, std::uint64_t alignment) {
  return (bytes + alignment - 1) & ~(alignment - 1);
}

struct DataFile {
  std::string path;
  std::uint64_t bytes = 0;
  std::optional<std::uint64_t> seed;  ///< Of the pattern in a scratch file. A user's file has none.
  bool sparse = false;                ///< It takes far less room than it has bytes.
  std::uint64_t alignment = least_alignment;
};

struct OpenFile {
  const DataFile* file = nullptr;
  FileDescriptor descriptor;
  std::uint64_t bytes = 0;  ///< How much of it is to be read.
};

/// Opens for reading, if it can without moving the time of last access. On failure errno is set.
FileDescriptor open_untouched(const std::string& path, int flags);

/// A user's file may have gone or be closed to us: then the descriptor is empty. Throws otherwise.
OpenFile open_file(const DataFile& file, bool direct);

/// `Error` "io_error": "cannot <verb> <path>: <the system's words>".
Error io_failure(std::string_view verb, const std::string& path, int number);

/// Throws for a read that gave `error`, or 0 for an early end, unless it only shows that a user's
/// file has shrunk or gone.
void require_harmless(const DataFile& file, int error);

/// Reads `bytes` at `offset` into a buffer with room for them once aligned, in as many calls as
/// it takes. Returns how many there were.
std::size_t read_fully(const OpenFile& file, std::byte* buffer, std::uint64_t offset,
                       std::size_t bytes);

/// Throws `Error` "data_mismatch" unless `bytes` are what a scratch file holds at `offset`.
void require_pattern(const DataFile& file, std::uint64_t offset, std::span<const std::byte> bytes);

}  // namespace nodegauge::measure::storage
