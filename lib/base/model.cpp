#include <algorithm>

#include <nodegauge/measurement.hpp>
#include <nodegauge/node.hpp>

#include "base/statistics.hpp"

namespace nodegauge {

std::optional<double> Measurement::median_seconds() const {
  if (seconds.empty()) return std::nullopt;
  return median(seconds);
}

std::optional<double> Measurement::rate() const {
  if (seconds.empty() || unit == Unit::none) return std::nullopt;
  return work / median(seconds);
}

const Port* Node::find_port(std::string_view port) const {
  const auto found = std::ranges::find(ports, port, &Port::name);
  return found == ports.end() ? nullptr : &*found;
}

const Gpu* Node::find_gpu(GpuIndex index) const {
  const auto found = std::ranges::find(gpus, index, &Gpu::index);
  return found == gpus.end() ? nullptr : &*found;
}

}  // namespace nodegauge
