#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include <nodegauge/facts.hpp>
#include <nodegauge/ids.hpp>

// What a node is: the `node` object of a result file, which docs/format.md describes field by
// field. An empty text or optional means "unknown".

namespace nodegauge {

struct Cpu {
  std::string model;
  std::optional<int> sockets;
  std::optional<int> cores;
  std::string governor;
  std::optional<int> base_mhz;  ///< What the cores are rated to hold when all of them work.
  std::optional<int> max_mhz;   ///< Their highest turbo clock.
  std::string idle_state;       ///< The deepest one that is enabled, such as "C6".
  std::optional<double> idle_exit_seconds;  ///< How long a core takes to leave that.
};

struct NumaNode {
  NumaId id;
  CpuSet cpus;
  std::optional<std::uint64_t> memory_bytes;
  std::vector<int> distances;  ///< To each entry of `Node::numa`, on the firmware's scale.
};

struct Pcie {
  std::optional<int> card_gen;  ///< What the card can do.
  std::optional<int> card_width;
  std::optional<int> slot_gen;  ///< The least that any port above it can do.
  std::optional<int> slot_width;
  std::string root_port;  ///< GPUs with the same one share an uplink.
};

struct Gpu {
  GpuIndex index;
  std::string model;
  std::string uuid;
  std::string pci;
  std::optional<NumaId> numa;
  std::string compute_capability;
  std::string host_link;  ///< "pcie" or "nvlink".
  std::optional<std::uint64_t> memory_bytes;
  std::optional<int> multiprocessors;
  std::optional<int> max_sm_mhz;
  std::optional<double> power_limit_watts;
  std::optional<double> default_power_limit_watts;
  std::optional<bool> persistence_mode;
  std::optional<bool> exclusive_process;
  std::optional<bool> mig;  ///< The job has a MIG instance and not the whole card.
  std::optional<int> other_processes;
  std::optional<int> nvlinks_active;
  Pcie pcie;
  std::optional<int> memory_bus_bits;
  std::optional<int> max_memory_mhz;
  std::optional<bool> mps;           ///< The job reaches the GPU through the Multi-Process Service.
  std::optional<double> mps_share;   ///< Of the multiprocessors, where MPS sets a limit.
  std::optional<bool> confidential;  ///< Confidential computing encrypts all that enters or leaves.
  std::string vbios;                 ///< The version of its firmware.
};

struct Link {
  std::string name;
  std::string kind;  ///< "ethernet", "infiniband", or "other" as for EFA.
  std::optional<bool> up;
  std::optional<double> bits_per_second;
};

/// A port of an RDMA adapter.
struct Port {
  std::string name;     ///< The adapter's, "mlx5_0". Where that has several ports, "mlx4_0.2".
  std::string adapter;  ///< As libibverbs names it.
  int number = 1;
  std::string link_layer;      ///< "infiniband", "ethernet" for RoCE, or "other".
  std::string state;           ///< "active", "down", "init" or "armed".
  std::string physical_state;  ///< "LinkUp", "Polling" or "Disabled".
  std::optional<double> bits_per_second;
  std::optional<int> lanes;
  std::string board;  ///< The maker's name for this model of adapter.
  std::string firmware;
  std::optional<bool> software;  ///< The kernel emulates it, as Soft-RoCE does.
  std::string pci;
  Pcie pcie;
  std::optional<NumaId> numa;
  std::optional<GpuIndex> gpu;  ///< The nearest installed GPU.
  std::string link;             ///< Its entry of `Node::links`.

  bool active() const { return state == "active"; }
};

struct Mount {
  std::string label;
  std::string directory;  ///< The directory that is measured.
  std::string path;       ///< The mount point above it.
  std::string type;
  std::string source;
  std::string options;
  std::string transport;  ///< "local", "tcp" or "rdma".
  std::optional<bool> shared;
  std::string drive;  ///< Of a local file system on real hardware: "nvme", "ssd" or "rotating".
};

/// The share of the node that this process may use.
struct Job {
  std::string scheduler;
  std::string id;
  CpuSet cpus;
  std::optional<int> cores;                   ///< The physical cores among `cpus`.
  std::optional<double> cpu_quota;            ///< In CPUs, where a cgroup sets one.
  std::optional<std::uint64_t> memory_bytes;  ///< Where a cgroup sets a limit.
  std::vector<NumaId> numa;                   ///< The nodes whose memory it may use.
};

/// Why a job has no GPU to measure.
struct NoGpus {
  std::string error;
  std::string reason;
};

struct Node {
  std::string name;
  std::string type;  ///< The user's label, if one was given.
  std::string kernel;
  std::string driver;
  std::optional<bool> is_virtual;
  std::string iommu;  ///< "off", "passthrough" or "translated".
  Cpu cpu;
  std::vector<NumaNode> numa;
  std::optional<int> gpus_installed;  ///< On the PCI bus, whether or not this job may use them.
  std::vector<Gpu> gpus;              ///< Those this job may use.
  NoGpus no_gpus;
  std::vector<Link> links;
  std::vector<Mount> mounts;
  Job job;
  Facts overrides;   ///< Environment variables that replaced the machine's own description.
  std::string bios;  ///< The version of the board's firmware.
  std::vector<Port> ports;

  /// The entry of `gpus` with that index, or null.
  const Gpu* find_gpu(GpuIndex index) const;
  /// The entry of `ports` with that name, or null.
  const Port* find_port(std::string_view port) const;
};

}  // namespace nodegauge
