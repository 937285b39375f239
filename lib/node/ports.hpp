#pragma once

#include <optional>
#include <vector>

#include <nodegauge/node.hpp>

#include "schema/health.hpp"

// The ports of RDMA adapters, from sysfs, which needs neither libibverbs nor root.

namespace nodegauge::node {

/// Every port, by name. `node` gives the installed GPUs and the NUMA nodes.
std::vector<Port> describe_ports(const Node& node);

/// Their state and counters at this moment.
PortStates port_states(const std::vector<Port>& ports);

/// The place in a RoCE port's table of the address to use: one of RoCE v2, which routers pass, and
/// of IPv4 if there is one. Empty if the port has no IP address.
std::optional<int> roce_gid_index(const Port& port);

}  // namespace nodegauge::node
