#include "report/pair_matrix.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <array>
#include <map>
#include <set>

#include "analysis/host_list.hpp"
#include "base/text.hpp"
#include "base/units.hpp"
#include "report/overview.hpp"
#include "report/page.hpp"

namespace nodegauge::report {
namespace {

using analysis::NodePair;
using analysis::PairOutcome;

constexpr std::size_t most_matrix_nodes = 48;

/// For each node, its bad pairs.
std::map<std::string_view, int> bad_pairs_of(const std::vector<NodePair>& pairs) {
  std::map<std::string_view, int> counts;
  for (const NodePair& pair : pairs) {
    for (const std::string* end : {&pair.first, &pair.second})
      counts[*end] += pair.outcome == PairOutcome::good ? 0 : 1;
  }
  return counts;
}

/// Of too many, those with the most bad pairs, each with its partners in them.
std::vector<std::string_view> matrix_nodes(const std::vector<NodePair>& pairs) {
  const auto counts = bad_pairs_of(pairs);
  std::vector<const NodePair*> ranked;
  ranked.reserve(pairs.size());
  for (const NodePair& pair : pairs) ranked.push_back(&pair);
  std::ranges::stable_sort(ranked, std::greater(), [&](const NodePair* pair) {
    return std::pair(pair->outcome != PairOutcome::good,
                     std::max(counts.at(pair->first), counts.at(pair->second)));
  });
  std::set<std::string_view> chosen;
  for (const NodePair* pair : ranked) {
    const bool adds_little = counts.size() > most_matrix_nodes &&
                             pair->outcome == PairOutcome::good &&
                             ranked.front()->outcome != PairOutcome::good;
    if (chosen.size() >= most_matrix_nodes || adds_little) break;
    chosen.insert({pair->first, pair->second});
  }
  std::vector<std::string_view> nodes(chosen.begin(), chosen.end());
  std::ranges::sort(nodes, analysis::host_before);
  return nodes;
}

std::string matrix_cell(const NodePair& pair) {
  const bool broken = pair.outcome > PairOutcome::slow;
  const char* shade = broken                                                    ? "h3"
                      : pair.outcome == PairOutcome::slow                       ? "h2"
                      : pair.ratio.value_or(1) < 0.9 || !pair.first_try.empty() ? "h1"
                                                                                : "h0";
  const std::string text = pair.outcome == PairOutcome::wrong_data      ? "wrong"
                           : pair.outcome == PairOutcome::failed        ? "fail"
                           : pair.outcome == PairOutcome::stopped_short ? "stop"
                           : pair.ratio ? fmt::format("{:.0f}", 100 * *pair.ratio)
                                        : "ran";
  return fmt::format(R"(<td class="{}" title="{}">{}</td>)", shade, html_text(pair.summary), text);
}

/// What a job on all of the good nodes can expect.
std::string whole_text(const analysis::Fleet& fleet) {
  std::string text;
  for (const analysis::FleetNode& node : fleet.nodes) {
    const results::Run* run = node.with_others();
    if (run == nullptr) continue;
    for (const results::CaseResult& figure : run->figures()) {
      const analysis::CaseInfo& info = fleet.info(figure);
      const auto nodes = info.id.number(id_key::nodes);
      if (!nodes || !figure.ok()) continue;
      const std::string_view transport = figure.text(evidence::nccl_transport);
      text += fmt::format(
          " All-reduce over the {} nodes that passed ({} GPUs) gave {} of bus bandwidth{}{}.",
          *nodes, info.count, format_si(figure.value(), "B/s"),
          transport.empty() ? "" : ", through ", transport);
    }
  }
  return text;
}

}  // namespace

std::string pairs_line(const analysis::Comparison& comparison) {
  static constexpr std::array words{std::pair(PairOutcome::slow, "slow"),
                                    std::pair(PairOutcome::failed, "failed"),
                                    std::pair(PairOutcome::stopped_short, "stopped short"),
                                    std::pair(PairOutcome::wrong_data, "with wrong data")};
  const std::vector<NodePair>& pairs = comparison.pairs;
  if (pairs.empty()) return {};
  std::vector<std::string> counts;
  for (const auto& [outcome, word] : words) {
    if (const auto count = std::ranges::count(pairs, outcome, &NodePair::outcome); count > 0)
      counts.push_back(fmt::format("{} {}", count, word));
  }
  const auto recovered = [](const NodePair& pair) {
    return pair.outcome == PairOutcome::good && !pair.first_try.empty();
  };
  if (const auto first = std::ranges::find_if(pairs, recovered); first != pairs.end()) {
    counts.push_back(fmt::format("{} good only on a second try (at first, {})",
                                 std::ranges::count_if(pairs, recovered), first->first_try));
  }
  const auto unjudged = std::ranges::count_if(
      pairs, [](const NodePair& pair) { return pair.outcome == PairOutcome::good && !pair.ratio; });
  if (unjudged > 0) counts.push_back(fmt::format("{} with no reference", unjudged));
  const std::size_t nodes = bad_pairs_of(pairs).size();
  return fmt::format(
      "Pairs: {} measured of the {} among {} nodes; {}.{}", pairs.size(), nodes * (nodes - 1) / 2,
      nodes, counts.empty() ? "none is bad" : join(counts, ", "), whole_text(comparison.fleet));
}

std::string pairs_section(const analysis::Comparison& comparison) {
  if (comparison.pairs.empty()) return {};
  const std::vector<std::string_view> nodes = matrix_nodes(comparison.pairs);
  std::map<std::pair<std::string_view, std::string_view>, const NodePair*> cells;
  for (const NodePair& pair : comparison.pairs)
    cells[{pair.first, pair.second}] = cells[{pair.second, pair.first}] = &pair;
  const bool partial = nodes.size() < bad_pairs_of(comparison.pairs).size();
  std::string html = fmt::format(
      R"(<h2 id="pairs">Node by node</h2><p>{}</p><p class="muted">Per cent of the expected speed, in each pair's slowest test. Orange is slow, and yellow low but within the noise, or good only on a second try. Red failed, stopped short or gave wrong data. An empty cell was not measured.{}</p><div class="scroll"><table class="heat matrix"><thead><tr class="turned"><th></th>)",
      html_text(pairs_line(comparison)),
      partial ? fmt::format(" Only {} are shown, those of bad pairs first.",
                            counted(nodes.size(), "node"))
              : "");
  for (const std::string_view node : nodes) html += fmt::format("<th>{}</th>", html_text(node));
  html += "</tr></thead><tbody>\n";
  for (const std::string_view row : nodes) {
    html += fmt::format("<tr><th>{}</th>", html_text(row));
    for (const std::string_view column : nodes) {
      const auto cell = cells.find({row, column});
      html += cell != cells.end() ? matrix_cell(*cell->second)
              : row == column     ? R"(<td class="self"></td>)"
                                  : "<td></td>";
    }
    html += "</tr>\n";
  }
  return html + "</tbody></table></div>";
}

}  // namespace nodegauge::report
