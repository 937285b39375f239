#pragma once

#include <cstdint>
#include <filesystem>
#include <map>
#include <string>
#include <vector>

#include <nodegauge/node.hpp>

// The node's network links, from sysfs. An InfiniBand port takes the name of its IP interface
// ("ib0") or, without one, that of its adapter and number ("mlx5_0:1").

namespace nodegauge::node {

/// Every network link, by name: ports, bonds, and a container's own interface.
/// Bridges, VLANs and others that only pass on what a port has received are left out.
std::vector<Link> describe_links();

/// The name of the link of each RDMA port, by the port's folder in sysfs.
std::map<std::filesystem::path, std::string> links_of_ports();

/// What one link has moved, for all of the node's jobs together.
struct LinkTraffic {
  Link link;
  std::uint64_t received = 0;  ///< Bytes, with their headers.
  std::uint64_t sent = 0;
  /// Of `received`, the bytes that went by RDMA, past the kernel's network stack. Empty where the
  /// counters cannot tell.
  std::optional<std::uint64_t> received_by_rdma;
};

/// Reads the links' byte counters. No byte counts twice: a bond stands for its members.
class LinkMeter {
 public:
  LinkMeter();

  /// The traffic since the last call, or since construction, of each link that has counters.
  std::vector<LinkTraffic> lap();

  /// Whether a link that is up moves bytes by RDMA that it does not count, as Slingshot and EFA do.
  bool misses_rdma() const;

 private:
  struct Bytes {
    std::uint64_t received = 0;
    std::uint64_t sent = 0;
  };
  struct Counted {
    Link link;
    std::filesystem::path interface;
    std::filesystem::path port;
    std::uint64_t word_bytes = 0;  ///< The unit of the port's counters.
    bool slingshot = false;
    std::optional<Bytes> interface_bytes;
    std::optional<Bytes> port_bytes;
  };
  std::vector<Counted> links_;
};

}  // namespace nodegauge::node
