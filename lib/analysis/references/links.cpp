// What the links to and between GPUs lead one to expect.

#include <algorithm>

#include "analysis/references/providers.hpp"
#include "analysis/wiring.hpp"
#include "base/units.hpp"
#include "schema/hardware.hpp"

namespace nodegauge::analysis {
namespace {

/// Published copies between two A100 or two H100 reach 0.83 to 0.91 of their links' rate.
constexpr double healthy_nvlink_share = 0.83;

/// Whether a GPU should reach each of the node's others over NVLink, as on SXM boards since A100.
bool is_on_a_board(const NodeFigures& node, const Gpu& gpu) {
  const GpuPart* part = node.fleet.part(gpu);
  constexpr int most_in_a_cube_mesh = 6;
  return part != nullptr && part->nvlinks > most_in_a_cube_mesh && gpu.mig != true &&
         gpu.confidential != true;
}

bool is_fully_linked(const NodeFigures& node, const Gpu& gpu) {
  return is_on_a_board(node, gpu) && gpu.nvlinks_active > 0;
}

/// Boards of eight join their GPUs through switches, which give any pair all links. On others the
/// links are dealt out, and a guest may be shown only part of a board of four.
bool has_switches(const Run& run) { return gpus_installed(run) >= 8; }

double links_dealt_out(const Assessment& reading, int links) {
  return std::max(1, links / std::max(3, gpus_installed(reading.run()) - 1));
}

/// Bridges and cube meshes join only some pairs, so a GPU's links show only in its best one.
bool is_best_of_all_pairs(const NodeFigures& node, const Assessment& copy) {
  int partners = 0;
  for (const Assessment& other : node.readings) {
    if (other.gpu != copy.gpu || other.series->pool != copy.series->pool) continue;
    if (other.figure.speed() > copy.figure.speed()) return false;
    ++partners;
  }
  return partners == gpus_installed(copy.run()) - 1;
}

std::optional<Expectation> published_all_reduce(const GpuPart& part, const Assessment& reading,
                                                double bytes) {
  // Without its switches' own sums an H200 node gives 0.76 of the published rate. Both are guesses.
  constexpr double warn = 0.55;
  constexpr double fail = 0.3;
  std::optional<Expectation> published;
  for (const PublishedAllReduce& size : part.all_reduce) {
    if (size.gpus == reading.info->count && size.bytes <= bytes && has_switches(reading.run()))
      published = {&part.basis, size.bus_rate, warn, fail};
  }
  return published;
}

}  // namespace

double beside_latency(const Assessment& copy, double rate) {
  constexpr double latency = 10e-6;  // Seconds. A guess.
  const double bytes = copy.figure.param(param::bytes).value_or(copy.info->bytes);
  return bytes > 0 ? bytes / (bytes + latency * rate) : 1;
}

std::optional<Expectation> from_link(const NodeFigures& /*node*/, const Assessment& reading) {
  static constexpr Basis basis{Reference::ceiling, "a healthy link's",
                               "derived from the PCIe link's generation and width"};
  // Of a healthy link's rate. Guesses, which lie above the half that is left when lanes are lost.
  constexpr double warn = 0.68;
  constexpr double fail = 0.6;

  if (!is_one_way_fill(reading) || reading.info->place != word::local || reading.gpu->mig == true)
    return std::nullopt;
  if (reading.figure.param(param::bytes).value_or(large_copy_bytes) < large_copy_bytes)
    return std::nullopt;
  const auto wired = wired_link(reading);
  const auto line = wired ? wired->line_rate() : trained_line_rate(reading);
  if (!line) return std::nullopt;
  // A guest is not always told the truth about its link.
  return Expectation{&basis, *line * healthy_link_share, warn,
                     reading.run().node.is_virtual == true ? 0 : fail};
}

std::optional<Expectation> from_any_host_link(const NodeFigures& node, const Assessment& reading) {
  // All guesses. One core stages a pageable copy, and POWER9 has the slowest NVLink to a host.
  constexpr double least_pageable = 0.5e9;
  constexpr double share_of_pinned = 0.1;
  constexpr double least_over_nvlink = 15e9;

  const CaseInfo& info = *reading.info;
  if (info.kind != Kind::host_copy || reading.gpu == nullptr) return std::nullopt;
  const bool far = info.place == word::remote && is_one_way_fill(reading);
  if (!info.headline && !far) return std::nullopt;
  const bool over_nvlink = reading.gpu->host_link == "nvlink";
  if (info.memory != word::pageable && !far) {
    if (!over_nvlink || reading.gpu->mig == true) return std::nullopt;
    return at_least(least_over_nvlink);
  }
  const double pinned = over_nvlink ? least_over_nvlink : node.copies_of(*reading.gpu);
  return at_least(far ? share_of_pinned * pinned
                      : std::min(least_pageable, share_of_pinned * pinned));
}

std::optional<Expectation> from_peer_path(const NodeFigures& node, const Assessment& reading) {
  static constexpr Basis switched{Reference::ceiling, "healthy links'",
                                  "derived from the active NVLinks"};
  static constexpr Basis dealt_out{Reference::ceiling, "the least expected",
                                   "derived from the active NVLinks, shared among its partners",
                                   true};
  // All guesses. Across sockets, healthy pairs keep half of a copy from the host.
  constexpr double warn = 0.65;
  constexpr double fail = 0.4;
  constexpr double least_over_pcie = 0.15;

  const CaseInfo& info = *reading.info;
  const bool large = reading.run().imported() ? !reading.figure.param(param::small_buffer)
                                              : info.bytes >= large_copy_bytes;
  if (info.kind != Kind::peer_copy || !info.plain || !large || reading.gpu == nullptr ||
      !info.other_gpu)
    return std::nullopt;
  const Gpu& from = *reading.gpu;
  const Gpu* to = reading.run().node.find_gpu(GpuIndex(*info.other_gpu));
  if (to == nullptr) return std::nullopt;
  const int links = std::min(from.nvlinks_active, to->nvlinks_active).value_or(0);
  const double per_link =
      healthy_nvlink_share * nvlink_rate(parse_capability(from.compute_capability));
  const bool linked = is_fully_linked(node, from) && is_fully_linked(node, *to);
  if (linked && has_switches(reading.run())) {
    const double leeway = beside_latency(reading, links * per_link);
    return Expectation{&switched, links * per_link, warn * leeway, fail * leeway};
  }
  if (links == 0 && has_switches(reading.run()) && is_on_a_board(node, from) &&
      is_on_a_board(node, *to)) {
    const GpuPart& part = *node.fleet.part(from);
    const double rate = *part.nvlinks * per_link;
    return Expectation{&part.basis, rate, warn * beside_latency(reading, rate)};
  }
  if (linked || (links > 0 && is_best_of_all_pairs(node, reading)))
    return Expectation{&dealt_out, warn * per_link * links_dealt_out(reading, links), 1};
  return at_least(least_over_pcie * std::min(node.copies_of(from), node.copies_of(*to)));
}

std::optional<Expectation> from_all_reduce(const NodeFigures& node, const Assessment& reading) {
  // All guesses. A small buffer measures latency, and only a crawl says anything there.
  constexpr double least_over_nvlink = 0.3;
  constexpr double least_over_pcie = 0.04;
  constexpr double least_telling_bytes = 128 * mib;
  constexpr double crawl = 5e6;

  if (!reading.info->is(family::all_reduce) || !reading.info->headline) return std::nullopt;
  const std::vector<const Gpu*> gpus = gpus_of(reading);
  const double bytes = reading.figure.param(param::batch_bytes).value_or(reading.info->bytes);
  if (gpus.empty() || bytes < least_telling_bytes) return at_least(crawl);
  const Gpu& first = *gpus.front();
  if (!std::ranges::all_of(gpus, [&](const Gpu* gpu) { return is_fully_linked(node, *gpu); })) {
    double slowest = node.copies_of(first);
    for (const Gpu* gpu : gpus) slowest = std::min(slowest, node.copies_of(*gpu));
    return at_least(std::max(crawl, least_over_pcie * slowest));
  }
  if (const auto published = published_all_reduce(*node.fleet.part(first), reading, bytes))
    return published;
  return at_least(least_over_nvlink * links_dealt_out(reading, *first.nvlinks_active) *
                  nvlink_rate(parse_capability(first.compute_capability)));
}

/// The published rates are those of a sum over the GPUs of one whole board.
std::optional<Expectation> from_published_sweep(const NodeFigures& node,
                                                const Assessment& reading) {
  const CaseInfo& info = *reading.info;
  const std::vector<Gpu>& gpus = reading.run().node.gpus;
  if (!info.is(family::nccl_all_reduce) || !info.judged || !info.peer.empty() ||
      info.id[id_key::op] || reading.figure.param(param::groups) ||
      reading.figure.unit() != Unit::bytes || std::ssize(gpus) != info.count)
    return std::nullopt;
  const GpuPart* part = node.fleet.part(gpus.front());
  return part != nullptr ? published_all_reduce(*part, reading, info.bytes) : std::nullopt;
}

}  // namespace nodegauge::analysis
