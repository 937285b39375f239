#pragma once

#include <filesystem>
#include <memory>
#include <string>
#include <vector>

#include "base/clock.hpp"
#include "results/result.hpp"

namespace nodegauge::run {

/// Keeps a run's file up to date. A thread of its own does all the writing, because the file may be
/// on the very mount that has stopped answering.
class ResultSaver {
 public:
  /// `out` is a folder if it is one, ends in a slash, or is new and has no extension. A folder is
  /// made if need be, and gets a file that no other run has. Throws `UsageError` if it cannot be
  /// written, is one of the run's `inputs`, or holds anything but a result.
  ResultSaver(const std::string& out, std::vector<std::filesystem::path> inputs,
              const results::Result& result, Seconds patience);
  ResultSaver(const ResultSaver&) = delete;
  ~ResultSaver();

  /// Returns at once. If the disk is slow, only the newest version is written.
  void save(const results::Result& result);

  struct Saved {
    std::filesystem::path file;
    std::string trouble;  ///< Why that is in the temporary folder and not where it should be.
  };
  /// Waits up to `patience` for the last version. Throws `Error` if it cannot be kept anywhere.
  Saved finish(Seconds patience);

 private:
  struct Shared;
  std::shared_ptr<Shared> shared_;
};

}  // namespace nodegauge::run
