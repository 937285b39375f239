#include "analysis/references.hpp"

#include <algorithm>
#include <array>
#include <cmath>

#include "analysis/disturbance.hpp"
#include "analysis/references/providers.hpp"
#include "analysis/wiring.hpp"

namespace nodegauge::analysis {
namespace {

constexpr std::array providers{from_peers, from_baseline, from_past, from_siblings,
                               // These need no peer.
                               from_link, from_any_host_link, from_multiprocessors, from_clock,
                               from_tensor_cores, from_memory_bus, from_peer_path, from_all_reduce,
                               from_published_sweep, from_one_gpu, from_nominal_step, from_warm_gpu,
                               from_usual_start, from_rated_clock, from_memory_channels,
                               from_read_path, from_slowest_disk, from_feed_stages, from_line_rate,
                               from_host_loopback, from_slowest_adapter};

std::optional<Severity> loss_against(const Assessment& reading, const Expectation& expected,
                                     double ratio) {
  // Within this many of its own deviations, a figure has not been shown to be low at all.
  constexpr double own_deviations = 2;
  if (ratio >= expected.warn ||
      ratio > std::exp(-own_deviations * scatter_of(reading.figure).value_or(0)))
    return std::nullopt;
  const CaseInfo& info = *reading.info;
  const double work = reading.figure.unit() == Unit::bytes ? info.bytes : 1;
  if (work / reading.figure.speed() - work / expected.speed < info.tolerance.seconds)
    return std::nullopt;
  return ratio < expected.fail && !is_doubtful(reading.figure, info) ? Severity::fail
                                                                     : Severity::warn;
}

/// What the hardware should give is a rate, which a bare time cannot be held against.
bool lacks_its_rate(const Assessment& reading) {
  return reading.figure.unit() == Unit::none && reading.info->id.family().unit != Unit::none &&
         reading.info->kind != Kind::scaling;
}

void note(Assessment& reading, const Judgement& judgement) {
  reading.reference = judgement.basis->reference;
  reading.basis = judgement.basis;
  reading.ratio = judgement.ratio;
  reading.loss = judgement.loss;
}

}  // namespace

double NodeFigures::copies_of(const Gpu& gpu) const {
  const auto [known, added] = copy_rates.try_emplace(&gpu);
  if (added) known->second = copy_rate(readings, gpu);
  return known->second;
}

void compare_to_references(const Fleet& fleet, std::vector<Assessment>& readings) {
  NodeFigures node{fleet, readings};
  for (const Assessment& reading : readings) {
    if (has_siblings(reading))
      node.sibling_speeds[reading.series->pool].push_back(reading.figure.speed());
  }
  for (auto& [pool, speeds] : node.sibling_speeds) std::ranges::sort(speeds);
  for (Assessment& reading : readings) {
    for (Provider* const provider : providers) {
      const auto expected = provider(node, reading);
      if (!expected || !(expected->speed > 0)) continue;
      if (expected->basis->reference == Reference::ceiling && lacks_its_rate(reading)) continue;
      const double ratio = reading.figure.speed() / expected->speed;
      const Judgement judgement{expected->basis, ratio, loss_against(reading, *expected, ratio)};
      if (reading.reference == Reference::none || judgement.loss > reading.loss)
        note(reading, judgement);
      if (judgement.basis->reference == Reference::ceiling &&
          (reading.alone.basis == nullptr || judgement.loss > reading.alone.loss))
        reading.alone = judgement;
    }
  }
}

void blame_beside_siblings(Assessment& reading, double ratio, Severity loss) {
  note(reading, {&siblings_basis, ratio, loss});
}

}  // namespace nodegauge::analysis
