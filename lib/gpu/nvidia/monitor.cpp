#include "gpu/monitor.hpp"

#include <fmt/format.h>

#include <array>

#include "base/errors.hpp"
#include "gpu/nvidia/activity_meter.hpp"
#include "gpu/nvidia/nvml_api.hpp"
#include "gpu/nvidia/standing_state.hpp"
#include "gpu/nvidia/xid_events.hpp"

namespace nodegauge::gpu {
namespace {

/// NVML_FI_DEV_POWER_INSTANT, which the first headers of CUDA 12 lack.
constexpr unsigned power_instant_field = 186;

/// One reference to NVML, which counts its initialisations.
class Client {
 public:
  Client() : status_(nvml().init(unsigned{NVML_INIT_FLAG_NO_GPUS})) {}
  Client(const Client&) = delete;
  ~Client() {
    if (ok()) nvml().shutdown();
  }

  bool ok() const { return status_ == NVML_SUCCESS; }
  nvmlReturn_t status() const { return status_; }

  std::string failure() const {
    if (!nvml().library.loaded()) return "libnvidia-ml.so.1 was not found";
    const char* words = nvml().error_string(status_);
    return fmt::format("NVML did not start: {}", words != nullptr ? words : "no reason given");
  }

 private:
  nvmlReturn_t status_;
};

/// The value that `function` stores through its last argument.
template <class T, class Function, class... Args>
std::optional<T> ask(const Function& function, nvmlDevice_t device, Args... args) {
  T value{};
  if (device == nullptr || function(device, args..., &value) != NVML_SUCCESS) return std::nullopt;
  return value;
}

template <class Function>
std::string ask_text(const Function& function, nvmlDevice_t device) {
  std::array<char, NVML_DEVICE_NAME_V2_BUFFER_SIZE + 1> text{};
  if (device == nullptr) return {};
  return function(device, text.data(), unsigned{text.size() - 1}) == NVML_SUCCESS ? text.data()
                                                                                  : "";
}

/// Guests and idle cards answer 0 where they do not know.
std::optional<int> positive(std::optional<unsigned> value) {
  if (!value || *value == 0) return std::nullopt;
  return static_cast<int>(*value);
}

std::optional<double> watts_from(std::optional<unsigned> milliwatts) {
  if (!milliwatts) return std::nullopt;
  return *milliwatts / 1000.0;
}

/// Protected PCIe, the mode for several GPUs, leaves the feature itself off.
std::optional<bool> is_confidential() {
  if (ConfidentialSettings all; nvml().confidential_settings(&all) == NVML_SUCCESS) {
    return all.state.feature != 0 || all.multi_gpu_mode != 0;
  }
  ConfidentialState state{};
  if (nvml().confidential_state(&state) != NVML_SUCCESS) return std::nullopt;
  return state.feature != 0;
}

class NvmlMonitor final : public Monitor {
 public:
  NvmlMonitor(const PciAddress& pci, const std::string& instance_uuid) : pci_(pci) {
    found_ = client_.ok() ? nvml().by_pci(pci.text().c_str(), &card_) : client_.status();
    if (found_ != NVML_SUCCESS) card_ = nullptr;
    unsigned current = 0;
    unsigned pending = 0;
    mig_ = card_ != nullptr && nvml().mig_mode(card_, &current, &pending) == NVML_SUCCESS &&
           current == NVML_DEVICE_MIG_ENABLE;
    instance_ = card_;
    if (mig_ && !instance_uuid.empty() &&
        nvml().by_uuid(("MIG-" + instance_uuid).c_str(), &instance_) != NVML_SUCCESS) {
      instance_ = nullptr;  // The whole card's processes are other instances', not ours.
    }
  }

  PciAddress pci() const override { return pci_; }

  void describe(Gpu& gpu) const override {
    if (gpu.model.empty()) gpu.model = ask_text(nvml().name, card_);
    if (mig_ || gpu.uuid.empty()) gpu.uuid = ask_text(nvml().uuid, instance_);
    if (mig_) gpu.mig = true;
    gpu.vbios = ask_text(nvml().vbios, card_);
    gpu.max_sm_mhz = positive(ask<unsigned>(nvml().max_clock, card_, NVML_CLOCK_SM));
    gpu.power_limit_watts = watts_from(ask<unsigned>(nvml().power_limit, card_));
    gpu.default_power_limit_watts = watts_from(ask<unsigned>(nvml().default_power_limit, card_));
    if (const auto mode = ask<nvmlEnableState_t>(nvml().persistence, card_)) {
      gpu.persistence_mode = mode == NVML_FEATURE_ENABLED;
    }
    if (const auto gen = positive(ask<unsigned>(nvml().card_gen, card_))) gpu.pcie.card_gen = gen;
    if (const auto links = nvlinks_active().value) gpu.nvlinks_active = static_cast<int>(*links);
    if (card_ != nullptr) gpu.confidential = is_confidential();
  }

  std::string driver_version() const override {
    std::array<char, NVML_SYSTEM_DRIVER_VERSION_BUFFER_SIZE> text{};
    const bool known =
        client_.ok() && nvml().driver_version(text.data(), unsigned{text.size()}) == NVML_SUCCESS;
    return known ? text.data() : "";
  }

  std::optional<int> pstate() const override {
    const auto state = ask<nvmlPstates_t>(nvml().pstate, card_);
    if (!state || *state == NVML_PSTATE_UNKNOWN) return std::nullopt;
    return static_cast<int>(*state);
  }
  std::optional<int> sm_mhz() const override {
    return positive(ask<unsigned>(nvml().clock, card_, NVML_CLOCK_SM));
  }
  std::optional<int> memory_mhz() const override {
    return positive(ask<unsigned>(nvml().clock, card_, NVML_CLOCK_MEM));
  }
  std::optional<int> pcie_gen() const override {
    return positive(ask<unsigned>(nvml().link_gen, card_));
  }
  std::optional<int> pcie_width() const override {
    return positive(ask<unsigned>(nvml().link_width, card_));
  }
  Reading pcie_replays() const override { return card().read<unsigned>(nvml().replays); }
  std::optional<double> watts() const override {
    return watts_from(ask<unsigned>(nvml().power, card_));
  }
  std::optional<double> instant_watts() const override {
    return watts_from(positive(field(power_instant_field)));
  }
  std::optional<int> memory_celsius() const override {
    return positive(field(NVML_FI_DEV_MEMORY_TEMP));
  }
  std::optional<int> celsius() const override {
    return positive(ask<unsigned>(nvml().temperature, card_, NVML_TEMPERATURE_GPU));
  }

  std::optional<Throttling> throttling() const override {
    const auto reasons = ask<unsigned long long>(nvml().throttle_reasons, card_);
    if (!reasons) return std::nullopt;
    const auto has = [&](unsigned long long flags) { return (*reasons & flags) != 0; };
    constexpr auto hot = nvmlClocksThrottleReasonHwThermalSlowdown;
    constexpr auto brake = nvmlClocksThrottleReasonHwPowerBrakeSlowdown;
    return Throttling{.power_cap = has(nvmlClocksThrottleReasonSwPowerCap),
                      .thermal = has(nvmlClocksThrottleReasonSwThermalSlowdown | hot),
                      .power_brake = has(brake),
                      .hardware = has(nvmlClocksThrottleReasonHwSlowdown) && !has(hot | brake)};
  }

  Reading memory_errors(bool corrected) const override {
    return card().memory_errors(
        corrected ? NVML_MEMORY_ERROR_TYPE_CORRECTED : NVML_MEMORY_ERROR_TYPE_UNCORRECTED,
        NVML_VOLATILE_ECC);
  }

  Reading nvlinks_active() const override {
    std::vector<unsigned> links;
    return card().active_links(links);
  }

  Usage usage() const override {
    Usage usage;
    if (const auto rates = ask<nvmlUtilization_t>(nvml().utilization, card_))
      usage.busy = rates->gpu / 100.0;
    // The second version leaves out what the driver itself reserves.
    nvmlMemory_v2_t memory{.version = nvmlMemory_v2};
    if (instance_ != nullptr && nvml().memory(instance_, &memory) == NVML_SUCCESS) {
      usage.memory_bytes = memory.used;
    }
    return usage;
  }

  std::optional<Activity> take_activity() override {
    if (!activity_) activity_.emplace(mig_ ? nullptr : card_);
    return activity_->take();
  }

  std::optional<std::vector<GpuProcess>> processes() const override {
    return list(nvml().processes);
  }
  std::optional<std::vector<GpuProcess>> graphics_processes() const override {
    return list(nvml().graphics_processes);
  }
  std::optional<bool> drives_display() const override {
    const auto state = ask<nvmlEnableState_t>(nvml().display_active, card_);
    return state ? std::optional(state == NVML_FEATURE_ENABLED) : std::nullopt;
  }

  PartState state() const override {
    PartState state = read_standing_state(card());
    if (xids_) state.xids_watched = xids_->watched();
    return state;
  }
  void watch_xids() override { xids_.emplace(card()); }
  std::vector<int> take_xids() const override { return xids_ ? xids_->take() : std::vector<int>{}; }

 private:
  Card card() const { return {card_, found_}; }

  std::optional<unsigned> field(unsigned id) const {
    const auto value = card().field(id).value;
    return value ? std::optional(static_cast<unsigned>(*value)) : std::nullopt;
  }

  template <class Function>
  std::optional<std::vector<GpuProcess>> list(const Function& function) const {
    // Twice the room that is declared: early 535 drivers write larger entries than their header's.
    constexpr std::size_t most = 256;
    std::vector<nvmlProcessInfo_t> entries(2 * most);
    unsigned count = most;
    if (instance_ == nullptr || function(instance_, &count, entries.data()) != NVML_SUCCESS) {
      return std::nullopt;
    }
    std::vector<GpuProcess> found(count);
    for (unsigned i = 0; i < count; ++i) {
      found[i].pid = static_cast<int>(entries[i].pid);
      if (entries[i].usedGpuMemory != static_cast<unsigned long long>(NVML_VALUE_NOT_AVAILABLE)) {
        found[i].memory_bytes = entries[i].usedGpuMemory;
      }
    }
    // Some drivers also list a process that has only mapped this GPU's memory, as NCCL's ranks do.
    std::erase_if(found, [](const GpuProcess& process) { return process.memory_bytes == 0; });
    return found;
  }

  Client client_;
  PciAddress pci_;
  nvmlReturn_t found_;  ///< How the search for the card ended.
  nvmlDevice_t card_ = nullptr;
  nvmlDevice_t instance_ = nullptr;  ///< The MIG instance, or else the card.
  bool mig_ = false;
  std::optional<XidEvents> xids_;
  std::optional<ActivityMeter> activity_;
};

}  // namespace

const NvmlApi& nvml() {
  static const NvmlApi api;
  return api;
}

std::unique_ptr<Monitor> open_monitor(const PciAddress& pci, const std::string& uuid) {
  return std::make_unique<NvmlMonitor>(pci, uuid);
}

std::vector<std::unique_ptr<Monitor>> all_monitors() {
  const Client client;
  if (!client.ok()) throw unavailable(errors::no_driver, client.failure());
  unsigned count = 0;
  if (nvml().count(&count) != NVML_SUCCESS)
    throw Error(errors::driver_failed, "NVML cannot count the GPUs");
  std::vector<std::unique_ptr<Monitor>> monitors;
  for (unsigned index = 0; index < count; ++index) {
    nvmlDevice_t device = nullptr;
    if (nvml().by_index(index, &device) != NVML_SUCCESS) continue;  // Another job's, or lost.
    const auto info = ask<nvmlPciInfo_t>(nvml().pci, device);
    const auto pci = info ? PciAddress::parse(info->busId) : std::nullopt;
    if (pci) monitors.push_back(open_monitor(*pci));
  }
  return monitors;
}

}  // namespace nodegauge::gpu
