#include <fmt/format.h>

#include <map>
#include <set>

#include "analysis/causes/rules.hpp"
#include "analysis/conditions.hpp"

namespace nodegauge::analysis::rules {

void persistence_off(Examination& exam) {
  // With the driver loaded, a first kernel takes a few tenths of a second.
  constexpr double long_start = 1;
  const Reading* lead = nullptr;
  for (const Reading& reading : exam.readings) {
    if (reading.info->kind != Kind::cold_start || reading.explained || reading.gpu == nullptr ||
        reading.gpu->persistence_mode != false) {
      continue;
    }
    const bool slow = reading.loss || reading.figure.value() >= long_start;
    if (slow && (lead == nullptr || reading.figure.value() > lead->figure.value())) lead = &reading;
  }
  if (lead == nullptr) return;
  const std::string loss = lead->loss
                               ? describe_loss(*lead)
                               : "a new process took " + shown(*lead) + " to its first kernel";
  Diagnosis diagnosis{
      .cause = "persistence_off",
      .evidence = fmt::format("persistence mode is off, and {}.", loss),
      .action = "Ask for nvidia-persistenced to be started, so that the driver stays loaded."};
  if (lead->loss) {
    diagnosis.lead = lead;
  } else {
    diagnosis.cases = {lead->info->id};
  }
  exam.report(std::move(diagnosis),
              [](const Reading& r) { return r.info->kind == Kind::cold_start; });
}

void slow_wake(Examination& exam) {
  constexpr double least_delay = 0.010;
  std::map<int, std::pair<const Reading*, const Reading*>> slowest;  // After idling, and warm.
  for (const Reading& reading : exam.readings) {
    const CaseInfo& info = *reading.info;
    if (info.kind != Kind::wake || !info.plain || !info.gpu || reading.explained) continue;
    if (reading.figure.unit() != Unit::none || reading.figure.value() < least_delay) continue;
    const Reading* warm = exam.find(id_with(info, "idle_ms", "0"), reading);
    // A hair less, so that exactly 10 ms counts in any unit of time.
    if (warm == nullptr || reading.figure.value() - warm->figure.value() < least_delay - 1e-12)
      continue;
    // A GPU that was found awake is not why a busy host, or long work, took a little longer.
    const bool awake =
        reading.figure.number("stepped_down") == 0 || reading.figure.number("pstate") == 0;
    if (awake && (crowd_of(reading.figure, info).counts() ||
                  reading.figure.value() < 2 * warm->figure.value()))
      continue;
    auto& known = slowest[*info.gpu];
    if (!known.first || reading.figure.value() > known.first->figure.value())
      known = {&reading, warm};
  }
  for (const auto& [index, readings] : slowest) {
    const auto [idle, warm] = readings;
    const auto state = idle->figure.number("pstate");
    exam.report({.cause = "slow_wake",
                 .component = idle->info->component(),
                 .lead = idle,
                 .ratio = warm->figure.value() / idle->figure.value(),
                 .evidence = fmt::format(
                     "{} took {} against {} when warm{}.", case_title(idle->info->id), shown(*idle),
                     shown(*warm), state ? fmt::format(", with the GPU found in P{}", *state) : ""),
                 .action = "Where latency matters, give the GPU a little work during pauses, or "
                           "have its clocks locked (`nvidia-smi --lock-gpu-clocks`)."},
                [gpu = index](const Reading& r) {
                  return r.info->kind == Kind::wake && r.info->gpu == gpu;
                });
  }
}

void idle_neighbour(Examination& exam) {
  constexpr std::string_view variant = "/neighbours:busy";
  const Reading* lead = nullptr;
  const Reading* awake = nullptr;
  double least = 1;
  std::set<const Reading*> slowed;
  for (const Reading& busy : exam.readings) {
    const std::string& id = busy.info->id;
    if (!id.ends_with(variant) || busy.info->bytes < large_copy_bytes) continue;
    const Reading* idle = exam.find(id.substr(0, id.size() - variant.size()), busy);
    // If the neighbours never stepped down, both figures were taken in the same state.
    if (idle == nullptr || idle->explained || idle->figure.number("neighbours_stepped_down") == 0) {
      continue;
    }
    const double ratio = idle->figure.speed() / busy.figure.speed();
    if (ratio >= (idle->info->fills_link() ? 0.85 : 0.78)) continue;
    slowed.insert(idle);
    if (ratio >= least) continue;
    lead = idle;
    awake = &busy;
    least = ratio;
  }
  if (lead == nullptr) return;
  Diagnosis diagnosis{
      .cause = "idle_neighbour",
      .lead = lead,
      .ratio = least,
      .evidence = fmt::format("{} gave {} while the other GPUs idled, and {} while they worked.",
                              case_title(lead->info->id), shown(*lead), shown(*awake)),
      .action =
          "Copy from pinned memory, keep the other GPUs awake, or have deep idle states of "
          "the CPU and PCIe turned off."};
  for (const Reading& reading : exam.readings) {
    if (&reading != lead && slowed.contains(&reading)) diagnosis.cases.push_back(reading.info->id);
  }
  exam.report(std::move(diagnosis), [&](const Reading& r) {
    return slowed.contains(&r) || r.info->kind == Kind::relayed_copy ||
           (r.info->kind == Kind::host_copy && r.info->memory == lead->info->memory);
  });
}

}  // namespace nodegauge::analysis::rules
