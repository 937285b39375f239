#pragma once

#include <string>

#include <nodegauge/node.hpp>

namespace nodegauge::node {

struct Transport {
  std::string name;  ///< "local", "tcp", "udp", "rdma", or empty where the client does not say.
  bool fallback = false;   ///< The client says that it could not use the route that it prefers.
  bool uncounted = false;  ///< It goes by a network whose bytes no link's counter shows.
};

/// How a mount's data travels at this moment, as its client tells. If any of its servers is reached
/// without RDMA, that is the answer. BeeGFS connects on demand, so ask after reading.
Transport transport_of(const Mount& mount);

}  // namespace nodegauge::node
