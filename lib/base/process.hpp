#pragma once

#include <sys/types.h>

#include <filesystem>
#include <map>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "base/clock.hpp"
#include "base/errors.hpp"
#include "base/files.hpp"

namespace nodegauge {

/// What to start. Processes are spawned and never forked, which CUDA would not survive.
struct Command {
  std::vector<std::string> arguments;  ///< The first is the program, looked up on PATH if bare.
  /// Changes to this process's environment. No value removes the variable.
  std::map<std::string, std::optional<std::string>> environment;
  /// For each descriptor number in the child, the one of ours that it gets. Others are inherited.
  std::map<int, int> descriptors;
  std::filesystem::path directory;
  /// In a process group of its own, a child is out of reach of the terminal's Ctrl-C, and signals
  /// that we send reach its own children too.
  bool own_group = false;
};

struct Exit {
  int code = 0;    ///< Its exit status, if it exited.
  int signal = 0;  ///< The signal that ended it, or 0.

  bool ok() const { return code == 0 && signal == 0; }
  /// "exited with status 3" or "was ended by signal 11 (Segmentation fault)".
  std::string describe() const;
  /// The error of work that ended so. A scheduler's or a user's signal, and that of the kernel at a
  /// memory limit, make it a skip. Any other end is a failure, with `otherwise`.
  Error error(const ErrorCode& otherwise, const std::string& reason) const;
};

/// A child process. One that still runs when this is destroyed is killed.
class Process {
 public:
  /// Throws `Error` if the program cannot be started.
  explicit Process(const Command& command);
  Process(const Process&) = delete;
  Process& operator=(const Process&) = delete;
  ~Process();

  pid_t id() const { return id_; }
  void signal(int number);
  /// How it ended, or nothing if it still runs at `deadline`.
  std::optional<Exit> wait_until(Instant deadline);
  /// Whether a signal has stopped it, and none has continued it.
  bool is_suspended() const;

  /// Kills it. False if it is still there after a moment, as one stuck inside the kernel is.
  bool kill();

 private:
  pid_t id_ = 0;
  bool own_group_;
  bool given_up_ = false;
  std::optional<Exit> exit_;
};

struct Captured {
  std::optional<Exit> exit;  ///< Nothing if it was killed for running too long.
  std::string out;
  std::string err;
};

/// Runs a command to its end, with an empty standard input, and collects what it prints.
/// It is also killed `after_interruption` after a signal has asked this process to stop.
Captured capture(Command command, Seconds timeout, std::optional<Seconds> after_interruption = {});

/// A file in memory that holds `content` and is positioned at its start.
FileDescriptor memory_file(std::string_view content = {});

/// One of this project's programs: in the `bin` beside the library, beside the running program, or
/// on PATH.
std::optional<std::filesystem::path> find_program(std::string_view name);

/// Has the kernel send this process `signal` when the thread that started it ends.
void end_with_parent(int signal);

}  // namespace nodegauge
