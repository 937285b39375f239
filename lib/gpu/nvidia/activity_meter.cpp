#include "gpu/nvidia/activity_meter.hpp"

#include <utility>

namespace nodegauge::gpu {

ActivityMeter::ActivityMeter(nvmlDevice_t card) : card_(card) {
  nvmlGpmSupport_t support{.version = NVML_GPM_SUPPORT_VERSION};
  if (card == nullptr || nvml().gpm_support(card, &support) != NVML_SUCCESS ||
      support.isSupportedDevice == 0)
    return;
  for (nvmlGpmSample_t* sample : {&earlier_, &later_}) {
    if (nvml().gpm_allocate(sample) != NVML_SUCCESS) *sample = nullptr;
  }
}

ActivityMeter::~ActivityMeter() {
  for (nvmlGpmSample_t sample : {earlier_, later_}) {
    if (sample != nullptr) nvml().gpm_free(sample);
  }
}

std::optional<Activity> ActivityMeter::take() {
  constexpr Seconds refresh{0.11};  // NVML's header asks for over 100 ms between two samples.
  if (earlier_ == nullptr || later_ == nullptr || (earlier_at_ && since(*earlier_at_) < refresh) ||
      nvml().gpm_sample(card_, later_) != NVML_SUCCESS)
    return std::nullopt;
  nvmlGpmMetricsGet_t asked{.version = NVML_GPM_METRICS_GET_VERSION,
                            .numMetrics = 2,
                            .sample1 = earlier_,
                            .sample2 = later_};
  asked.metrics[0].metricId = NVML_GPM_METRIC_SM_UTIL;
  asked.metrics[1].metricId = NVML_GPM_METRIC_ANY_TENSOR_UTIL;
  std::swap(earlier_, later_);
  if (!std::exchange(earlier_at_, Clock::now()) || nvml().gpm_metrics(&asked) != NVML_SUCCESS)
    return std::nullopt;
  const auto share = [](const nvmlGpmMetric_t& metric) {
    const bool known =
        metric.nvmlReturn == NVML_SUCCESS && metric.value >= 0 && metric.value <= 100;
    return known ? std::optional(metric.value / 100) : std::nullopt;
  };
  const auto any = share(asked.metrics[0]);
  return any ? std::optional(Activity{*any, share(asked.metrics[1])}) : std::nullopt;
}

}  // namespace nodegauge::gpu
