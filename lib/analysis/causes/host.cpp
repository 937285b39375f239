#include <fmt/format.h>

#include <algorithm>
#include <cmath>
#include <limits>

#include "analysis/causes/rules.hpp"
#include "analysis/usual_facts.hpp"
#include "base/units.hpp"

namespace nodegauge::analysis::rules {
namespace {

/// Whether a job has cores that are nearer to a GPU than the farthest NUMA node, which is the one
/// that the remote cases measure.
bool has_nearer_cores(const Run& run, const Gpu& gpu) {
  const auto home = std::ranges::find(run.node.numa, gpu.numa, &NumaNode::id);
  if (home == run.node.numa.end() || home->distances.size() != run.node.numa.size()) return false;
  int nearest = std::numeric_limits<int>::max();
  int farthest = 0;
  for (std::size_t i = 0; i < home->distances.size(); ++i) {
    if (!run.numa_cpus[i].empty()) farthest = std::max(farthest, home->distances[i]);
    if (run.job_cpus_on_numa[i] > 0) nearest = std::min(nearest, home->distances[i]);
  }
  return nearest < farthest && run.job_cpus_on_numa[home - run.node.numa.begin()] == 0;
}

/// A NUMA node's memory in bytes, and what its siblings or peers have.
std::pair<double, double> memory_of(const Examination& exam, const Reading& reading) {
  double own = 0;
  std::vector<double> sizes;
  for (const NumaNode& numa : reading.run().node.numa) {
    sizes.push_back(static_cast<double>(numa.memory_bytes.value_or(0)));
    if (numa.id.value == reading.info->numa) own = sizes.back();
  }
  if (sizes.empty()) return {};
  const auto in_type =
      usual_number(exam.type, usual::numa_memory, std::to_string(*reading.info->numa));
  return {own, std::max(in_type.value_or(0), upper_median(sizes))};
}

bool lacks_memory(const Examination& exam, const Reading& reading) {
  const auto [own, usual] = memory_of(exam, reading);
  return own > 0 && own < 0.96 * usual;
}

/// With memory missing, a smaller loss against a sibling counts, however many peers share it.
void weigh_smaller_numa_nodes(Examination& exam) {
  for (Reading& small : exam.readings) {
    if (small.info->kind != Kind::host_memory || !small.info->numa || small.loss) continue;
    for (const Reading& other : exam.readings) {
      if (other.series->pool != small.series->pool) continue;
      const double ratio = small.figure.speed() / other.figure.speed();
      if (ratio > 0.9 || !lacks_memory(exam, small) || lacks_memory(exam, other)) continue;
      small.reference = Reference::siblings;
      small.ratio = ratio;
      small.loss = ratio < 0.8 ? Severity::fail : Severity::warn;
    }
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
    if (reading.info->kind != Kind::host_cores) continue;
    if (reading.figure.number("throttled").value_or(0) < 0.1) continue;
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
      far = (is_far_from(remote.run(), *gpu) || remote.figure.number("cpus_local") == 0) &&
            !has_nearer_cores(remote.run(), *gpu);
      // Pages that could not be bound lie wherever they were first touched.
      const bool strayed = local != nullptr && local->open() &&
                           local->figure.text("placement") != "verified" &&
                           std::abs(local->figure.speed() / remote.figure.speed() - 1) < 0.1 &&
                           (!remote.loss || remote.ratio >= 0.9);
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
  weigh_smaller_numa_nodes(exam);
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
    if (lacks_memory(exam, *lead)) {
      const auto [own, size] = memory_of(exam, *lead);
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

}  // namespace nodegauge::analysis::rules
