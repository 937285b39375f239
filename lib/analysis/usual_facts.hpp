#pragma once

#include <map>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "analysis/fleet.hpp"

// What the nodes of a type say about themselves, as opposed to how fast they are. These names are
// stored in baselines.

namespace nodegauge::analysis {

namespace usual {
inline constexpr std::string_view gpus_installed = "gpus_installed";
inline constexpr std::string_view gpus_dumped = "gpus_dumped";    ///< By nvidia-smi.
inline constexpr std::string_view cpu_mhz = "cpu_mhz";            ///< Of a case id.
inline constexpr std::string_view numa_memory = "memory_bytes";   ///< Of a NUMA node.
inline constexpr std::string_view sm_mhz = "sm_mhz";              ///< Of a GPU model, under load.
inline constexpr std::string_view power_limit = "power_limit";    ///< Of a GPU model.
inline constexpr std::string_view nvlinks = "nvlinks_active";     ///< Of a GPU index.
inline constexpr std::string_view slot_rate = "line_rate";        ///< Of a GPU index.
inline constexpr std::string_view own_uplink = "own_uplink";      ///< Of a GPU index: 0 or 1.
inline constexpr std::string_view link_rate = "bits_per_second";  ///< Of a path's label.
inline constexpr std::string_view over_rdma = "rdma";             ///< Of a path's label: 0 or 1.
inline constexpr std::string_view active_ports = "active_ports";
inline constexpr std::string_view port_active = "active";        ///< Of a port's name: 0 or 1.
inline constexpr std::string_view port_share = "active_share";   ///< The mean of that.
inline constexpr std::string_view port_rate = "port_rate";       ///< Of a `port_and_board`.
inline constexpr std::string_view port_slot = "port_line_rate";  ///< The same.
}  // namespace usual

/// Nodes of one type may have unlike adapters under one name.
inline std::string port_and_board(const Port& port) { return port.name + " " + port.board; }

/// The middle value or, of two, the higher. More is better in every number that is judged, so this
/// is a healthy value until more than half are sick.
double upper_median(std::vector<double> values);

/// What a node says of its software and settings, by name.
std::map<std::string, std::string> stated_texts(const Node& node);

UsualFacts usual_facts(const Fleet& fleet, const NodeType& type);

/// The better of what is usual in a type now, and what its baseline holds.
std::optional<double> usual_number(const NodeType& type, std::string_view name,
                                   std::string_view of = {});

/// The facts in which a node is unlike most others of its type: "driver 535.54 (peers: 550.90)".
std::vector<std::string> differences(const FleetNode& node, const NodeType& type);

/// How many of a run's GPUs are behind the same root port as `gpu`, itself included.
int uplink_sharers(const Run& run, const Gpu& gpu);

}  // namespace nodegauge::analysis
