#include "watch/waits.hpp"

#include <fmt/format.h>
#include <sys/syscall.h>

#include <algorithm>
#include <array>
#include <cstdlib>

#include "base/text.hpp"
#include "watch/processes.hpp"

namespace nodegauge::watch {
namespace {

/// From a `syscall` file, which gives the call's number and then its arguments. The kernel shows it
/// only to those who may trace the thread.
Wait wait_in_call(pid_t process, const std::string& text) {
  static constexpr std::array on_path{SYS_openat, SYS_statx, SYS_newfstatat, SYS_faccessat,
                                      SYS_getdents64};
  static constexpr std::array on_descriptor{SYS_read,  SYS_pread64,  SYS_readv, SYS_preadv,
                                            SYS_write, SYS_pwrite64, SYS_fstat, SYS_fsync};
  const auto parts = words(text);
  const auto call = parts.size() > 1 ? parse_number<int>(parts[0]) : std::nullopt;
  if (!call) return Wait::other;
  const auto first = std::strtoul(std::string(parts[1]).c_str(), nullptr, 16);
  if (std::ranges::count(on_path, *call) > 0) return Wait::storage;
  if (std::ranges::count(on_descriptor, *call) > 0)
    return open_file_of(process, static_cast<int>(first)) ? Wait::storage : Wait::other;
  // Python before 3.11 sleeps by waiting for none of its descriptors.
  return *call == SYS_pselect6 && first == 0 ? Wait::timer : Wait::other;
}

}  // namespace

std::optional<Wait> wait_in_function(std::string_view function) {
  static constexpr std::array<std::pair<std::string_view, Wait>, 15> signs{
      {{"futex", Wait::other},
       {"pipe_", Wait::other},
       {"wait_for_partner", Wait::other},
       {"ep_poll", Wait::other},
       {"nanosleep", Wait::timer},
       {"do_wait", Wait::children},
       // Lustre, then FUSE, GPFS and Linux's own asynchronous reads.
       {"ptlrpc_", Wait::storage},
       {"ldlm_", Wait::storage},
       {"cl_sync_io", Wait::storage},
       {"osc_", Wait::storage},
       {"mod_rpc_slot", Wait::storage},
       {"request_wait_answer", Wait::storage},
       {"cxiWait", Wait::storage},
       {"read_events", Wait::storage},
       {"io_getevents", Wait::storage}}};
  for (const auto& [sign, wait] : signs) {
    if (contains(function, sign)) return wait;
  }
  return std::nullopt;
}

Wait wait_of(pid_t process, pid_t thread, char state) {
  if (state == 'R') return Wait::cpu;
  // 'I' is as deaf to signals as 'D', and only stays out of the load average.
  if (state == 'D' || state == 'I') return Wait::storage;
  if (state != 'S') return Wait::other;
  const auto file = [&](const char* name) {
    return proc_file(process, fmt::format("task/{}/{}", thread, name));
  };
  const auto known = wait_in_function(file("wchan"));
  return known ? *known : wait_in_call(process, file("syscall"));
}

}  // namespace nodegauge::watch
