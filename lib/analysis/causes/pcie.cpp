#include <fmt/format.h>

#include <algorithm>
#include <set>

#include "analysis/causes/rules.hpp"
#include "analysis/usual_facts.hpp"
#include "base/number_list.hpp"
#include "base/units.hpp"

namespace nodegauge::analysis::rules {
namespace {

bool is_one_way_fill(const Reading& reading) {
  return reading.info->fills_link() && reading.info->family != "memcpy/duplex" &&
         reading.gpu != nullptr && reading.gpu->host_link != "nvlink";
}

/// The cases whose bytes can cross the PCIe link of one of these GPUs.
Which over_links_of(const std::set<int>& indices) {
  return [indices](const Reading& reading) {
    const CaseInfo& info = *reading.info;
    return info.kind != Kind::gpu_compute && info.kind != Kind::gpu_memory &&
           std::ranges::any_of(indices, [&](int index) { return on_gpu(index)(reading); });
  };
}

/// A link is judged by the fastest copy across it, because an idle link steps down.
const Reading* fastest_copy(const Examination& exam, const Gpu& gpu) {
  const Reading* best = nullptr;
  for (const Reading& reading : exam.readings) {
    if (reading.gpu == &gpu && is_one_way_fill(reading) &&
        (best == nullptr || reading.figure.value() > best->figure.value())) {
      best = &reading;
    }
  }
  return best;
}

/// The copy that shows a link trained below what its card and slot allow, or null.
const Reading* degraded_copy(const Examination& exam, const Gpu& gpu) {
  const Reading* best = fastest_copy(exam, gpu);
  const auto trained = best != nullptr ? trained_line_rate(*best) : std::nullopt;
  // A copy faster than the link's stated rate disproves the statement.
  if (!trained || best->figure.value() > *trained) return nullptr;
  const Reading* slow =
      exam.worst([&](const Reading& r) { return r.gpu == &gpu && is_one_way_fill(r); });
  if (const auto allowed = allowed_line_rate(gpu)) {
    return *trained < 0.9 * *allowed ? (slow != nullptr ? slow : best) : nullptr;
  }
  // With the slot unknown, only faster copies elsewhere show that more was possible.
  const bool others_exceed = slow != nullptr && slow->expected_speed() > *trained;
  return others_exceed ? slow : nullptr;
}

}  // namespace

void pcie_link_degraded(Examination& exam) {
  std::map<const Gpu*, const Reading*> degraded;
  for (const Gpu* gpu : exam.gpus) {
    if (const Reading* copy = degraded_copy(exam, *gpu)) degraded[gpu] = copy;
  }
  for (const Gpu* gpu : exam.gpus) {
    if (!degraded.contains(gpu) || degraded[gpu]->explained) continue;
    const Reading& lead = *degraded[gpu];
    const Reading& best = *fastest_copy(exam, *gpu);
    // When all GPUs behind one port show the same link, it is their uplink.
    std::set<int> behind{gpu->index.value};
    for (const auto& [other, copy] : degraded) {
      if (!gpu->pcie.root_port.empty() && other->pcie.root_port == gpu->pcie.root_port &&
          trained_line_rate(*copy) == trained_line_rate(lead)) {
        behind.insert(other->index.value);
      }
    }
    if (std::ssize(behind) != uplink_sharers(lead.run(), *gpu)) behind = {gpu->index.value};

    std::string evidence =
        fmt::format("the link ran at Gen{} x{} under load", *best.figure.number("pcie_gen"),
                    *best.figure.number("pcie_width"));
    const auto allowed = allowed_line_rate(*gpu);
    if (allowed) {
      evidence += fmt::format(" where card and slot allow Gen{} x{}",
                              *std::min(gpu->pcie.card_gen, gpu->pcie.slot_gen),
                              *std::min(gpu->pcie.card_width, gpu->pcie.slot_width));
    }
    if (behind.size() > 1) {
      evidence += fmt::format(", for GPUs {} behind port {}", format_number_list(behind),
                              gpu->pcie.root_port);
    }
    const bool measured = lead.loss.has_value();
    // Guests are shown invented bridges, so there the statement alone is not enough.
    if (!measured && lead.run().node.is_virtual == true) continue;
    exam.report({.cause = "pcie_link_degraded",
                 .component = gpu_component(*gpu),
                 .severity = Severity::fail,
                 .lead = &lead,
                 .ratio = measured ? lead.ratio : *trained_line_rate(best) / *allowed,
                 .evidence = fmt::format(
                     "{}: {}.", evidence,
                     measured ? describe_loss(lead) : "copies reached only " + shown(best)),
                 .action = "Have the card and its riser reseated, and look for PCIe errors in the "
                           "kernel's log; a cold reboot retrains the link."},
                over_links_of(behind));
  }
}

void pcie_slot_limited(Examination& exam) {
  for (const Gpu* gpu : exam.gpus) {
    const Pcie& pcie = gpu->pcie;
    const auto slot = allowed_line_rate(*gpu);
    const auto card = pcie_line_rate(pcie.card_gen.value_or(0), pcie.card_width.value_or(0));
    if (!slot || !card || *slot >= *card) continue;
    const Reading* best = fastest_copy(exam, *gpu);
    if (best == nullptr || best->explained || best->figure.value() > *slot) continue;
    const double elsewhere =
        usual_number(exam.type, usual::slot_rate, std::to_string(gpu->index.value)).value_or(0);
    const bool by_design = elsewhere < 1.1 * *slot;
    exam.report(
        {.cause = "pcie_slot_limited",
         .component = gpu_component(*gpu),
         .severity = by_design ? Severity::info : Severity::fail,
         .lead = best,
         .ratio = *slot / (by_design ? *card : elsewhere),
         .evidence =
             fmt::format("a Gen{} x{} card sits in a Gen{} x{} slot{}, and copies reach {}.",
                         *pcie.card_gen, *pcie.card_width, *pcie.slot_gen, *pcie.slot_width,
                         by_design ? "" : ", unlike its peers", shown(*best)),
         .action = by_design ? "Nothing to repair: give jobs that copy much a GPU with a full link."
                             : "Move the card to a full slot, or check the slot's bifurcation and "
                               "speed in the firmware."},
        by_design ? Which() : over_links_of({gpu->index.value}));
  }
}

void pcie_shared_uplink(Examination& exam) {
  const Reading* lead = nullptr;
  const Gpu* sharer = nullptr;
  double least = 0.8;
  for (const Reading& reading : exam.readings) {
    const CaseInfo& info = *reading.info;
    const bool pair = info.family == "scaling/pair";
    if (reading.explained || !info.plain || !(pair || info.family == "scaling/transfer")) continue;
    const auto efficiency = scaling_efficiency(exam.readings, reading);
    if (!efficiency || *efficiency >= least) continue;

    const std::vector<double> named = reading.figure.numbers("gpus");
    std::set<std::string> ports;
    for (const Gpu& gpu : reading.run().node.gpus) {
      const bool took_part = pair            ? info.involves(gpu.index.value)
                             : named.empty() ? &gpu - reading.run().node.gpus.data() < info.count
                                             : std::ranges::count(named, gpu.index.value) > 0;
      if (!took_part || gpu.pcie.root_port.empty() || ports.insert(gpu.pcie.root_port).second) {
        continue;
      }
      lead = &reading;
      sharer = &gpu;
      least = *efficiency;
    }
  }
  if (lead == nullptr) return;
  const auto over_pcie = [](const Reading& r) {
    return r.info->kind == Kind::relayed_copy ||
           (r.info->kind == Kind::scaling && r.info->family != "scaling/host" &&
            r.info->family != "scaling/compute");
  };
  const bool unlike_peers =
      usual_number(exam.type, usual::own_uplink, std::to_string(sharer->index.value)) == 1;
  exam.report(
      {.cause = "pcie_shared_uplink",
       .severity = unlike_peers ? Severity::warn : Severity::info,
       .lead = lead,
       .ratio = least,
       .evidence =
           fmt::format("{} GPUs share the uplink at {}{}: {} gave {}, {} of their rates alone.",
                       uplink_sharers(lead->run(), *sharer), sharer->pcie.root_port,
                       unlike_peers ? ", unlike those of its peers" : "",
                       case_title(lead->info->id), shown(*lead), percent(least)),
       .action = unlike_peers ? "Move the cards to the slots that its peers use."
                              : "Nothing to repair: give a job that copies much GPUs on different "
                                "uplinks."},
      over_pcie);
}

}  // namespace nodegauge::analysis::rules
