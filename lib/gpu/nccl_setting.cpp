#include "gpu/nccl_setting.hpp"

#include <fmt/format.h>

#include "base/text.hpp"

namespace nodegauge::gpu {

std::string nccl_network_settings() {
  std::vector<std::string> set;
  for (const char* name :
       {"NCCL_SOCKET_IFNAME", "NCCL_SOCKET_FAMILY", "NCCL_COMM_ID", "NCCL_NET"}) {
    if (const auto value = environment(name)) set.push_back(fmt::format("{}={}", name, *value));
  }
  return join(set, " ");
}

// The phrases are from NCCL's source and its troubleshooting guide.
std::string nccl_setting_behind(std::string_view warning) {
  if (contains_any(warning, {"/dev/shm", "shared memory"})) {
    return contains(warning, "No such file")
               ? "its files vanish from /dev/shm, which systemd does to users who are not logged "
                 "in unless logind.conf has RemoveIPC=no"
               : "/dev/shm is too small or not writable (Docker: --shm-size=1g)";
  }
  if (contains_any(warning,
                   {"interface found", "NCCL_COMM_ID", "NET plugin", "socket", "Socket"})) {
    const std::string settings = nccl_network_settings();
    return settings.empty()
               ? "it has no network interface that works; name one in NCCL_SOCKET_IFNAME"
               : settings + " leaves it no network interface that works";
  }
  if (contains_any(warning, {"ibv_reg_mr", "ibv_create_"})) {
    return "the limit on locked memory may be too low (`ulimit -l`; Docker: --ulimit memlock=-1)";
  }
  if (contains_any(warning, {"driver version is insufficient", "no kernel image",
                             "named symbol not found"})) {
    return "the libnccl.so.2 on the library path was built for another driver or GPU";
  }
  return {};
}

}  // namespace nodegauge::gpu
