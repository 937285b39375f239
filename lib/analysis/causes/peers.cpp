#include <fmt/format.h>

#include <algorithm>

#include "analysis/causes/table.hpp"
#include "analysis/causes/unexplained.hpp"
#include "analysis/rule_context.hpp"

namespace nodegauge::analysis {
namespace {

/// A direct copy is slow below this share of one through the host. A guess.
constexpr double below_the_detour = 0.6;

/// The GPU that every one of some pairs includes, if there is just one.
Component common_component(const std::vector<const Assessment*>& pairs) {
  std::vector<int> common;
  for (const auto index : {pairs.front()->info->gpu, pairs.front()->info->other_gpu}) {
    if (index && std::ranges::all_of(
                     pairs, [&](const Assessment* r) { return r->info->involves(*index); })) {
      common.push_back(*index);
    }
  }
  if (common.size() == 1 || pairs.size() == 1) return {id_key::gpu, common.at(0)};
  return {};
}

void find_peer_path_slow(RuleContext& context) {
  explain_by_slow_gpus(context);
  std::vector<const Assessment*> slow;
  const Assessment* lead = context.worst(is_steady_peer_copy);
  // The detour says more than a floor does.
  const bool lead_stands = lead != nullptr && !lead->basis->is_floor;
  std::optional<double> ratio;
  std::string evidence;
  for (const Assessment& reading : context.readings) {
    if (!is_steady_peer_copy(reading) || reading.explained || !reading.info->gpu) continue;
    // A direct copy that is much slower than the detour through the host needs no peer.
    const Assessment* relayed = context.find(reading.info->id.in(family::relayed_copy), reading);
    const double share = relayed ? reading.figure.speed() / relayed->figure.speed() : 1;
    if (reading.loss || share < below_the_detour) slow.push_back(&reading);
    if (share >= ratio.value_or(below_the_detour) || lead_stands) continue;
    lead = &reading;
    ratio = share;
    evidence =
        fmt::format("{} gave {}, {} of the {} of a copy through the host.",
                    case_title(reading.info->id), shown(reading), percent(share), shown(*relayed));
  }
  if (slow.empty()) return;
  if (!ratio)
    evidence =
        describe_loss(*lead) + (lead->run().ours ? ", and no NVLink is known to be down." : ".");
  context.report({.component = common_component(slow),
                  .severity = lead->loss.value_or(Severity::warn),
                  .lead = lead,
                  .ratio = ratio,
                  .reference = ratio ? "the same copy through the host" : "",
                  .evidence = evidence},
                 between_gpus);
}

/// A sweep is judged at the size that reports show. A loss at other sizes alone is a warning.
void find_slow_collective(RuleContext& context) {
  const auto is_collective = [](const Assessment& r) { return r.info->kind == Kind::collective; };
  const Assessment* lead =
      context.worst([&](const Assessment& r) { return is_collective(r) && r.info->headline; });
  if (lead == nullptr) lead = context.worst(is_collective);
  if (lead == nullptr) return;
  const bool steady =
      lead->info->headline && lead->info->bytes >= lead->info->id.family().steady_from_bytes;
  context.report({.severity = steady ? *lead->loss : Severity::warn,
                  .lead = lead,
                  .evidence = describe_loss(*lead) + "."},
                 between_gpus);
}

void find_all_reduce_slow(RuleContext& context) {
  const Assessment* lead = context.worst(
      [](const Assessment& r) { return r.info->is(family::all_reduce) && r.open_alone(); });
  if (lead == nullptr) return find_slow_collective(context);
  const bool copied = std::ranges::any_of(context.readings, is_steady_peer_copy);
  context.report(
      {.severity = *lead->loss,
       .lead = lead,
       .evidence = describe_loss(*lead) +
                   (copied ? ", while plain copies between the GPUs show no loss." : ".")},
      between_gpus);
}

}  // namespace

const Cause cause::all_reduce_slow{
    .id = "all_reduce_slow",
    .area = area::links,
    .remedy =
        "Run again with NCCL_DEBUG=INFO to see which transport NCCL takes, and look for settings "
        "such as NCCL_P2P_DISABLE in the environment and in /etc/nccl.conf.",
    .rule = find_all_reduce_slow,
    .needs_loss = true,
    .spoils_advice = false};

const Cause cause::peer_path_slow{
    .id = "peer_path_slow",
    .area = area::links,
    .remedy =
        "Have ACS and the IOMMU's mode checked on the ports between the GPUs; "
        "meanwhile try NCCL_P2P_DISABLE=1.",
    .rule = find_peer_path_slow,
    .spoils_advice = false};

}  // namespace nodegauge::analysis
