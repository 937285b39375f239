#include <fmt/format.h>

#include <algorithm>
#include <ranges>
#include <set>

#include "analysis/causes/table.hpp"
#include "analysis/gaps.hpp"
#include "analysis/gpu_health.hpp"
#include "analysis/rule_context.hpp"
#include "analysis/usual_facts.hpp"
#include "schema/errors.hpp"

namespace nodegauge::analysis {
namespace {

bool means_no_driver(std::string_view error) {
  return error == errors::no_driver || error == errors::driver_too_old ||
         error == errors::driver_failed;
}

/// The newest run that was cut short, unless a later and whole one had the same GPUs.
const Run* cut_short(const FleetNode& node) {
  std::set<GpuIndex> measured;
  bool redone = false;
  std::set<std::string_view> tools;
  for (const Run* run : node.runs | std::views::reverse) {
    const bool whole = run->complete && !run->cut_off;
    if (!run->source().empty()) {
      // A test of the network that was stopped is no one node's doing.
      const bool own = run->between_nodes() ? run->cut_off : run->origin.nodes == 1;
      if (own && tools.insert(run->source()).second && !whole) return run;
      continue;
    }
    for (const Gpu& gpu : run->node.gpus) {
      if (whole) measured.insert(gpu.index);
      if (!measured.contains(gpu.index)) return run;
    }
    if (!whole && !redone) return run;
    redone = true;
  }
  return nullptr;
}

/// Whether a limit of the job kept the run from even reading the node's facts.
bool never_began(const Run& run) {
  return run.cases.size() == 1 && run.figures().front().error() == errors::job_limit;
}

/// Release 0.1 recorded every refusal of NCCL as `nccl`.
bool is_nccl_setup(const CaseResult& gap) {
  const auto says = [&](std::string_view words) {
    return gap.reason().find(words) != std::string_view::npos;
  };
  return gap.error() == errors::nccl_setup ||
         (gap.error() == errors::nccl && (says("ncclCommInitRank") || says("ncclGetUniqueId")) &&
          !says("cuda error"));
}

void find_nccl_setup(RuleContext& context) {
  const Gaps refused = take_gaps(context, is_nccl_setup);
  if (refused.empty()) return;
  context.report({.evidence = fmt::format("all-reduce was not measured: {}.", why(refused.front())),
                  .cases = ids_of(refused)});
}

/// A dump shows only the GPUs of the job that took it, but few jobs ask for all but one.
void find_gpu_missing_from_dump(RuleContext& context, const Run& dump) {
  const auto shown = static_cast<double>(dump.node.gpus.size());
  if (!dump.complete || shown < 3 || usual_number(context.type, usual::gpus_dumped) != shown + 1)
    return;
  context.report(
      {.evidence =
           fmt::format("nvidia-smi shows {} of the {} GPUs that its type has.", shown, shown + 1),
       .action =
           "Unless the dump was taken in a job with fewer, look for Xid 79 in the kernel's log."});
}

/// It says the same on a node that has no GPU at all, so this is only a warning.
void find_failed_dump(RuleContext& context) {
  for (const Run* run : context.node.runs | std::views::reverse) {
    if (!run->node.gpus.empty()) return;
    if (run->origin.tool != tool::nvidia_smi || run->node.no_gpus.error.empty()) continue;
    return context.report(
        {.evidence =
             fmt::format("nvidia-smi showed no GPU, and said \"{}\".", run->node.no_gpus.reason),
         .action = "If the node has GPUs, have the NVIDIA driver loaded or the node rebooted."});
  }
}

void find_gpu_missing(RuleContext& context) {
  find_failed_dump(context);
  const Run& run = context.node.described();
  if (run.origin.tool == tool::nvidia_smi) return find_gpu_missing_from_dump(context, run);
  if (!run.node.gpus_installed) return;
  const int installed = *run.node.gpus_installed;
  const auto driverless = [&](const CaseResult& gap) {
    return &gap.run() == &run && means_no_driver(gap.error());
  };
  if (state_stops_cuda(context.node)) {
    take_gaps(context, driverless);  // A cause of higher rank has reported why.
  } else if (installed > 0 && (means_no_driver(run.node.no_gpus.error) ||
                               std::ranges::any_of(context.gaps, driverless))) {
    const Gaps gaps = take_gaps(context, driverless);
    context.report({.severity = Severity::fail,
                    .evidence = fmt::format(
                        "GPUs are installed ({}), but have no working driver: {}.", installed,
                        gaps.empty() ? run.node.no_gpus.reason : why(gaps.front())),
                    .action = "Have the NVIDIA driver loaded, or rebuilt for this kernel; in a "
                              "container, start it with access to the GPUs.",
                    .cases = ids_of(gaps)});
    return;
  }
  double expected = usual_number(context.type, usual::gpus_installed).value_or(0);
  const bool by_type = installed < expected;
  for (const Run* earlier : context.node.runs) {
    expected = std::max<double>(expected, earlier->node.gpus_installed.value_or(0));
  }
  if (installed >= expected) return;
  context.report(
      {.severity = Severity::fail,
       .evidence = fmt::format("the PCI bus shows {} of the {:.0f} GPUs that {}.", installed,
                               expected, by_type ? "its type has" : "it had before")});
}

std::string describe_failure(const Gaps& broken, const CaseResult& first) {
  return fmt::format(
      "{} {}{}: {}.", case_title(first.id()),
      first.status() == Status::timed_out      ? "timed out"
      : first.error() == errors::stopped_short ? "stopped short"
                                               : "failed",
      broken.size() > 1 ? fmt::format(", and {} more gave no figure", broken.size() - 1) : "",
      why(first));
}

/// A test on many nodes is kept with the first of them, which need not be the one at fault. Those
/// of two go to the rules about pairs.
void find_unfinished_together(RuleContext& context) {
  Gaps gaps = context.shared_gaps;
  std::erase_if(gaps, [&](const CaseResult& gap) { return !context.fleet.info(gap).peer.empty(); });
  if (gaps.empty()) return;
  const auto wrong = std::ranges::find_if(
      gaps, [](const CaseResult& gap) { return gap.error() == errors::data_mismatch; });
  const CaseResult& first = wrong != gaps.end() ? *wrong : gaps.front();
  const CaseId& id = context.fleet.info(first).id;
  context.report(
      {.cause = wrong != gaps.end() ? &cause::data_mismatch : nullptr,
       .evidence = describe_failure(gaps, first),
       .action = fmt::format("Any of the {} nodes, or the network, may be at fault. "
                             "Run it again, and then on each half of them.",
                             id.number(id_key::nodes).value_or(first.run().origin.nodes)),
       .cases = ids_of(gaps)});
}

void find_unfinished(RuleContext& context) {
  find_unfinished_together(context);
  const Gaps broken =
      take_gaps(context, [](const CaseResult& gap) { return gap.status() != Status::skipped; });
  if (!broken.empty()) {
    const auto hung = std::ranges::find(broken, Status::timed_out, &CaseResult::status);
    const CaseResult& first = hung != broken.end() ? *hung : broken.front();
    context.report({.component = component_of(context.fleet, broken),
                    // Other programs report an error for whatever they do not support.
                    .severity = first.run().ours ? Severity::fail : Severity::warn,
                    .evidence = describe_failure(broken, first),
                    .action = first.error() == errors::gpu_lost
                                  ? "Drain the node, and look for an Xid in the kernel's log."
                              : first.run().imported()
                                  ? "Read the log for the reason, and run the test again."
                                  : "",
                    .cases = ids_of(broken)});
  } else if (const Run* run = cut_short(context.node); run != nullptr && !never_began(*run)) {
    context.report({.evidence = run->cut_off || run->imported()
                                    ? fmt::format("{} is cut off, so figures may be missing.",
                                                  run->cut_off ? run->file : run->origin.file)
                                    : "the run was cut short, so figures are missing.",
                    .action = "Run it again. If nobody stopped it, check its time limit and the "
                              "room for its file."});
  }
}

}  // namespace

const Cause cause::nccl_setup{
    .id = "nccl_setup",
    .area = area::links,
    .remedy =
        "Mend the job's setting and run again: training will meet the same. The "
        "usual ones are the size of /dev/shm, systemd's RemoveIPC and "
        "NCCL_SOCKET_IFNAME; NCCL_DEBUG=WARN shows more.",
    .rule = find_nccl_setup,
    .spoils_advice = false};

const Cause cause::gpu_missing{
    .id = "gpu_missing",
    .area = area::gpu,
    .remedy =
        "Look for Xid 79 in the kernel's log, and have the node powered off and "
        "on. If it is another chassis, say so with --types.",
    .rule = find_gpu_missing,
    .spoils_advice = false};

const Cause cause::unfinished{
    .id = "unfinished",
    .area = area::any,
    .remedy =
        "Run it again. If it stops at the same step, report that mount or device with this line.",
    .rule = find_unfinished,
    .spoils_advice = false};

}  // namespace nodegauge::analysis
