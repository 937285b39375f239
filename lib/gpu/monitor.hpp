#pragma once

#include <cstdint>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include <nodegauge/node.hpp>

#include "base/pci_address.hpp"
#include "schema/health.hpp"

// What NVML says of a GPU. It needs no CUDA context. A sensor that NVML does not support, or fails
// to read, is unknown; a `Reading` says which. On a sick GPU any of these calls can block for most
// of a minute.

namespace nodegauge::gpu {

/// Why the clocks are being held down.
struct Throttling {
  bool power_cap = false;
  bool thermal = false;
  bool power_brake = false;
  bool hardware = false;  ///< A hardware slowdown that is neither of the two before.

  static void fields(auto& self, auto&& field) {
    field("power_cap", self.power_cap);
    field("thermal", self.thermal);
    field("power_brake", self.power_brake);
    field("hardware", self.hardware);
  }
};

struct Usage {
  std::optional<double> busy;  ///< The share of the last 1/6 to 1 s with a kernel running.
  std::optional<std::uint64_t> memory_bytes;
};

/// Shares of the time between two readings, as the mean over the multiprocessors.
struct Activity {
  double multiprocessors = 0;  ///< With any work on them.
  std::optional<double> tensor;
};

struct GpuProcess {
  int pid = 0;  ///< In the host's numbering, even inside a container.
  std::optional<std::uint64_t> memory_bytes;

  static void fields(auto& self, auto&& field) {
    field("pid", self.pid);
    field("memory_bytes", self.memory_bytes);
  }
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
  virtual Reading pcie_replays() const = 0;
  /// From Ampere on, GA100 aside, this is the average of the last second.
  virtual std::optional<double> watts() const = 0;
  virtual std::optional<double> instant_watts() const = 0;
  virtual std::optional<int> celsius() const = 0;
  virtual std::optional<int> memory_celsius() const = 0;
  virtual std::optional<Throttling> throttling() const = 0;
  /// Memory errors since the driver was loaded.
  virtual Reading memory_errors(bool corrected) const = 0;
  virtual Reading nvlinks_active() const = 0;
  virtual Usage usage() const = 0;
  /// Since the call before. Only data-centre cards from Hopper on have it.
  virtual std::optional<Activity> take_activity() = 0;
  /// Those with a compute context. A container is not shown those outside it.
  virtual std::optional<std::vector<GpuProcess>> processes() const = 0;
  /// Those with a graphics context, which may have a compute context too.
  virtual std::optional<std::vector<GpuProcess>> graphics_processes() const = 0;
  virtual std::optional<bool> drives_display() const = 0;

  /// The standing state of the whole card, also for a MIG instance.
  virtual PartState state() const = 0;
  /// From now on the driver keeps the card's Xid events for `take_xids`.
  virtual void watch_xids() = 0;
  /// Those since the last call. It does not wait, and another thread may call it.
  virtual std::vector<int> take_xids() const = 0;
};

/// Never null: without NVML, it knows nothing. `uuid` picks the MIG instance, if it is of one.
std::unique_ptr<Monitor> open_monitor(const PciAddress& pci, const std::string& uuid = {});

/// Every GPU that NVML shows this process. Throws `Error` with the reason when NVML cannot start.
std::vector<std::unique_ptr<Monitor>> all_monitors();

}  // namespace nodegauge::gpu
