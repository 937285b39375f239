// What a port's own hardware leads one to expect.

#include "analysis/references/providers.hpp"

namespace nodegauge::analysis {

std::optional<Expectation> from_line_rate(const NodeFigures& /*node*/, const Assessment& reading) {
  static constexpr Basis basis{Reference::ceiling, "a healthy port's",
                               "derived from the port's rate and its PCIe slot"};
  // Azure's health checks demand 0.9 to 0.95 of the rate. One connection from host memory gets less
  // on some platforms, so the share that warns is a cautious guess.
  constexpr double healthy_share = 0.92;
  constexpr double warning = 0.5;
  const CaseInfo& info = *reading.info;
  if (!info.is(family::loopback) && !info.is(family::pair_write)) return std::nullopt;
  const auto line_rate = reading.figure.number(evidence::line_rate);
  if (!line_rate || !info.plain || !info.memory.empty() || info.bytes < usual_write_bytes)
    return std::nullopt;
  const Port* port = port_of(reading.run(), info);
  const bool far = port != nullptr && is_far_from(reading.run(), port->numa);
  return Expectation{&basis, healthy_share * *line_rate, far ? 0 : warning};
}

std::optional<Expectation> from_host_loopback(const NodeFigures& node, const Assessment& reading) {
  static constexpr Basis basis{Reference::ceiling, "host memory's",
                               "the same port with host memory"};
  if (!reading.info->is(family::loopback) || reading.info->memory != word::gpu) return std::nullopt;
  const Assessment* host =
      find_reading(node.readings, reading.info->id.without(id_key::memory), reading);
  if (host == nullptr) return std::nullopt;
  return Expectation{&basis, host->figure.speed()};
}

std::optional<Expectation> from_slowest_adapter(const NodeFigures& /*node*/,
                                                const Assessment& reading) {
  constexpr double longest_round_trip = 50e-6;  // Seconds. Adapters take a few microseconds.
  if (!reading.info->is(family::port_latency) || !reading.figure.number(evidence::line_rate))
    return std::nullopt;
  return at_least(1 / longest_round_trip);
}

}  // namespace nodegauge::analysis
