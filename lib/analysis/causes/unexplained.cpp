#include "analysis/causes/unexplained.hpp"

#include <fmt/format.h>

#include "analysis/causes/table.hpp"
#include "analysis/disturbance.hpp"
#include "analysis/rule_context.hpp"
#include "analysis/usual_facts.hpp"
#include "analysis/wiring.hpp"
#include "base/text.hpp"

namespace nodegauge::analysis {
namespace {

/// A noisy figure alone does not fail a node, unless it is of a physical node's own disk.
Severity severity_of(const Assessment& lead) {
  const bool own_disk = lead.info->kind == Kind::bulk_read &&
                        is_local_path(lead.run(), lead.info->path) &&
                        lead.run().node.is_virtual == false;
  return lead.info->tolerance.quorum == 0 || own_disk ? *lead.loss : Severity::warn;
}

void report_unexplained(RuleContext& context, const Assessment& lead, const Which& explains) {
  const std::vector<std::string> unlike = differences(context.node, context.type);
  const bool has_peers = context.type.nodes.size() > 1 && lead.run().ours;
  std::string loss = describe_loss(lead);
  if (const auto spread = scatter_of(lead.figure)) {
    loss += fmt::format(", from samples that scatter by {}", percent(*spread));
  }
  context.report(
      {.cause = &cause::unexplained,
       .component = lead.info->component,
       .severity = severity_of(lead),
       .lead = &lead,
       .evidence = loss + (!unlike.empty() ? "; this node differs in " + join(unlike, ", ") + "."
                           : has_peers     ? "; no recorded fact sets this node apart."
                                           : "."),
       .action = unlike.empty() ? ""
                                : "Run it again on the idle node. If the loss stays, have those "
                                  "differences removed one by one."},
      explains);
}

/// Steps that scale badly because their copies or their host work do are at a limit of the design.
bool is_limited_by_a_stage(const RuleContext& context, const Assessment& step) {
  const auto is_flat = [&](ListedFamily family) {
    const Assessment* stage = context.find(CaseId(family, {step.info->count}), step);
    return stage != nullptr &&
           scaling_efficiency(context.readings, *stage).value_or(1) < flat_stage;
  };
  return is_flat(family::transfer_stage) || is_flat(family::host_stage);
}

void find_unexplained(RuleContext& context) {
  const auto real = [&](const Assessment& r) {
    const bool against_ideal = r.info->kind == Kind::scaling && r.reference == Reference::ceiling;
    return !against_ideal ||
           (r.ratio < unexplained_scaling * step_limit(context.readings, r).as_wired &&
            !is_limited_by_a_stage(context, r));
  };
  if (const Assessment* cores =
          context.worst([](const Assessment& r) { return r.info->kind == Kind::host_cores; })) {
    report_unexplained(context, *cores, needs_cpu);
  }
  while (const Assessment* lead = context.worst(real)) {
    const Component& component = lead->info->component;
    report_unexplained(context, *lead, [&](const Assessment& r) {
      return r.info->component == component ||
             (lead->info->gpu && lead->info->path.empty() && on_gpu(*lead->info->gpu)(r));
    });
  }
}

}  // namespace

void explain_by_slow_gpus(RuleContext& context) {
  const auto of_one_gpu = [](const Assessment& r) {
    return r.info->gpu && !r.info->other_gpu && r.info->path.empty() &&
           r.info->tolerance.quorum == 0;
  };
  while (const Assessment* lead = context.worst(of_one_gpu)) {
    report_unexplained(context, *lead, on_gpu(*lead->info->gpu));
  }
}

const Cause cause::unexplained{.id = "unexplained",
                               .area = area::any,
                               .remedy =
                                   "Run it again on the idle node. If the loss stays, send this "
                                   "report to the administrators.",
                               .rule = find_unexplained,
                               .needs_loss = true,
                               .merge = Cause::Merge::if_losses_are_alike};

}  // namespace nodegauge::analysis
