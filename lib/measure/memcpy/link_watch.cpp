#include "measure/memcpy/link_watch.hpp"

namespace nodegauge::measure {

LinkWatch::LinkWatch(Bench& bench, GpuIndex gpu)
    : monitor_(bench.monitor(gpu)),
      with_ports_(bench.node().is_virtual != true),
      replays_before_(monitor_.pcie_replays()) {}

void LinkWatch::sample() {
  auto slowest = node::PcieLink::of(monitor_.pcie_gen(), monitor_.pcie_width());
  // In a guest, NVML asks the real card while sysfs may be invented.
  if (with_ports_ || !slowest) {
    const auto hop = node::slowest_hop(monitor_.pci().text(), with_ports_);
    if (hop && (!slowest || hop->line_rate() < slowest->line_rate())) slowest = hop;
  }
  if (slowest && (!best_ || slowest->line_rate() > best_->line_rate())) best_ = slowest;
}

Facts LinkWatch::evidence() const {
  Facts facts;
  if (best_) facts = {{"pcie_gen", best_->gen}, {"pcie_width", best_->width}};
  const auto replays = monitor_.pcie_replays();
  if (replays_before_ && replays >= replays_before_)
    facts.set("pcie_replays", *replays - *replays_before_);
  return facts;
}

}  // namespace nodegauge::measure
