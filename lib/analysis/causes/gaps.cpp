#include <fmt/format.h>

#include <algorithm>
#include <map>
#include <ranges>

#include "analysis/causes/rules.hpp"
#include "analysis/usual_facts.hpp"

namespace nodegauge::analysis::rules {
namespace {

bool means_no_driver(std::string_view error) {
  return error == "no_driver" || error == "driver_too_old" || error == "driver_failed";
}

/// "the NVIDIA driver is not loaded", without a full stop.
std::string why(const Figure& gap) {
  std::string_view reason = gap.reason().empty() ? gap.error() : gap.reason();
  if (reason.ends_with('.')) reason.remove_suffix(1);
  return reason.empty() ? "no reason was given" : std::string(reason);
}

/// Takes some gaps out of the examination.
template <class Predicate>
std::vector<Figure> take_gaps(Examination& exam, Predicate which) {
  std::vector<Figure> taken;
  std::ranges::copy_if(exam.gaps, std::back_inserter(taken), which);
  std::erase_if(exam.gaps, which);
  return taken;
}

std::vector<std::string> ids_of(const std::vector<Figure>& gaps) {
  std::vector<std::string> ids;
  ids.reserve(gaps.size());
  for (const Figure& gap : gaps) ids.push_back(gap.id());
  return ids;
}

/// The one component that all of some cases share, or "node".
std::string component_of(const std::vector<Figure>& gaps) {
  std::vector<CaseInfo> cases;
  for (const Figure& gap : gaps) {
    if (gap.id().find('/') != std::string::npos) cases.push_back(describe_case(gap.id()));
  }
  std::erase_if(cases, [](const CaseInfo& info) { return info.component() == "node"; });
  for (const CaseInfo& candidate : cases) {
    const auto shares = [&](const CaseInfo& info) {
      return info.component() == candidate.component() ||
             (candidate.path.empty() && candidate.gpu && info.involves(*candidate.gpu));
    };
    if (std::ranges::all_of(cases, shares)) return candidate.component();
    if (!candidate.other_gpu) break;
  }
  return "node";
}

/// The newest run that was cut short, unless a later and whole one had the same GPUs.
const Run* cut_short(const FleetNode& node) {
  std::set<GpuIndex> measured;
  bool redone = false;
  for (const Run* run : node.runs | std::views::reverse) {
    const bool whole = run->complete && !run->cut_off;
    for (const Gpu& gpu : run->node.gpus) {
      if (whole) measured.insert(gpu.index);
      if (!measured.contains(gpu.index)) return run;
    }
    if (!whole && !redone) return run;
    redone = true;
  }
  return nullptr;
}

}  // namespace

void data_mismatch(Examination& exam) {
  const std::vector<Figure> wrong =
      take_gaps(exam, [](const Figure& gap) { return gap.error() == "data_mismatch"; });
  // A copy between two GPUs goes with the one that corrupts its other copies too.
  std::map<std::string, std::vector<Figure>> by_component;
  std::vector<Figure> shared;
  for (const Figure& gap : wrong) {
    const CaseInfo info = describe_case(gap.id());
    (info.other_gpu || info.component() == "node" ? shared : by_component[info.component()])
        .push_back(gap);
  }
  if (!shared.empty()) {
    std::vector<Figure>& with =
        by_component.empty() ? by_component[component_of(shared)] : by_component.begin()->second;
    with.insert(with.end(), shared.begin(), shared.end());
  }
  for (const auto& [component, gaps] : by_component) {
    exam.report({.cause = "data_mismatch",
                 .component = component,
                 .severity = Severity::fail,
                 .evidence = fmt::format("wrong data came back in {}: {}.",
                                         case_title(gaps.front().id()), why(gaps.front())),
                 .action = "Drain the node, and distrust what was computed on it. If only copies "
                           "between GPUs fail, have the IOMMU and ACS checked.",
                 .cases = ids_of(gaps)});
  }
}

void gpu_missing(Examination& exam) {
  const Run& run = exam.node.described();
  if (!run.node.gpus_installed) return;
  const int installed = *run.node.gpus_installed;
  const auto driverless = [&](const Figure& gap) {
    return &gap.run() == &run && means_no_driver(gap.error());
  };
  if (installed > 0 &&
      (means_no_driver(run.node.no_gpus.error) || std::ranges::any_of(exam.gaps, driverless))) {
    const std::vector<Figure> gaps = take_gaps(exam, driverless);
    exam.report({.cause = "gpu_missing",
                 .severity = Severity::fail,
                 .evidence = fmt::format(
                     "GPUs are installed ({}), but have no working driver: {}.", installed,
                     gaps.empty() ? run.node.no_gpus.reason : why(gaps.front())),
                 .action = "Have the NVIDIA driver loaded, or rebuilt for this kernel; in a "
                           "container, start it with access to the GPUs.",
                 .cases = ids_of(gaps)});
    return;
  }
  double expected = usual_number(exam.type, usual::gpus_installed).value_or(0);
  const bool by_type = installed < expected;
  for (const Run* earlier : exam.node.runs) {
    expected = std::max<double>(expected, earlier->node.gpus_installed.value_or(0));
  }
  if (installed >= expected) return;
  exam.report(
      {.cause = "gpu_missing",
       .severity = Severity::fail,
       .evidence = fmt::format("the PCI bus shows {} of the {:.0f} GPUs that {}.", installed,
                               expected, by_type ? "its type has" : "it had before"),
       .action = "Look for Xid 79 in the kernel's log, and have the node powered off and "
                 "on. If it is another chassis, say so with --types."});
}

void unfinished(Examination& exam) {
  const std::vector<Figure> broken =
      take_gaps(exam, [](const Figure& gap) { return gap.status() != Status::skipped; });
  if (!broken.empty()) {
    const auto hung = std::ranges::find(broken, Status::timed_out, &Figure::status);
    const Figure& first = hung != broken.end() ? *hung : broken.front();
    exam.report(
        {.cause = "unfinished",
         .component = component_of(broken),
         // Other programs report an error for whatever they do not support.
         .severity = first.run().ours ? Severity::fail : Severity::warn,
         .evidence = fmt::format(
             "{} {}{}: {}.", case_title(first.id()),
             first.status() == Status::timed_out ? "timed out" : "failed",
             broken.size() > 1 ? fmt::format(", and {} more gave no figure", broken.size() - 1)
                               : "",
             why(first)),
         .action = "Run it again. If it stops at the same step, report that mount or "
                   "device with this line.",
         .cases = ids_of(broken)});
  } else if (const Run* run = cut_short(exam.node)) {
    exam.report({.cause = "unfinished",
                 .evidence = run->cut_off ? fmt::format("{} is cut off, so figures may be missing.",
                                                        run->file)
                                          : "the run was cut short, so figures are missing.",
                 .action = "Run it again, with time to finish and room for its file."});
  }
}

}  // namespace nodegauge::analysis::rules
