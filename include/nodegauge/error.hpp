#pragma once

#include <stdexcept>
#include <string>

namespace nodegauge {

/// How a measurement ended.
enum class Status { ok, skipped, failed, timed_out };

/// A step could not be done. `what()` is one line for people.
class Error : public std::runtime_error {
 public:
  Error(std::string code, const std::string& reason, Status status = Status::failed);

  /// The cause as a word for programs, such as "no_driver" or "data_mismatch".
  const std::string& code() const { return code_; }
  /// What a measurement that ends on this error reports.
  Status status() const { return status_; }

 private:
  std::string code_;
  Status status_;
};

/// The caller is at fault and the node is not: a bad request, flag, path or file.
class UsageError : public Error {
 public:
  explicit UsageError(const std::string& reason) : Error("usage", reason) {}
};

}  // namespace nodegauge
