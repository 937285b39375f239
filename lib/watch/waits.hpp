#pragma once

#include <sys/types.h>

#include <optional>
#include <string_view>

namespace nodegauge::watch {

/// What a thread waits for.
enum class Wait {
  cpu,  ///< It runs, or is ready to.
  storage,
  timer,
  children,
  other,  ///< A lock, a pipe, a socket, or nothing that the kernel will tell.
};

/// `state` is the letter of its `stat` file. One that may be woken by a signal is looked at more
/// closely, since Lustre, FUSE and others sleep so.
Wait wait_of(pid_t process, pid_t thread, char state);

/// What the kernel's function in a `wchan` file says. Empty if it serves many kinds of wait.
std::optional<Wait> wait_in_function(std::string_view function);

}  // namespace nodegauge::watch
