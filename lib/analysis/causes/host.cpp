#include <fmt/format.h>

#include <algorithm>

#include "analysis/causes/rules.hpp"
#include "analysis/usual_facts.hpp"
#include "base/units.hpp"

namespace nodegauge::analysis::rules {
namespace {

bool is_scaling(const Reading& reading) { return reading.info->kind == Kind::scaling; }

/// A step that scales badly because the host's stage does, and that stage.
struct HostBound {
  const Reading* step = nullptr;
  const Reading* host = nullptr;
  double efficiency = poor_scaling;
};

HostBound find_host_bound(const Examination& exam) {
  HostBound worst;
  for (const Reading& host : exam.readings) {
    if (host.info->family != "scaling/host" || !host.info->plain || host.explained) continue;
    const Reading* step = exam.find(fmt::format("scaling/step/gpus:{}", host.info->count), host);
    if (step == nullptr) continue;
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
    exam.report(
        {.cause = "too_few_cores",
         .severity = info.count < customary_cores ? Severity::warn : Severity::info,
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

/// The speed of a copy like `copy` from another place: the node's own, or else its type's.
std::optional<double> speed_at(const Examination& exam, const Reading& copy, const char* place) {
  const std::string id = id_with(*copy.info, "numa", place);
  if (const Reading* own = exam.find(id, copy)) {
    return own->reference == Reference::ceiling
               ? own->figure.speed()
               : std::max(own->figure.speed(), own->expected_speed());
  }
  const std::string pool = describe_case(id).pool;
  for (const Series& series : exam.table.series) {
    if (series.type == exam.node.type && series.info->pool == pool &&
        series.like == copy.series->like) {
      return series.middle.speed;
    }
  }
  return std::nullopt;
}

}  // namespace

void cpu_quota(Examination& exam) {
  const Reading* lead = nullptr;
  double least = 1;
  for (const Reading& reading : exam.readings) {
    if (reading.info->kind != Kind::host_cores || reading.figure.number("throttled") < 0.1)
      continue;
    const Reading* one = exam.find(id_with(*reading.info, "workers", "1"), reading);
    const double per_worker =
        one ? reading.figure.speed() / reading.info->count / one->figure.speed() : 1;
    const double allowed = reading.run().node.job.cpu_quota.value_or(0) / reading.info->count;
    const bool capped = per_worker < 0.8 && allowed < 0.9;
    const double ratio = capped ? per_worker : reading.loss ? reading.ratio : 1;
    if (ratio >= least) continue;
    lead = &reading;
    least = ratio;
  }
  if (lead == nullptr) return;
  const auto quota = lead->run().node.job.cpu_quota;
  exam.report(
      {.cause = "cpu_quota",
       .lead = lead,
       .ratio = least,
       .evidence = fmt::format(
           "the job sees {} CPUs but {}: {} workers were throttled in {} of periods, and ran at {} "
           "of their speed.",
           lead->run().job_cpu_count, quota ? fmt::format("may use {:.3g}", *quota) : "has a quota",
           lead->info->count, percent(*lead->figure.number("throttled")), percent(least)),
       .action = "Size thread pools and data loaders to the quota, not to the CPUs seen, or ask "
                 "for a higher CPU limit."},
      [](const Reading& r) { return needs_cpu(r) && r.info->path.empty() && !r.info->gpu; });
}

void cpu_frequency(Examination& exam) {
  const auto usual_clock = [&](const Reading& r) {
    return usual_number(exam.type, usual::cpu_mhz, r.info->id).value_or(0);
  };
  const Reading* lead = exam.worst([&](const Reading& r) {
    if (r.info->kind != Kind::host_cores) return false;
    // The clock must account for at least half of the loss.
    if (const auto clock = r.figure.number("cpu_mhz"))
      return *clock < usual_clock(r) * (1 + r.ratio) / 2;
    return r.run().node.cpu.governor == "powersave" &&
           std::ranges::any_of(differences(exam.node, exam.type), [](const std::string& fact) {
             return fact.starts_with("governor");
           });
  });
  if (lead == nullptr) return;
  const auto clock = lead->figure.number("cpu_mhz");
  const std::string& governor = lead->run().node.cpu.governor;
  exam.report(
      {.cause = "cpu_frequency",
       .severity = *lead->loss,
       .lead = lead,
       .evidence = fmt::format(
           "the CPUs ran {}{}: {}.",
           clock ? fmt::format("at {:.0f} MHz, not the usual {:.0f}", *clock, usual_clock(*lead))
                 : "slowly",
           governor.empty() ? "" : ", under the " + governor + " governor", describe_loss(*lead)),
       .action = "Have the governor, the firmware's power profile and the CPUs' cooling checked."},
      [&](const Reading& r) { return needs_cpu(r) && r.ratio > 0.8 * lead->ratio; });
}

void numa_misplaced(Examination& exam) {
  for (const Gpu* gpu : exam.gpus) {
    const Reading* lead = nullptr;
    double least = 0.88;
    bool far = false;
    for (const Reading& remote : exam.readings) {
      const CaseInfo& info = *remote.info;
      if (remote.gpu != gpu || !info.fills_link() || info.place != "remote" || remote.explained)
        continue;
      const Reading* local = exam.find(id_with(info, "numa", "local"), remote);
      far = is_far_from(remote.run(), *gpu) || remote.figure.number("cpus_local") == 0;
      // Pages that could not be bound lie wherever they were first touched.
      const bool strayed = local != nullptr && local->open() &&
                           local->figure.text("placement") != "verified" &&
                           std::abs(local->figure.speed() / remote.figure.speed() - 1) < 0.1 &&
                           !(remote.loss && remote.ratio < 0.9);
      if (!far && !strayed) continue;
      const double ratio =
          remote.figure.speed() / speed_at(exam, remote, "local").value_or(remote.figure.speed());
      if (ratio >= least ||
          (remote.open() && remote.reference != Reference::ceiling && remote.ratio < 0.8))
        continue;
      lead = strayed ? local : &remote;
      least = ratio;
    }
    if (lead == nullptr) continue;
    exam.report(
        {.cause = "numa_misplaced",
         .component = gpu_component(*gpu),
         .lead = lead,
         .ratio = least,
         .evidence =
             fmt::format("{}, and copies from the far side reach {}, {} of the local rate.",
                         far ? fmt::format("the job lacks cores or memory on the GPU's NUMA node{}",
                                           gpu->numa ? fmt::format(" {}", gpu->numa->value) : "")
                             : "the job's memory could not be bound near the GPU",
                         shown(*lead), percent(least)),
         .action = "Ask for cores near the GPU (Slurm: --gres-flags=enforce-binding), and bind "
                   "the job to them; `nodegauge advise` gives the lines."},
        [&](const Reading& r) {
          return r.info->kind != Kind::gpu_compute && r.info->kind != Kind::gpu_memory &&
                 on_gpu(gpu->index.value)(r);
        });
  }
}

void host_memory_slow(Examination& exam) {
  // If the cores are slow as well, the memory is not shown to be at fault.
  const Reading* cores =
      exam.worst([](const Reading& r) { return r.info->kind == Kind::host_cores; });
  const auto slow_memory = [&](const Reading& r) {
    return r.info->kind == Kind::host_memory && r.info->numa &&
           (cores == nullptr || r.ratio < 0.9 * cores->ratio);
  };
  while (const Reading* lead = exam.worst(slow_memory)) {
    const int id = *lead->info->numa;
    const auto count = [&](auto which) { return std::ranges::count_if(exam.readings, which); };
    const auto all = count([](const Reading& r) { return r.info->kind == Kind::host_memory; });
    const bool everywhere =
        all > 1 && all == count([&](const Reading& r) { return r.open() && slow_memory(r); });

    std::string evidence = describe_loss(*lead) + (everywhere ? ", with every NUMA node slow" : "");
    std::vector<double> sizes;
    double own = 0;
    for (const NumaNode& numa : lead->run().node.numa) {
      sizes.push_back(static_cast<double>(numa.memory_bytes.value_or(0)));
      if (numa.id.value == id) own = sizes.back();
    }
    const double size =
        std::max(usual_number(exam.type, usual::numa_memory, std::to_string(id)).value_or(0),
                 sizes.empty() ? 0 : upper_median(sizes));
    if (own > 0 && own < 0.96 * size) {
      evidence +=
          fmt::format(", and it has {:.0f} GiB where {:.0f} is usual", own / gib, size / gib);
    }
    exam.report({.cause = "host_memory_slow",
                 .component = everywhere ? "node" : lead->info->component(),
                 .severity = *lead->loss,
                 .lead = lead,
                 .evidence = evidence + ".",
                 .action = "Have the DIMMs checked: one that is missing, disabled or clocked down "
                           "shows in `dmidecode -t memory` and the BMC's log."},
                [&](const Reading& r) {
                  const CaseInfo& info = *r.info;
                  if (info.kind == Kind::host_memory) return everywhere;
                  const bool near = r.gpu == nullptr || !r.gpu->numa || r.gpu->numa->value == id;
                  const bool uses_it = info.fills_link()
                                           ? everywhere || near == (info.place == "local")
                                           : needs_cpu(r) && info.path.empty();
                  return uses_it && r.ratio > 0.8 * lead->ratio;
                });
  }
}

void too_few_cores(Examination& exam) {
  const HostBound bound = find_host_bound(exam);
  const double cores = bound.step != nullptr ? usable_cores(bound.step->run()) : 0;
  const bool too_few =
      cores > 0 && (cores < bound.step->info->count ||
                    (has_part_of_node(bound.step->run()) && cores < 2 * bound.step->info->count));
  if (!too_few) return too_few_cores_to_feed(exam);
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
