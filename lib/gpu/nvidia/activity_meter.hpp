#pragma once

#include <optional>

#include "base/clock.hpp"
#include "gpu/monitor.hpp"
#include "gpu/nvidia/nvml_api.hpp"

namespace nodegauge::gpu {

/// A card's activity, from NVML's GPU performance monitoring. NVML must outlive it.
class ActivityMeter {
 public:
  explicit ActivityMeter(nvmlDevice_t card);
  ActivityMeter(const ActivityMeter&) = delete;
  ~ActivityMeter();

  std::optional<Activity> take();

 private:
  nvmlDevice_t card_;
  nvmlGpmSample_t earlier_ = nullptr;
  nvmlGpmSample_t later_ = nullptr;
  std::optional<Instant> earlier_at_;
};

}  // namespace nodegauge::gpu
