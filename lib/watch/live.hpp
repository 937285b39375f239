#pragma once

#include <sys/types.h>

#include <string>
#include <vector>

#include "watch/sample.hpp"

namespace nodegauge::watch {

/// A line for each GPU, and one for the job's processes.
std::vector<std::string> live_lines(const Sample& sample, const std::vector<WatchedGpu>& gpus);

/// Lines that refresh on standard error. On a terminal they keep its last rows to themselves, and
/// the job's output scrolls above them. Anywhere else each refresh is appended.
class LiveView {
 public:
  /// Nothing is drawn while `group` is in the background of the terminal.
  explicit LiveView(pid_t group) : group_(group) {}
  LiveView(const LiveView&) = delete;
  ~LiveView() { release(); }

  void show(const std::vector<std::string>& lines);

 private:
  void release();

  pid_t group_;
  std::size_t kept_rows_ = 0;
  std::size_t screen_rows_ = 0;
};

}  // namespace nodegauge::watch
