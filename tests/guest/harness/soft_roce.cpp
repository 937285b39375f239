#include "guest/harness/soft_roce.hpp"

namespace nodegauge::test {
namespace {

namespace fs = std::filesystem;

constexpr const char* libraries = "/usr/lib/x86_64-linux-gnu";

// Soft-RoCE listens only in the first network namespace, so both ends lie there. The rules send
// what leaves one of them over the cable, and not straight to the other.
constexpr const char* two_ports = R"sh(
  ip link add v0 mtu 4200 type veth peer name v1 mtu 4200
  ip rule add pref 100 lookup local
  ip rule del pref 0
  for n in 0 1; do
    ip address add 10.0.0.$((n + 1))/24 dev v$n
    ip link set v$n up
    echo 1 >/proc/sys/net/ipv4/conf/v$n/accept_local
    ip route add 10.0.0.$((2 - n)) dev v$n table $((n + 10))
    ip rule add pref 10 iif lo from 10.0.0.$((n + 1)) lookup $((n + 10))
    rdma link add rxe$n type rxe netdev v$n
  done
  until [ "$(cat /sys/class/infiniband/*/ports/1/state | grep -c ACTIVE)" = 2 ]; do sleep 0.1; done
)sh";

}  // namespace

GuestOptions with_soft_roce(const std::string& script) {
  GuestOptions options{
      .script = two_ports + script,
      .programs = {"nodegauge", "nodegauge-worker", "nodegauge-network", "ip", "rdma"},
      .files = {fs::path(libraries) / "libibverbs.so.1", "/etc/libibverbs.d/rxe.driver"},
      .modules = {"crc32_generic", "rdma_rxe", "ib_uverbs", "veth"}};
  std::error_code ignored;
  for (const auto& entry : fs::directory_iterator(fs::path(libraries) / "libibverbs", ignored)) {
    if (entry.path().filename().string().starts_with("librxe-")) options.files.push_back(entry);
  }
  return options;
}

std::optional<std::string> soft_roce_missing(const GuestOptions& options) {
  for (const fs::path& file : options.files) {
    if (!fs::exists(file)) return "Debian's ibverbs-providers is not installed";
  }
  return guest_missing(options);
}

}  // namespace nodegauge::test
