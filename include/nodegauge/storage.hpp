#pragma once

#include <cstdint>
#include <filesystem>
#include <functional>
#include <optional>

#include <nodegauge/measurement.hpp>
#include <nodegauge/session.hpp>

namespace nodegauge {

/// Which files are read. Scratch files are written on first use, and the session removes them.
struct FileSource {
  std::filesystem::path directory;
  /// Read the files that are there, and change nothing, instead of writing scratch files.
  bool dataset = false;
  std::uint64_t scratch_bytes = 240 << 20;  ///< The most that is written: 16 MiB or more.
  int scratch_files = 190;                  ///< The most files and folders: 32 or more.
  Seconds preparation{0.5};  ///< When to stop writing large files, or listing a data set.
};

enum class Workload {
  sequential,   ///< Large files from front to back, in bytes.
  random,       ///< Records inside large files, shuffled, in bytes.
  small_files,  ///< Whole files, shuffled, with their open and close, in files.
  scan,         ///< The listing and status of a tree, in entries.
};

/// Where io_uring is refused, `pread` takes its place and the evidence says why.
enum class ReadEngine { io_uring, pread, mmap };

enum class ReadAccess {
  direct,    ///< Past the page cache. Buffered with `mmap`, or where the file system refuses.
  buffered,  ///< Through the page cache, from which scratch files are dropped first.
  cached,    ///< From the page cache, on purpose.
};

struct StorageRequest {
  FileSource files;
  Workload workload = Workload::sequential;
  int readers = 1;  ///< Each is bound to a core. They are dealt to the job's NUMA nodes in turn.
  ReadEngine engine = ReadEngine::io_uring;
  ReadAccess access = ReadAccess::direct;
  /// A multiple of 4 KiB, up to 64 MiB. By default 4 KiB for `random`, and otherwise 1 MiB.
  std::optional<std::uint64_t> block_bytes;
  /// The reads that each reader keeps in flight: in one ring, or else on as many threads. By
  /// default, with io_uring, 4 for `sequential` and 32 for `random`, and otherwise 1.
  std::optional<int> queue_depth;
  Seconds duration{1};
  /// If set, reading is not split into samples, and this gets the bytes read so far about every
  /// 10 ms, on the calling thread. It returns false to end the measurement early.
  std::function<bool(std::uint64_t)> progress;
};

/// The rate of parallel reads. The evidence has `cache` ("cold", "warm" or "unknown"), `engine`,
/// `transport`, `link` and latency percentiles. Only a cold figure is the speed of storage.
Measurement measure_storage(Session& session, const StorageRequest& request);

struct CheckpointRequest {
  FileSource files;  ///< Not a data set. Its scratch files for reading make way for these.
  int writers = 1;   ///< Up to 8. Each writes a file of its own, from a core of its own.
  Seconds duration{1};
};

/// Bytes per second until durable: each writer fills a temporary file, syncs it, renames it and
/// syncs the folder. Together the files are as large as the cap and the duration allow.
Measurement measure_checkpoint(Session& session, const CheckpointRequest& request);

}  // namespace nodegauge
