#pragma once

#include "schema/family.hpp"
#include "schema/suites/common.hpp"

namespace nodegauge {

namespace id_key {
inline constexpr IdKey ports{"ports", variant, "{} ports at once"};
}  // namespace id_key

namespace word {
inline constexpr std::string_view all = "all";
inline constexpr std::string_view infiniband = "infiniband";
inline constexpr std::string_view ethernet = "ethernet";
inline constexpr std::string_view sockets = "Socket";  ///< As NCCL names that transport.
inline constexpr std::string_view nvlink_domain = "MNNVL";
/// The `profile` of the files that hold a node's figures with other nodes.
inline constexpr std::string_view network = "network";
}  // namespace word

// The tolerances are guesses. Between nodes they allow for a fabric that others use too.
namespace family {
inline constexpr Family loopback{.name = "network/loopback",
                                 .keys = {id_key::port, id_key::bytes},
                                 .title = "RDMA loopback",
                                 .kind = Kind::port,
                                 .unit = Unit::bytes,
                                 .tolerance = noise::of_host(0.2),
                                 .shown = Shown::as_first_headline};
inline constexpr Family port_latency{.name = "network/latency",
                                     .keys = {id_key::port, id_key::bytes},
                                     .title = "RDMA latency",
                                     .kind = Kind::port,
                                     .tolerance = noise::noisy(noise::half, 3e-6)};
inline constexpr Family pair_write{.name = "network/write",
                                   .keys = {id_key::port, id_key::bytes, id_key::peer},
                                   .title = "RDMA write",
                                   .kind = Kind::between_nodes,
                                   .unit = Unit::bytes,
                                   .tolerance = noise::composite(0)};
inline constexpr Family pair_tcp{.name = "network/tcp",
                                 .keys = {id_key::peer},
                                 .title = "TCP",
                                 .kind = Kind::between_nodes,
                                 .unit = Unit::bytes,
                                 .tolerance = noise::noisy(0)};
inline constexpr Family nodes_all_reduce{.name = "network/all_reduce",
                                         .keys = {id_key::gpus, id_key::bytes, id_key::peer},
                                         .title = "network all-reduce",
                                         .kind = Kind::between_nodes,
                                         .unit = Unit::bytes,
                                         .tolerance = noise::composite(0),
                                         .shown = Shown::as_first_headline};
/// It never has a figure, and says why the tests of two nodes did not begin.
inline constexpr Family meeting{.name = "network/meeting",
                                .keys = {id_key::peer},
                                .title = "the start on both nodes",
                                .kind = Kind::between_nodes,
                                .shown = Shown::in_findings};
}  // namespace family

/// The size of the RDMA writes of every profile.
inline constexpr int usual_write_bytes = 1 << 20;

namespace param {
inline constexpr NumberKey streams{"streams", "The connections that sent at once"};
inline constexpr FlagKey over_nvlink{"over_nvlink", "The nodes are of one NVLink domain"};
}  // namespace param

namespace evidence {
inline constexpr NumberKey path_mtu{"path_mtu", "B", "The largest packet"};
inline constexpr NumberKey port_gpu{"port_gpu", "The GPU whose memory was written"};
inline constexpr TextKey registration{"registration", "How that was registered: peermem or dmabuf"};
inline constexpr TextKey peer_port{"peer_port", "The port at the other end"};
inline constexpr NumberKey line_rate{"line_rate", "B/s",
                                     "The most that the ports and their PCIe slots allow"};
inline constexpr TextKey interface{"interface", "The network interface that sent"};
inline constexpr TextKey nccl_transport{"nccl_transport", "The network that NCCL says it used"};
inline constexpr FlagKey gpudirect{"gpudirect", "NCCL says that it used GPUDirect RDMA"};
inline constexpr FlagKey rdma_works{"rdma_works", "RDMA writes between the two nodes worked"};
inline constexpr TextKey first_try{"first_try", "What was wrong when the pair was measured before"};
}  // namespace evidence

inline constexpr std::array network_families{family::loopback,         family::port_latency,
                                             family::pair_write,       family::pair_tcp,
                                             family::nodes_all_reduce, family::meeting};
inline constexpr auto network_judged =
    key_list(evidence::peer_port, evidence::line_rate, evidence::interface,
             evidence::nccl_transport, evidence::rdma_works, evidence::first_try);
inline constexpr SuiteSchema network_schema{family::unknown_in("network"), network_families,
                                            network_judged};

}  // namespace nodegauge
