#include "analysis/examination.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <cmath>
#include <set>
#include <tuple>

namespace nodegauge::analysis {

Examination::Examination(const Fleet& fleet, const SeriesTable& series, std::size_t place)
    : node(fleet.nodes[place]),
      type(fleet.types[node.type]),
      table(series),
      gpus(node.gpus()),
      readings(take_readings(fleet, series, place)),
      gaps(open_gaps(node)) {
  const std::vector<Figure> figures = latest_figures(node);
  for (std::size_t i = 0; i < figures.size(); ++i) {
    if (series.places[place][i] == SeriesTable::not_comparable) cached.push_back(figures[i]);
  }
  std::ranges::sort(cached, {}, &Figure::id);

  // A link is judged on the run that last copied across it, which need not be the newest run.
  for (const Run* run : node.runs) {
    if (node.runs.size() == 1) break;
    for (const Reading& reading : readings) {
      if (&reading.run() != run || reading.gpu == nullptr || !reading.info->fills_link()) continue;
      *std::ranges::find(gpus, reading.gpu->index, &Gpu::index) = reading.gpu;
    }
  }
}

const Reading* Examination::worst(const Which& which) const {
  // A steady and simple case shows a loss best. The ratio is rounded, so that the last bit of a
  // figure does not choose.
  const auto weight = [](const Reading& reading) {
    return std::tuple(reading.info->tolerance.quorum == 0, reading.loss,
                      reading.info->kind == Kind::bulk_read, reading.info->kind != Kind::scaling,
                      -std::round(reading.ratio * 1e6));
  };
  const Reading* found = nullptr;
  for (const Reading& reading : readings) {
    if (reading.open() && which(reading) && (!found || weight(reading) > weight(*found))) {
      found = &reading;
    }
  }
  return found;
}

void Examination::report(Diagnosis diagnosis, const Which& explains) {
  Finding finding{.node = node.name,
                  .component = std::move(diagnosis.component),
                  .severity = diagnosis.severity,
                  .cause = std::move(diagnosis.cause),
                  .ratio = diagnosis.ratio,
                  .cases = std::move(diagnosis.cases),
                  .evidence = std::move(diagnosis.evidence),
                  .action = std::move(diagnosis.action)};
  for (const Gpu* gpu : gpus) {
    if (gpu_component(*gpu) == finding.component) {
      finding.pci = gpu->pci;
      finding.uuid = gpu->uuid;
    }
  }
  if (const Reading* lead = diagnosis.lead) {
    finding.ratio = finding.ratio.value_or(lead->ratio);
    finding.history = history_of(*lead, *finding.ratio);
    finding.cases.insert(finding.cases.begin(), lead->info->id);
  }
  if (finding.ratio) finding.ratio = std::round(*finding.ratio * 1e4) / 1e4;

  constexpr double visibly_slow = 0.9;
  const std::set<std::string> named(finding.cases.begin(), finding.cases.end());
  for (Reading& reading : readings) {
    const bool leads = &reading == diagnosis.lead;
    if (reading.explained || !(leads || (explains && explains(reading)))) continue;
    const bool by_ceiling = reading.reference == Reference::ceiling;
    // What all nodes share by design cannot be why this one is slower than they are.
    if (finding.severity == Severity::info && !(by_ceiling && reading.loss)) continue;
    reading.explained = true;
    if (!leads && !reading.loss && (by_ceiling || reading.ratio > visibly_slow)) continue;
    reading.shown = finding.severity;
    if (!named.contains(reading.info->id)) finding.cases.push_back(reading.info->id);
  }
  findings.push_back(std::move(finding));
}

std::string Examination::history_of(const Reading& lead, double ratio) const {
  const auto earlier = earlier_figure(node, lead.figure);
  if (!earlier || ratio >= 1) return {};
  // Whichever the earlier figure was nearer to: today's, or the expected one.
  const bool was_slow = earlier->speed() < lead.figure.speed() / std::sqrt(ratio);
  const std::string& when = earlier->run().started;
  return fmt::format("{}: {} in the run {}.", was_slow ? "It was there before" : "It is new",
                     shown(lead, earlier->speed()), when.empty() ? "before" : "of " + when);
}

std::string gpu_component(const Gpu& gpu) { return fmt::format("gpu:{}", gpu.index.value); }

Which on_gpu(int index) {
  return [index](const Reading& reading) {
    const CaseInfo& info = *reading.info;
    if (info.gpu) return info.involves(index);
    return info.kind == Kind::scaling && info.family != "scaling/host";
  };
}

}  // namespace nodegauge::analysis
