#pragma once

#include <cstdint>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include <nodegauge/node.hpp>

#include "base/pci_address.hpp"

// What NVML says of a GPU. It needs no CUDA context. Whatever NVML does not support, or fails to
// read, is unknown. On a sick GPU any of these calls can block for most of a minute.

namespace nodegauge::gpu {

/// Why the clocks are being held down.
struct Throttling {
  bool power_cap = false;
  bool thermal = false;
  bool power_brake = false;
  bool hardware = false;  ///< A hardware slowdown that is neither of the two before.
};

struct Usage {
  std::optional<double> busy;  ///< The share of the last sampling period with a kernel running.
  std::optional<std::uint64_t> memory_bytes;
};

struct ComputeProcess {
  int pid = 0;  ///< In the host's numbering, even inside a container.
  std::optional<std::uint64_t> memory_bytes;
};

class Monitor {
 public:
  virtual ~Monitor() = default;

  virtual PciAddress pci() const = 0;
  /// Adds the facts that NVML knows and `gpu` lacks.
  virtual void describe(Gpu& gpu) const = 0;
  virtual std::string driver_version() const = 0;

  virtual std::optional<int> pstate() const = 0;
  virtual std::optional<int> sm_mhz() const = 0;
  virtual std::optional<int> memory_mhz() const = 0;
  virtual std::optional<int> pcie_gen() const = 0;
  virtual std::optional<int> pcie_width() const = 0;
  virtual std::optional<std::uint64_t> pcie_replays() const = 0;
  virtual std::optional<double> watts() const = 0;
  virtual std::optional<int> celsius() const = 0;
  virtual std::optional<Throttling> throttling() const = 0;
  /// Memory errors since the driver was loaded.
  virtual std::optional<std::uint64_t> memory_errors(bool corrected) const = 0;
  virtual Usage usage() const = 0;
  virtual std::optional<std::vector<ComputeProcess>> processes() const = 0;
};

/// Never null: without NVML, it knows nothing. `uuid` picks the MIG instance, if it is of one.
std::unique_ptr<Monitor> open_monitor(const PciAddress& pci, const std::string& uuid = {});

/// Every GPU that NVML shows this process. Throws `Error` with the reason when NVML cannot start.
std::vector<std::unique_ptr<Monitor>> all_monitors();

}  // namespace nodegauge::gpu
