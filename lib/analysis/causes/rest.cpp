#include <fmt/format.h>

#include <algorithm>

#include "analysis/causes/rules.hpp"
#include "analysis/conditions.hpp"
#include "analysis/usual_facts.hpp"
#include "base/text.hpp"

namespace nodegauge::analysis::rules {
namespace {

/// A noisy figure alone does not fail a node, unless it is of a physical node's own disk.
Severity severity_of(const Reading& lead) {
  const Mount* mount = find_mount(lead.run(), lead.info->path);
  const bool own_disk = lead.info->kind == Kind::bulk_read && mount != nullptr &&
                        mount->shared == false && lead.run().node.is_virtual == false;
  return lead.info->tolerance.quorum == 0 || own_disk ? *lead.loss : Severity::warn;
}

void report_unexplained(Examination& exam, const Reading& lead, const Which& explains) {
  const std::vector<std::string> unlike = differences(exam.node, exam.type);
  const bool has_peers = exam.type.nodes.size() > 1 && lead.run().ours;
  exam.report(
      {.cause = "unexplained",
       .component = lead.info->component(),
       .severity = severity_of(lead),
       .lead = &lead,
       .evidence = describe_loss(lead) + (!unlike.empty()
                                              ? "; this node differs in " + join(unlike, ", ") + "."
                                          : has_peers ? "; no recorded fact sets this node apart."
                                                      : "."),
       .action = unlike.empty() ? "Run it again on the idle node. If the loss stays, send this "
                                  "report to the administrators."
                                : "Run it again on the idle node. If the loss stays, have those "
                                  "differences removed one by one."},
      explains);
}

/// Steps that scale badly because their copies or their host work do are at a limit of the design.
bool is_limited_by_a_stage(const Examination& exam, const Reading& step) {
  return std::ranges::any_of(std::array{"transfer", "host"}, [&](const char* name) {
    const Reading* stage =
        exam.find(fmt::format("scaling/{}/gpus:{}", name, step.info->count), step);
    return stage != nullptr && scaling_efficiency(exam.readings, *stage).value_or(1) < 0.85;
  });
}

}  // namespace

void node_contended(Examination& exam) {
  const auto is_crowded = [](const Reading& r) { return crowd_of(r.figure, *r.info).counts(); };
  const Reading* lead = exam.worst(is_crowded);
  if (lead == nullptr) return;
  std::vector<std::string> used;
  const Crowd crowd = crowd_of(lead->figure, *lead->info);
  if (crowd.link > 0) used.push_back(percent(crowd.link) + " of the link");
  if (crowd.cpus > 0) used.push_back(percent(crowd.cpus) + " of the CPUs");
  // Short cases record nothing about others, and are taken to have met the same crowd.
  exam.report(
      {.cause = "node_contended",
       .lead = lead,
       .evidence =
           fmt::format("others were using {}: {}.", join(used, " and "), describe_loss(*lead)),
       .action = "Run it again with the node to yourself (Slurm: --exclusive) before "
                 "blaming the hardware."},
      [&](const Reading& r) {
        return is_crowded(r) || (crowd.cpus > 0 && needs_cpu(r) && r.info->tolerance.quorum > 0 &&
                                 r.info->path.empty() && !r.figure.number("foreign_cpu"));
      });
}

void unexplained_on_a_gpu(Examination& exam) {
  const auto of_one_gpu = [](const Reading& r) {
    return r.info->gpu && !r.info->other_gpu && r.info->path.empty() &&
           r.info->tolerance.quorum == 0;
  };
  while (const Reading* lead = exam.worst(of_one_gpu)) {
    report_unexplained(exam, *lead, on_gpu(*lead->info->gpu));
  }
}

void unexplained(Examination& exam) {
  const auto real = [&](const Reading& r) {
    const bool against_ideal = r.info->kind == Kind::scaling && r.reference == Reference::ceiling;
    return !against_ideal || (r.ratio < 0.6 && !is_limited_by_a_stage(exam, r));
  };
  if (const Reading* cores =
          exam.worst([](const Reading& r) { return r.info->kind == Kind::host_cores; })) {
    report_unexplained(exam, *cores, needs_cpu);
  }
  while (const Reading* lead = exam.worst(real)) {
    const std::string component = lead->info->component();
    report_unexplained(exam, *lead, [&](const Reading& r) {
      return r.info->component() == component ||
             (lead->info->gpu && lead->info->path.empty() && on_gpu(*lead->info->gpu)(r));
    });
  }
}

}  // namespace nodegauge::analysis::rules
