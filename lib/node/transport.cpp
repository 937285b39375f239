#include "node/transport.hpp"

#include "node/mounts.hpp"
#include "node/system_files.hpp"

namespace nodegauge::node {
namespace {

using Path = std::filesystem::path;

bool has(std::string_view text, std::string_view part) {
  return text.find(part) != std::string_view::npos;
}

/// `mountproto` is only how the mount was asked for.
Transport nfs_transport(const Mount& mount) {
  std::string_view protocol = mount_option(mount.options, "proto").value_or("");
  if (protocol.ends_with('6')) protocol.remove_suffix(1);
  return {std::string(protocol)};
}

/// The source, "NID[:NID...]:/NAME[/FOLDER]", names the management servers. The data servers can
/// be on another network, so their addresses come first.
Transport lustre_transport(const Mount& mount) {
  const auto pieces = split(mount.source, '/');
  const std::string prefix = std::string(pieces.size() > 1 ? pieces[1] : "") + "-OST";
  std::string addresses;
  for (const Path targets : {"/sys/fs/lustre/osc", "/proc/fs/lustre/osc"}) {
    for (const std::string& target : list_system(targets)) {
      if (!target.starts_with(prefix)) continue;
      addresses += read_system(targets / target / "ost_conn_uuid").value_or("");
    }
  }
  if (!has(addresses, "@")) addresses = mount.source;
  if (has(addresses, "@tcp")) return {"tcp"};
  for (const char* network : {"@kfi", "@gni", "@efa"}) {
    if (has(addresses, network)) return {.name = "rdma", .uncounted = true};
  }
  return {has(addresses, "@o2ib") ? "rdma" : ""};
}

/// Each mount has a folder, which names the configuration file that the mount's options do.
Transport beegfs_transport(const Mount& mount) {
  const Path clients = "/proc/fs/beegfs";
  const auto wanted = mount_option(mount.options, "cfgFile");
  std::string connections;
  for (const std::string& client : list_system(clients)) {
    const auto configuration = read_system(clients / client / "config");
    if (wanted && configuration && !has(*configuration, *wanted)) continue;
    connections += read_system(clients / client / "storage_nodes").value_or("");
  }
  Transport transport{.fallback = has(connections, "[fallback route]")};
  if (has(connections, "RDMA:")) transport.name = "rdma";
  if (has(connections, "TCP:")) transport.name = "tcp";
  return transport;
}

}  // namespace

Transport transport_of(const Mount& mount) {
  if (mount.type == "lustre") return lustre_transport(mount);
  if (mount.type == "beegfs") return beegfs_transport(mount);
  if (mount.type == "ceph") return {"tcp"};
  if (mount.type == "zfs" || mount.type == "fuseblk") return {"local"};
  switch (backing_of(mount.type)) {
    case Backing::memory:
    case Backing::disk:
    case Backing::packed_disk:
      return {"local"};
    case Backing::nfs:
      return nfs_transport(mount);
    default:
      return {};
  }
}

}  // namespace nodegauge::node
