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

bool is_peer(const Reading& reading) {
  return reading.info->kind == Kind::peer_copy && reading.info->tolerance.quorum == 0;
}

bool between_gpus(const Reading& reading) {
  const CaseInfo& info = *reading.info;
  return info.kind == Kind::peer_copy || info.family == "scaling/all_reduce" ||
         (info.kind == Kind::scaling && info.id.find("/sync:") != std::string::npos);
}

/// The GPU that every one of some pairs includes, if there is just one.
std::string common_component(const std::vector<const Reading*>& pairs) {
  std::vector<int> common;
  for (const auto index : {pairs.front()->info->gpu, pairs.front()->info->other_gpu}) {
    if (index &&
        std::ranges::all_of(pairs, [&](const Reading* r) { return r->info->involves(*index); })) {
      common.push_back(*index);
    }
  }
  if (common.size() == 1 || pairs.size() == 1) return fmt::format("gpu:{}", common.at(0));
  return "node";
}

/// How many NVLinks a GPU should have up: as its slot has elsewhere, or as most in this node have.
int usual_nvlinks(const Examination& exam, const Gpu& gpu) {
  const double in_type =
      usual_number(exam.type, usual::nvlinks, std::to_string(gpu.index.value)).value_or(0);
  std::vector<double> siblings;
  for (const Gpu* other : exam.gpus) {
    if (other->model == gpu.model && other->nvlinks_active) {
      siblings.push_back(*other->nvlinks_active);
    }
  }
  // Bridges may join only some of a node's cards.
  const bool unbridged = gpu.nvlinks_active == 0 && std::ranges::count(siblings, 0) > 1;
  return static_cast<int>(std::min(std::max(in_type, unbridged ? 0 : upper_median(siblings)), 1e6));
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

void nvlink_down(Examination& exam) {
  std::set<int> short_of_links;
  const Gpu* fewest = nullptr;
  for (const Gpu* gpu : exam.gpus) {
    if (!gpu->nvlinks_active || *gpu->nvlinks_active >= usual_nvlinks(exam, *gpu)) continue;
    short_of_links.insert(gpu->index.value);
    if (fewest == nullptr || gpu->nvlinks_active < fewest->nvlinks_active) fewest = gpu;
  }
  if (fewest == nullptr) return;
  const auto touched = [&](const Reading& r) {
    return between_gpus(r) && (!r.info->gpu || std::ranges::any_of(short_of_links, [&](int index) {
             return r.info->involves(index);
           }));
  };
  const Reading* lead = exam.worst(touched);
  std::optional<double> ratio;
  std::string loss = lead != nullptr ? describe_loss(*lead) : "";
  if (lead == nullptr) {
    // Without a peer that does better, the node's other pairs are the reference.
    std::vector<double> others;
    for (const Reading& reading : exam.readings) {
      if (!is_peer(reading)) continue;
      if (!touched(reading)) {
        others.push_back(reading.figure.speed());
      } else if (lead == nullptr || reading.figure.speed() < lead->figure.speed()) {
        lead = &reading;
      }
    }
    if (lead == nullptr || others.empty()) return;
    ratio = lead->figure.speed() / upper_median(others);
    if (*ratio > 0.95) return;
    loss = fmt::format("{} gave {}, {} of the other pairs' rate", case_title(lead->info->id),
                       shown(*lead), percent(*ratio));
  }
  exam.report(
      {.cause = "nvlink_down",
       .component = gpu_component(*fewest),
       .severity = Severity::fail,
       .lead = lead,
       .ratio = ratio,
       .evidence = fmt::format(
           "{} of {} NVLinks are up{}: {}.", *fewest->nvlinks_active, usual_nvlinks(exam, *fewest),
           short_of_links.size() > 1
               ? " (GPUs " + format_number_list(short_of_links) + " are short of links)"
               : "",
           loss),
       .action = "See `nvidia-smi nvlink --status`; have the GPUs reset, then the bridge "
                 "or the board reseated."},
      touched);
}

void peer_path_slow(Examination& exam) {
  std::vector<const Reading*> slow;
  const Reading* lead = exam.worst(is_peer);
  std::optional<double> ratio;
  std::string evidence;
  for (const Reading& reading : exam.readings) {
    if (!is_peer(reading) || reading.explained || !reading.info->gpu) continue;
    if (reading.loss) slow.push_back(&reading);
    // A direct copy that is much slower than the detour through the host needs no peer.
    const Reading* relayed = exam.find(
        "memcpy/peer_via_host" + reading.info->id.substr(reading.info->family.size()), reading);
    const double share = relayed ? reading.figure.speed() / relayed->figure.speed() : 1;
    if (share >= 0.6 || (lead != nullptr && lead->loss)) continue;
    slow.push_back(&reading);
    if (share >= ratio.value_or(1)) continue;
    lead = &reading;
    ratio = share;
    evidence =
        fmt::format("{} gave {}, {} of the {} of a copy through the host.",
                    case_title(reading.info->id), shown(reading), percent(share), shown(*relayed));
  }
  if (slow.empty()) return;
  if (lead->loss) evidence = describe_loss(*lead) + ", and no NVLink is known to be down.";
  exam.report({.cause = "peer_path_slow",
               .component = common_component(slow),
               .severity = lead->loss.value_or(Severity::warn),
               .lead = lead,
               .ratio = ratio,
               .evidence = evidence,
               .action = "Have ACS and the IOMMU's mode checked on the ports between the GPUs; "
                         "meanwhile try NCCL_P2P_DISABLE=1."},
              between_gpus);
}

}  // namespace nodegauge::analysis::rules
