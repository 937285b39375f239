#pragma once

#include <algorithm>
#include <array>
#include <cstdint>
#include <map>
#include <optional>
#include <string_view>
#include <vector>

#include "schema/component.hpp"

// A part's state, which is no timing: it is read before and after a run, and needs no load.

namespace nodegauge {

/// Why a reading has no value. Only `lost` says something against the part.
enum class Absence { not_supported, not_permitted, lost, failed };

/// As results hold them, in that order.
inline constexpr std::array<std::string_view, 4> absence_names{"not_supported", "not_permitted",
                                                               "lost", "failed"};

struct Reading {
  std::optional<std::uint64_t> value;
  Absence absence = Absence::not_supported;  ///< Unless there is a value.

  bool operator==(const Reading&) const = default;
};

/// A `Reading`, or none at all, in a quarter of an optional's size: a fleet has millions.
class PackedReading {
 public:
  PackedReading() = default;
  PackedReading(const Reading& reading)
      : code_(reading.value ? first_value + std::min(*reading.value, UINT64_MAX - first_value)
                            : 1 + static_cast<std::uint64_t>(reading.absence)) {}

  /// Whether it was asked for.
  explicit operator bool() const { return code_ != 0; }
  std::optional<std::uint64_t> number() const {
    return code_ >= first_value ? std::optional(code_ - first_value) : std::nullopt;
  }
  std::optional<Absence> absence() const {
    return *this && !number() ? std::optional(static_cast<Absence>(code_ - 1)) : std::nullopt;
  }
  /// The count is known and above zero, or the flag is raised.
  bool positive() const { return code_ > first_value; }

  bool operator==(const PackedReading&) const = default;

 private:
  static constexpr std::uint64_t first_value = 1 + absence_names.size();
  std::uint64_t code_ = 0;
};

/// What `PartState::recovery_action` asks for, in NVML's numbers.
enum class RecoveryAction { none, reset, reboot, drain_peers, drain_and_reset, recover_imex };

/// How far a GPU has come in joining its NVSwitch fabric, in NVML's numbers.
enum class FabricState { not_started = 1, in_progress, complete };

/// Stands in the reason of a driver that did not start because its fabric had not.
inline constexpr std::string_view system_not_ready = "CUDA_ERROR_SYSTEM_NOT_READY";

/// A part has only the readings of its kind. docs/format.md describes each. A flag is 0 or 1.
struct PartState {
  PackedReading uncorrected_memory_errors;  ///< Since the driver was loaded.
  PackedReading corrected_memory_errors;
  PackedReading pcie_replays;
  std::optional<Reading> nvlinks_active;

  PackedReading lifetime_uncorrected_errors;
  PackedReading remapped_rows;  ///< For uncorrectable errors.
  PackedReading remap_pending;
  PackedReading remap_failed;
  PackedReading retired_pages;
  PackedReading retirement_pending;
  PackedReading sram_threshold_exceeded;
  PackedReading recovery_action;

  PackedReading fabric_state;
  PackedReading fabric_status;  ///< NVML's error code, once the state is complete.
  PackedReading fabric_health;  ///< NVML's health mask.

  PackedReading power_brake;
  PackedReading thermal_slowdown;   ///< By the hardware, not the driver.
  PackedReading hardware_slowdown;  ///< For neither of the two reasons before.

  // Sums over the active links.
  PackedReading nvlink_crc_errors;
  PackedReading nvlink_replays;
  PackedReading nvlink_recoveries;
  PackedReading nvlink_symbol_errors;

  PackedReading xids_watched;  ///< 1 if the driver would have reported an Xid.

  bool operator==(const PartState&) const = default;

  /// Any of the readings that most cards have gave a value.
  bool answered() const {
    return uncorrected_memory_errors.number() || pcie_replays.number() || power_brake.number() ||
           recovery_action.number() || fabric_state.number();
  }

  /// The driver says that the part has gone.
  bool lost() const {
    bool any = false;
    fields(*this, [&](const char* /*name*/, const auto& reading) {
      any |= absence_of(reading) == Absence::lost;
    });
    return any;
  }

  static void fields(auto& self, auto&& field) {
    field("uncorrected_memory_errors", self.uncorrected_memory_errors);
    field("corrected_memory_errors", self.corrected_memory_errors);
    field("pcie_replays", self.pcie_replays);
    field("nvlinks_active", self.nvlinks_active);
    field("lifetime_uncorrected_errors", self.lifetime_uncorrected_errors);
    field("remapped_rows", self.remapped_rows);
    field("remap_pending", self.remap_pending);
    field("remap_failed", self.remap_failed);
    field("retired_pages", self.retired_pages);
    field("retirement_pending", self.retirement_pending);
    field("sram_threshold_exceeded", self.sram_threshold_exceeded);
    field("recovery_action", self.recovery_action);
    field("fabric_state", self.fabric_state);
    field("fabric_status", self.fabric_status);
    field("fabric_health", self.fabric_health);
    field("power_brake", self.power_brake);
    field("thermal_slowdown", self.thermal_slowdown);
    field("hardware_slowdown", self.hardware_slowdown);
    field("nvlink_crc_errors", self.nvlink_crc_errors);
    field("nvlink_replays", self.nvlink_replays);
    field("nvlink_recoveries", self.nvlink_recoveries);
    field("nvlink_symbol_errors", self.nvlink_symbol_errors);
    field("xids_watched", self.xids_watched);
  }

 private:
  static std::optional<Absence> absence_of(PackedReading reading) { return reading.absence(); }
  static std::optional<Absence> absence_of(const std::optional<Reading>& reading) {
    return reading ? PackedReading(*reading).absence() : std::nullopt;
  }
};

using NodeState = std::map<Component, PartState>;

/// An RDMA port's counters of errors, under the kernel's names. They count for all jobs together.
struct PortState {
  std::optional<double> at;  ///< When they were read, in seconds on the node's monotonic clock.
  PackedReading active;

  PackedReading link_downed;
  PackedReading link_error_recovery;
  PackedReading symbol_error;
  PackedReading local_link_integrity_errors;
  PackedReading excessive_buffer_overrun_errors;
  PackedReading port_rcv_errors;
  PackedReading port_xmit_discards;
  PackedReading local_ack_timeout_err;
  PackedReading roce_slow_restart;
  PackedReading rnr_nak_retry_err;
  PackedReading completer_retry_err;  ///< Soft-RoCE's retries.

  bool operator==(const PortState&) const = default;

  static void counters(auto& self, auto&& field) {
    field("link_downed", self.link_downed);
    field("link_error_recovery", self.link_error_recovery);
    field("symbol_error", self.symbol_error);
    field("local_link_integrity_errors", self.local_link_integrity_errors);
    field("excessive_buffer_overrun_errors", self.excessive_buffer_overrun_errors);
    field("port_rcv_errors", self.port_rcv_errors);
    field("port_xmit_discards", self.port_xmit_discards);
    field("local_ack_timeout_err", self.local_ack_timeout_err);
    field("roce_slow_restart", self.roce_slow_restart);
    field("rnr_nak_retry_err", self.rnr_nak_retry_err);
    field("completer_retry_err", self.completer_retry_err);
  }
  static void fields(auto& self, auto&& field) {
    field("at", self.at);
    field("active", self.active);
    counters(self, field);
  }
};

using PortStates = std::map<Component, PortState>;

/// The error reports of NVIDIA's driver, by GPU. Each number stands once, in order of arrival.
using Xids = std::map<Component, std::vector<int>>;

struct Health {
  NodeState before;
  NodeState after;  ///< Empty if no case used a GPU, or no time was left to ask.
  /// When each was read, in seconds on the node's monotonic clock.
  std::optional<double> before_at;
  std::optional<double> after_at;
  Xids xids;
  PortStates ports_before;
  PortStates ports_after;

  bool operator==(const Health&) const = default;

  /// Returns whether it is new.
  bool add_xid(const Component& gpu, int xid) {
    std::vector<int>& known = xids[gpu];
    if (std::ranges::find(known, xid) != known.end()) return false;
    known.push_back(xid);
    return true;
  }

  /// Keeps the first `before` and the last `after` of each part, and every Xid.
  void merge(const Health& later) {
    before.insert(later.before.begin(), later.before.end());
    for (const auto& [part, state] : later.after) after[part] = state;
    ports_before.insert(later.ports_before.begin(), later.ports_before.end());
    for (const auto& [port, state] : later.ports_after) ports_after[port] = state;
    if (!before_at) before_at = later.before_at;
    if (later.after_at) after_at = later.after_at;
    for (const auto& [gpu, numbers] : later.xids) {
      for (const int xid : numbers) add_xid(gpu, xid);
    }
  }

  static void fields(auto& self, auto&& field) {
    field("before", self.before);
    field("after", self.after);
    field("before_at", self.before_at);
    field("after_at", self.after_at);
    field("xids", self.xids);
    field("ports_before", self.ports_before);
    field("ports_after", self.ports_after);
  }
};

}  // namespace nodegauge
