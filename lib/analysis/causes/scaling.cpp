#include <fmt/format.h>

#include <algorithm>

#include "analysis/causes/rules.hpp"

namespace nodegauge::analysis::rules {
namespace {

bool is_scaling(const Reading& reading) { return reading.info->kind == Kind::scaling; }

/// A step that scales badly because the host's stage does, and that stage.
struct HostBound {
  const Reading* step = nullptr;
  const Reading* host = nullptr;
  double efficiency = poor_scaling;
};

/// The worst among the cases with at most `most_gpus`.
HostBound find_host_bound(const Examination& exam, double most_gpus = 1e9) {
  HostBound worst;
  for (const Reading& host : exam.readings) {
    if (host.info->family != "scaling/host" || !host.info->plain || host.explained) continue;
    const Reading* step = exam.find(fmt::format("scaling/step/gpus:{}", host.info->count), host);
    if (step == nullptr || step->info->count > most_gpus) continue;
    const double efficiency = scaling_efficiency(exam.readings, *step).value_or(1);
    // A host stage that scales badly and still has plenty to spare is not the limit.
    if (efficiency < worst.efficiency &&
        scaling_efficiency(exam.readings, host).value_or(1) < 0.8 &&
        host.figure.speed() < 2 * step->figure.speed()) {
      worst = {step, &host, efficiency};
    }
  }
  return worst;
}

std::string describe(const HostBound& bound) {
  return fmt::format(
      "{} GPUs made {:.1f} times the steps of one, {}, and the host's stage alone {}",
      bound.step->info->count, bound.efficiency * bound.step->info->count, shown(*bound.step),
      shown(*bound.host));
}

/// The physical cores that a job could keep busy, or 0 where unknown.
double usable_cores(const Run& run) {
  return std::min<double>(usable_cpus(run), run.node.job.cores.value_or(run.job_cpu_count));
}

bool has_part_of_node(const Run& run) {
  return usable_cpus(run) > 0 && usable_cpus(run) < run.node_cpu_count;
}

/// A pipeline that starves its GPU with all of a small job's cores, and grew with each of them.
void too_few_cores_to_feed(Examination& exam) {
  constexpr int customary_cores = 4;
  for (const Reading& most : exam.readings) {
    const CaseInfo& info = *most.info;
    if (info.kind != Kind::feed || !info.plain || most.explained) continue;
    const double busy = most.figure.number("gpu_busy").value_or(1);
    if (!has_part_of_node(most.run()) || info.count < usable_cores(most.run()) || busy >= 0.7)
      continue;
    const Reading* one = exam.find(id_with(info, "cores", "1"), most);
    if (one == nullptr || one == &most ||
        most.figure.speed() < 0.8 * info.count * one->figure.speed()) {
      continue;
    }
    // An invented cost of decoding says nothing about the user's own job.
    const bool short_for_any_job =
        info.count < customary_cores && most.figure.param("synthetic") != 1;
    exam.report(
        {.cause = "too_few_cores",
         .severity = short_for_any_job ? Severity::warn : Severity::info,
         .lead = &most,
         .ratio = busy,
         .evidence = fmt::format("all {} cores of the job kept the GPU busy {} of the time, "
                                 "and the rate, {}, was still growing with each core.",
                                 info.count, percent(busy), shown(most)),
         .action = "Ask for more cores per GPU; `nodegauge advise` says how many."},
        [](const Reading& r) { return r.info->kind == Kind::feed; });
    return;
  }
}

}  // namespace

void too_few_cores(Examination& exam) {
  const HostBound bound = find_host_bound(exam);
  if (bound.step == nullptr) return too_few_cores_to_feed(exam);
  // A job that could have had more is short below two cores a GPU, and a whole node below one.
  const double cores = usable_cores(bound.step->run());
  const double enough_for = has_part_of_node(bound.step->run()) ? cores / 2 : cores;
  // Cores are not the reason if scaling breaks down while there are enough.
  if (cores == 0 || find_host_bound(exam, enough_for).step != nullptr) return;
  exam.report({.cause = "too_few_cores",
               .lead = bound.step,
               .ratio = bound.efficiency,
               .evidence = fmt::format("the job has {:.3g} cores: {}.", cores, describe(bound)),
               .action = "Ask for more cores per GPU; `nodegauge advise` says how many."},
              [](const Reading& r) { return is_scaling(r) || r.info->kind == Kind::feed; });
}

void host_bound_scaling(Examination& exam) {
  const HostBound bound = find_host_bound(exam);
  if (bound.step == nullptr) return;
  exam.report({.cause = "host_bound_scaling",
               .lead = bound.step,
               .ratio = bound.efficiency,
               .evidence = describe(bound) + ".",
               .action = "More GPUs will not help here: move preparation to the GPUs, make it "
                         "lighter, or use nodes with more cores and memory bandwidth per GPU."},
              is_scaling);
}

}  // namespace nodegauge::analysis::rules
