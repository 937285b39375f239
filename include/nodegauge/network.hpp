#pragma once

#include <cstdint>
#include <string>
#include <vector>

#include <nodegauge/measurement.hpp>
#include <nodegauge/session.hpp>

// RDMA through this node's own InfiniBand and RoCE ports, named as in `Node::ports`. A loopback
// tests the adapter and its slot. It need not cross the cable, and so says nothing of that.

namespace nodegauge {

struct LoopbackRequest {
  std::vector<std::string> ports;  ///< All of them work at once.
  std::uint64_t bytes = 1 << 20;   ///< Of each write: a multiple of 8, up to 1 GiB.
  bool gpu_memory = false;         ///< Write within the nearest GPU's memory, by GPUDirect.
  Seconds duration{0.1};           ///< Above zero, and at most an hour.
};

/// For each port, bytes per second of checked RDMA writes from that port to itself, from cores and
/// memory near it. Only `gpu_memory` opens the NVIDIA driver.
std::vector<Measurement> measure_loopback(Session& session, const LoopbackRequest& request);

struct PortLatencyRequest {
  std::string port;
  Seconds duration{0.02};
};

/// The time from posting a write of 8 bytes to its acknowledgement, which is a round trip.
Measurement measure_port_latency(Session& session, const PortLatencyRequest& request);

}  // namespace nodegauge
