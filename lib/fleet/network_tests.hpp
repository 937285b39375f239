#pragma once

#include <string>
#include <vector>

#include "base/process.hpp"
#include "node/addresses.hpp"
#include "schema/case_id.hpp"

// What is measured between nodes, in the order of its commands to their ranks.

namespace nodegauge::fleet {

struct NetworkOptions {
  Seconds duration{0.5};  ///< Of each figure.
  Seconds patience{20};   ///< For one answer, and three times that for a start.
  std::string token;      ///< It reaches the ranks on their standard input, and nowhere else.
  std::string interface;  ///< For TCP. By default the fastest that both nodes have.
  std::vector<int> gpus;  ///< Empty for all.
  bool force = false;
};

/// A case, and the node whose file keeps it.
struct NodeCase {
  std::string node;
  CaseId id;
  Measurement result;
};

/// RDMA writes each way on each port, or else TCP, and then an all-reduce. `step` starts the ranks.
/// What goes wrong is a result. Throws only `Error` "interrupted".
std::vector<NodeCase> test_pair(Command step, const std::string& first, const std::string& second,
                                const NetworkOptions& options);

/// One all-reduce over all of `nodes`.
NodeCase test_together(Command step, const std::vector<std::string>& nodes, bool rdma,
                       const NetworkOptions& options);

/// Ports of one name are on one rail. Nodes with no name in common are matched in order.
std::vector<std::pair<std::string, std::string>> matched_ports(
    const std::vector<std::string>& ours, const std::vector<std::string>& theirs);

/// The addresses between which TCP is measured: on the fastest common subnet, or else each node's
/// fastest. One that both have leads nowhere, as a container bridge's does. Throws if there is
/// none.
std::pair<node::IpAddress, node::IpAddress> matched_addresses(std::vector<node::IpAddress> ours,
                                                              std::vector<node::IpAddress> theirs,
                                                              const std::string& interface);

}  // namespace nodegauge::fleet
