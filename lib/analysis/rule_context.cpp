#include "analysis/rule_context.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <cmath>
#include <map>
#include <set>
#include <tuple>

#include "analysis/causes/table.hpp"
#include "schema/errors.hpp"

namespace nodegauge::analysis {

RuleContext::RuleContext(const Fleet& whole, const SeriesTable& series, std::size_t place)
    : fleet(whole),
      node(fleet.nodes[place]),
      type(fleet.types[node.type]),
      table(series),
      gpus(node.gpus()),
      readings(assess(fleet, series, place, cached)),
      gaps(open_gaps(node)) {
  const auto has_peer = [](const Assessment& reading) { return !reading.info->peer.empty(); };
  std::ranges::copy_if(readings, std::back_inserter(with_peers), has_peer);
  std::erase_if(readings, has_peer);
  const auto of_several = [](const CaseResult& gap) {
    const bool went_wrong = gap.status() != Status::skipped || gap.error() == errors::nccl_setup;
    return gap.run().origin.nodes > 1 || (gap.run().between_nodes() && went_wrong);
  };
  std::ranges::copy_if(gaps, std::back_inserter(shared_gaps), of_several);
  std::erase_if(gaps, of_several);

  // A link is judged on the run that last copied across it, which need not be the newest run.
  for (const Run* run : node.runs) {
    if (node.runs.size() == 1) break;
    for (const Assessment& reading : readings) {
      if (&reading.run() != run || reading.gpu == nullptr || !reading.info->fills_link()) continue;
      if (const auto own = std::ranges::find(gpus, reading.gpu->index, &Gpu::index);
          own != gpus.end())
        *own = reading.gpu;
    }
  }
}

void RuleContext::apply_rules() {
  for (const Cause* each : cause::table) {
    current_ = each;
    if (each->rule != nullptr &&
        (!each->needs_loss || std::ranges::any_of(readings, &Assessment::open)))
      each->rule(*this);
  }
  merge_across_gpus();
}

const Assessment* RuleContext::worst(const Which& which) const {
  // A steady and simple case shows a loss best. The ratio is rounded, so that the last bit of a
  // figure does not choose.
  const auto weight = [](const Assessment& reading) {
    return std::tuple(reading.info->tolerance.quorum == 0, reading.loss,
                      reading.info->kind == Kind::bulk_read, reading.info->kind != Kind::scaling,
                      -std::round(reading.ratio * 1e6));
  };
  const Assessment* found = nullptr;
  for (const Assessment& reading : readings) {
    if (reading.open() && which(reading) && (!found || weight(reading) > weight(*found))) {
      found = &reading;
    }
  }
  return found;
}

void RuleContext::report(Diagnosis diagnosis, const Which& explains) {
  const Cause& cause = diagnosis.cause != nullptr ? *diagnosis.cause : *current_;
  if (diagnosis.action.empty()) diagnosis.action = cause.remedy;
  Finding finding{.node = node.name,
                  .component = diagnosis.component.text(),
                  .severity = diagnosis.severity,
                  .cause = std::string(cause.id),
                  .ratio = diagnosis.ratio,
                  .cases = std::move(diagnosis.cases),
                  .evidence = std::move(diagnosis.evidence),
                  .action = std::move(diagnosis.action)};
  for (const Gpu* gpu : gpus) {
    if (gpu_component(*gpu) == diagnosis.component) {
      finding.pci = gpu->pci;
      finding.uuid = gpu->uuid;
    }
  }
  finding.reference = diagnosis.basis != nullptr ? diagnosis.basis->source : diagnosis.reference;
  if (const Assessment* lead = diagnosis.lead) {
    if (finding.reference.empty() && lead->loss) finding.reference = lead->basis->source;
    finding.ratio = finding.ratio.value_or(lead->ratio);
    finding.cases.insert(finding.cases.begin(), lead->info->id.text());
  }
  if (finding.ratio) finding.ratio = std::round(*finding.ratio * 1e4) / 1e4;

  constexpr double visibly_slow = 0.9;  // A guess. It decides only which cases are listed.
  const std::set<std::string> named(finding.cases.begin(), finding.cases.end());
  for (Assessment& reading : readings) {
    const bool leads = &reading == diagnosis.lead;
    if (reading.explained || !(leads || (explains && explains(reading)))) continue;
    const bool by_ceiling = reading.reference == Reference::ceiling;
    if (leads && diagnosis.basis != nullptr && finding.severity > Severity::info)
      reading.alone = {diagnosis.basis, *finding.ratio, finding.severity};
    // What all nodes share by design cannot be why this one is slower than they are.
    if (finding.severity == Severity::info && !(by_ceiling && reading.loss)) continue;
    reading.explained = true;
    const double beyond_noise = std::min(visibly_slow, 1 - reading.info->tolerance.warn_floor);
    if (!leads && !reading.loss && (by_ceiling || reading.ratio > beyond_noise)) continue;
    if (is_of_waking(*reading.info) && cause.area != area::idle &&
        (diagnosis.lead == nullptr || !is_of_waking(*diagnosis.lead->info)))
      continue;
    reading.shown = finding.severity;
    if (!named.contains(reading.info->id.text())) finding.cases.push_back(reading.info->id.text());
  }
  findings.push_back(std::move(finding));
}

/// The same loss with the same cause on every GPU is one fault of the node.
void RuleContext::merge_across_gpus() {
  const auto of_a_gpu = [](const Finding& finding) {
    return Component::parse(finding.component)->is(id_key::gpu);
  };
  std::map<std::string, std::vector<Finding>> by_cause;
  for (const Finding& finding : findings) {
    if (of_a_gpu(finding) && find_cause(finding.cause)->merge != Cause::Merge::never) {
      by_cause[finding.cause].push_back(finding);
    }
  }
  if (by_cause.empty()) return;
  // Another program's file names its GPUs only in its cases.
  std::set<int> indices;
  for (const Gpu* gpu : gpus) indices.insert(gpu->index.value);
  if (indices.empty()) {
    for (const Assessment& reading : readings) {
      if (reading.info->gpu) indices.insert(*reading.info->gpu);
    }
  }
  for (auto& [cause, alike] : by_cause) {
    if (alike.size() < 2 || alike.size() != indices.size()) continue;
    std::ranges::stable_sort(alike, {}, &Finding::ratio);
    constexpr double like_loss = 0.7;  // A guess.
    const bool by_degree = find_cause(cause)->merge == Cause::Merge::if_losses_are_alike;
    const auto is_of_another_kind = [&, &first = alike.front()](const Finding& other) {
      return CaseId(other.cases.front()).family().kind != CaseId(first.cases.front()).family().kind;
    };
    if (by_degree && (*alike.front().ratio < like_loss * *alike.back().ratio ||
                      std::ranges::any_of(alike, is_of_another_kind)))
      continue;

    Finding merged = alike.front();
    merged.evidence = fmt::format("{} GPUs show it; on {}, {}",
                                  alike.size() == 2 ? "both" : fmt::format("all {}", alike.size()),
                                  merged.component, merged.evidence);
    merged.component = Component().text();
    merged.pci.clear();
    merged.uuid.clear();
    for (std::size_t i = 1; i < alike.size(); ++i) {
      merged.severity = std::max(merged.severity, alike[i].severity);
      merged.cases.insert(merged.cases.end(), alike[i].cases.begin(), alike[i].cases.end());
    }
    std::erase_if(findings, [&](const Finding& finding) {
      return finding.cause == merged.cause && of_a_gpu(finding);
    });
    findings.push_back(std::move(merged));
  }
}

bool between_gpus(const Assessment& reading) {
  const CaseInfo& info = *reading.info;
  return info.kind == Kind::peer_copy || info.kind == Kind::collective ||
         info.is(family::all_reduce) || (info.kind == Kind::scaling && info.id[id_key::sync]);
}

Which on_gpu(int index) {
  return [index](const Assessment& reading) {
    const CaseInfo& info = *reading.info;
    if (info.gpu) return info.involves(index);
    return info.kind == Kind::collective ||
           (info.kind == Kind::scaling && !info.is(family::host_stage));
  };
}

}  // namespace nodegauge::analysis
