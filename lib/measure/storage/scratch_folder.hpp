#pragma once

#include <filesystem>
#include <string>

#include <nodegauge/error.hpp>

#include "base/files.hpp"

namespace nodegauge::measure::storage {

/// A folder of this process's own, `.nodegauge-scratch-BOOT-PID-RANDOM`, removed when this is
/// destroyed. Only what has a name from `shard`, `draft`, `branch` and `leaf` is ever deleted from
/// it.
class ScratchFolder {
 public:
  /// Throws as `write_failure` says.
  explicit ScratchFolder(const std::filesystem::path& parent);
  ScratchFolder(const ScratchFolder&) = delete;
  ScratchFolder& operator=(const ScratchFolder&) = delete;
  ~ScratchFolder();

  const std::filesystem::path& path() const { return path_; }
  std::string shard(std::size_t number) const;
  std::string draft(std::size_t number) const;
  std::string branch(std::size_t number) const;
  std::string leaf(std::size_t branch_number, std::size_t number) const;

  /// Shows other nodes that the folder is still in use.
  void touch() const;

 private:
  std::filesystem::path path_;
  FileDescriptor owner_;  ///< Locked for as long as this process lives.
};

/// Removes the scratch folders in `parent` whose process has ended. Locks need not reach from one
/// node to another, so another node's folder goes only when it has also been idle for an hour.
void clear_stale_scratch(const std::filesystem::path& parent);

/// The error for a write under `directory` that failed: skipped as "no_space" or "read_only" where
/// the node is not at fault, and otherwise "io_error".
Error write_failure(const std::string& directory, int number);

}  // namespace nodegauge::measure::storage
