#pragma once

#include <functional>
#include <optional>
#include <vector>

#include <nodegauge/storage.hpp>

#include "measure/session_state.hpp"
#include "measure/storage/dataset.hpp"
#include "measure/storage/scratch_folder.hpp"

namespace nodegauge::measure::storage {

/// The files under one directory that cases read: scratch files, or a sample of the user's.
class Source {
 public:
  /// The session's source for a request, which later cases share. Throws `UsageError`.
  static Source& of(SessionState& state, const FileSource& request);

  Source(const node::Topology& topology, const FileSource& request);

  const Mount& mount() const { return mount_; }
  const FileSource& request() const { return request_; }

  /// These write or list on first use. They throw a skip if there are no such files, or no room.
  const std::vector<DataFile>& large_files();
  const std::vector<DataFile>& small_files();
  /// The root of a tree to scan.
  std::string tree();
  /// The scratch folder without its large files, whose names and room are the caller's until the
  /// next call of `large_files`.
  const ScratchFolder& emptied_folder();

  /// Reads scratch files back for about `time` and compares each byte, going on from where the last
  /// call ended. Returns the bytes compared. Throws `Error` "data_mismatch".
  std::uint64_t read_back(const std::vector<DataFile>& files, Seconds time);

 private:
  void make_folder();
  const std::vector<DataFile>& prepared(std::vector<DataFile>& files,
                                        const std::function<std::vector<DataFile>()>& write);

  struct Place {
    std::size_t file = 0;
    std::uint64_t offset = 0;
  };

  const node::Topology& topology_;
  FileSource request_;
  Mount mount_;
  std::optional<ScratchFolder> folder_;
  std::optional<Error> failure_;  ///< Why scratch files cannot be written. It is not tried twice.
  bool listed_ = false;
  Dataset files_;
  Place large_checked_;
  Place small_checked_;
};

}  // namespace nodegauge::measure::storage
