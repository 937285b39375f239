#pragma once

#include <sys/ioctl.h>
#include <unistd.h>

#include <cstdio>
#include <string>

#include "base/text.hpp"

namespace nodegauge::commands {

/// One line on standard error that is rewritten in place, and only if that is a terminal.
class ProgressLine {
 public:
  explicit ProgressLine(bool wanted)
      : shown_(wanted && isatty(STDERR_FILENO) != 0 && environment("TERM") != "dumb") {}
  ProgressLine(const ProgressLine&) = delete;
  ~ProgressLine() { show(""); }

  void show(const std::string& text) const {
    if (!shown_) return;
    winsize size{};
    ioctl(STDERR_FILENO, TIOCGWINSZ, &size);
    const std::size_t width = size.ws_col > 1 ? size.ws_col - 1 : 79;
    std::fputs(("\r\033[K" + printable(text).substr(0, width)).c_str(), stderr);
  }

  /// Prints a line that stays.
  void remark(const std::string& text) const {
    show("");
    std::fputs((printable(text) + "\n").c_str(), stderr);
  }

 private:
  bool shown_;
};

}  // namespace nodegauge::commands
