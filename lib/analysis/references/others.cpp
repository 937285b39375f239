// What other nodes, and a node's own past and like parts, lead one to expect.

#include <algorithm>
#include <cmath>

#include "analysis/references/providers.hpp"

namespace nodegauge::analysis {
namespace {

/// Its rate is that of the CPUs at the moment.
bool is_of_software_port(const Assessment& reading) {
  const Port* port = port_of(reading.run(), *reading.info);
  return port != nullptr && port->software == true;
}

std::optional<Expectation> within_spread(const Assessment& reading, const Basis& basis,
                                         const std::optional<Expected>& expected) {
  // How many times the spread between devices a loss must be. Set on the simulated and public
  // fleets of docs/figures.md.
  constexpr double warn_deviations = 3.75;
  constexpr double fail_deviations = 5;
  // A guest shares its CPUs and memory with others whom it cannot see. The spread is a guess.
  constexpr double unseen_spread = 0.06;

  const CaseInfo& info = *reading.info;
  if (!expected || !info.judged || is_of_software_port(reading)) return std::nullopt;
  const Tolerance& allowed = info.tolerance;
  if (reading.figure.speed() >= expected->speed * (1 - allowed.warn_floor))
    return Expectation{&basis, expected->speed};
  const bool of_guest = (info.kind == Kind::host_memory || info.kind == Kind::host_cores) &&
                        reading.run().node.is_virtual == true;
  // A case whose own samples scatter cannot show a loss smaller than that.
  const double spread =
      std::max({expected->spread, reading.figure.number(evidence::spread).value_or(0) / 2,
                of_guest ? unseen_spread : 0});
  const auto limit = [&](double deviations, double floor, double cap) {
    return std::clamp(std::exp(-deviations * spread), 1 - cap, 1 - floor);
  };
  return Expectation{&basis, expected->speed,
                     limit(warn_deviations, allowed.warn_floor, allowed.warn_cap),
                     limit(fail_deviations, allowed.fail_floor, allowed.fail_cap)};
}

/// Makers sell one model with unlike default limits, and the card with less power is no sibling.
bool is_built_for_less_power(const Assessment& load) {
  if (!load.info->is_load() || load.gpu == nullptr || !load.gpu->default_power_limit_watts)
    return false;
  return std::ranges::any_of(load.run().node.gpus, [&](const Gpu& other) {
    return other.model == load.gpu->model &&
           other.default_power_limit_watts > load.gpu->default_power_limit_watts;
  });
}

}  // namespace

const Basis peers_basis{Reference::peers, "its peers'", "the nodes of its type"};
const Basis siblings_basis{Reference::siblings, "its siblings'", "the node's like parts"};

std::optional<Expectation> from_peers(const NodeFigures& /*node*/, const Assessment& reading) {
  return within_spread(reading, peers_basis, reading.series->peers);
}

std::optional<Expectation> from_baseline(const NodeFigures& /*node*/, const Assessment& reading) {
  static constexpr Basis basis{Reference::baseline, "the baseline's", "the baseline"};
  return within_spread(reading, basis, reading.series->baseline);
}

std::optional<Expectation> from_past(const NodeFigures& /*node*/, const Assessment& reading) {
  static constexpr Basis basis{Reference::baseline, "its own earlier", "the node's earlier runs"};
  // Every figure meets its peers too, so these are wider, to add few false alarms. Runs that are
  // weeks apart also differ by more than their scatter shows. Both are guesses.
  constexpr double wider = 1.2;
  constexpr double least_spread = 0.017;
  if (reading.past == nullptr) return std::nullopt;
  return within_spread(
      reading, basis,
      Expected{reading.past->speed, std::max(least_spread, wider * reading.past->spread)});
}

bool has_siblings(const Assessment& reading) {
  // A GPU that another tool's list leaves out may be any model.
  if (reading.run().imported() && reading.gpu == nullptr && !reading.run().node.gpus.empty())
    return false;
  return reading.info->tolerance.sibling > 0 && !is_of_software_port(reading) &&
         (reading.info->kind != Kind::host_memory ||
          reading.figure.text(evidence::placement) != word::unknown);
}

std::optional<Expectation> from_siblings(const NodeFigures& node, const Assessment& reading) {
  // The least losses that count, all guesses. At its power cap a card's clock is what its own
  // silicon and place in the airflow allow, and a slot that is slower in every node is built so.
  constexpr double mostly_capped = 0.5;
  constexpr double least_when_capped = 0.2;
  constexpr double least_beside_peers = 0.3;
  constexpr double failure_over_warning = 1.5;

  if (!has_siblings(reading)) return std::nullopt;
  const std::vector<double>& speeds = node.sibling_speeds.at(reading.series->pool);
  if (speeds.size() < 2) return std::nullopt;
  const bool capped = reading.figure.number(evidence::throttled_power_cap) >= mostly_capped;
  if (capped && is_built_for_less_power(reading)) return std::nullopt;
  const double least = reading.series->count > 1 || reading.series->baseline ? least_beside_peers
                       : capped ? least_when_capped
                                : reading.info->tolerance.sibling;
  // Another tool does not say whether the slots are alike.
  return Expectation{&siblings_basis, speeds[speeds.size() / 2], 1 - least,
                     reading.run().imported() ? 0 : 1 - failure_over_warning * least};
}

}  // namespace nodegauge::analysis
