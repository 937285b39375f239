#include <fmt/format.h>

#include <algorithm>
#include <map>
#include <numeric>
#include <set>

#include <nodegauge/version.hpp>

#include "analysis/host_list.hpp"
#include "base/number_list.hpp"
#include "base/statistics.hpp"
#include "base/text.hpp"
#include "report/chart.hpp"
#include "report/formats.hpp"
#include "report/node_states.hpp"
#include "report/overview.hpp"
#include "report/page.hpp"
#include "report/pair_matrix.hpp"
#include "report/table_script.hpp"
#include "report/type_charts.hpp"
#include "report/verdict_html.hpp"

namespace nodegauge::report {
namespace {

using analysis::Comparison;
using analysis::Headline;

// These keep the page under 5 MB for 10,000 nodes, however many of them are sick.
constexpr std::size_t most_page_columns = 20;
constexpr std::size_t most_types = 8;
constexpr std::size_t most_own_rows = 150;
constexpr std::size_t most_unbanded = 1000;
constexpr std::size_t most_bands = 40;
constexpr std::size_t most_marks = 30;
constexpr std::size_t most_node_charts = 6;

std::string types_section(const Comparison& comparison, const std::vector<std::size_t>& types,
                          const std::vector<Column>& columns) {
  std::string html = R"(<h2 id="types">Node types</h2>)";
  for (std::size_t number = 0; const Group& group : comparison.verdict.groups) {
    html += fmt::format(R"(<p><b>Type {}</b>: {}. {}: <span class="muted">{}</span></p>)", ++number,
                        html_text(group.type), counted(group.nodes.size(), "node"),
                        html_text(analysis::fold_hosts(group.nodes)));
  }
  html += R"(<div class="scroll"><table class="medians sortable"><thead><tr><th>Median</th>)";
  for (const std::size_t type : types) {
    html += fmt::format(R"(<th class="number" title="{}">Type {}</th>)",
                        html_text(comparison.fleet.types[type].name), type + 1);
  }
  html += "</tr></thead><tbody>";
  for (const Column& column : columns) {
    html += fmt::format("<tr><th>{}</th>", html_text(column.title));
    for (const std::size_t type : types) {
      const std::vector<double> values =
          values_in(comparison, comparison.fleet.types[type], column);
      html += fmt::format(R"(<td class="number">{}</td>)",
                          values.empty() ? "-" : column.format(median(values)));
    }
    html += "</tr>\n";
  }
  return html + "</tbody></table></div>";
}

std::string state_cell(NodeState state) {
  std::string words(to_string(state));
  std::ranges::replace(words, '_', ' ');
  const char* shade = state == NodeState::fail        ? "h3"
                      : state == NodeState::warn      ? "h2"
                      : state > NodeState::no_finding ? "gap"
                                                      : "";
  return fmt::format(R"(<td class="state {}" data-order="{}">{}</td>)", shade,
                     -static_cast<int>(state), words);
}

std::string heat_row(const Comparison& comparison, std::span<const std::size_t> nodes,
                     const std::vector<Column>& columns,
                     const std::map<std::string_view, NodeState>& states) {
  const auto name = [&](std::size_t node) { return html_text(comparison.fleet.nodes[node].name); };
  std::string html = "<tr><th>" + name(nodes.front());
  if (nodes.size() > 1) html += fmt::format(" &hellip; {} ({})", name(nodes.back()), nodes.size());
  NodeState state = NodeState::no_finding;
  std::set<int> types;
  for (const std::size_t node : nodes) {
    state = std::max(state, states.at(comparison.fleet.nodes[node].name));
    types.insert(static_cast<int>(comparison.fleet.nodes[node].type) + 1);
  }
  html += fmt::format("</th><td>{}</td>{}", format_number_list(types), state_cell(state));
  for (const Column& column : columns) {
    const Headline* worst = nullptr;
    for (const std::size_t node : nodes) {
      const Headline* figure = worst_in(comparison.headlines[node], column);
      if (figure != nullptr && (worst == nullptr || is_worse(*figure, *worst))) worst = figure;
    }
    if (worst == nullptr) {
      html += "<td></td>";
      continue;
    }
    const char* shade = worst->severity == Severity::fail   ? "h3"
                        : worst->severity == Severity::warn ? "h2"
                        : worst->ratio == 0                 ? ""
                        : worst->ratio < 0.9                ? "h1"
                                                            : "h0";
    // A finding may rest on other evidence than the share, and a figure may have no share.
    const bool in_words =
        worst->severity > Severity::info && (worst->ratio == 0 || worst->ratio > 0.96);
    html += fmt::format(R"(<td class="{}" title="{}">{}</td>)", shade, column.format(worst->value),
                        in_words           ? std::string(analysis::to_string(*worst->severity))
                        : worst->ratio > 0 ? fmt::format("{:.0f}", 100 * worst->ratio)
                                           : "&middot;");
  }
  return html + "</tr>\n";
}

/// The nodes with a warning or worse, worst first.
std::vector<std::size_t> suspects_of(const Comparison& comparison) {
  std::map<std::string_view, std::size_t> places;
  for (std::size_t i = 0; i < comparison.fleet.nodes.size(); ++i)
    places[comparison.fleet.nodes[i].name] = i;
  std::vector<std::size_t> suspects;
  for (const Finding& finding : comparison.verdict.findings) {
    if (finding.severity == Severity::info) continue;
    if (const auto place = places.extract(finding.node)) suspects.push_back(place.mapped());
  }
  return suspects;
}

std::string heat_section(const Comparison& comparison, std::vector<std::size_t> suspects,
                         const std::vector<Column>& columns) {
  suspects.resize(std::min(suspects.size(), most_own_rows));
  std::vector<std::size_t> others(comparison.fleet.nodes.size());
  std::iota(others.begin(), others.end(), 0);
  std::erase_if(others, [&](std::size_t node) { return std::ranges::count(suspects, node) > 0; });

  std::string html =
      R"(<h2 id="heat">Nodes by figure</h2><p class="muted">Per cent of the expected speed, for the slowest device. Red fails, orange is a warning, yellow is low but within the noise, a dot has no peer, and an empty cell no figure. Nodes with findings come first; a row for several nodes shows their worst. Click a heading to sort by it.</p><div class="scroll tall"><table class="heat wide sortable"><thead><tr class="turned"><th>Node</th><th>Type</th><th>State</th>)";
  const auto states = node_states(comparison.verdict);
  for (const Column& column : columns) html += fmt::format("<th>{}</th>", html_text(column.title));
  html += "</tr></thead><tbody>\n";
  for (const std::size_t& node : suspects)
    html += heat_row(comparison, {&node, 1}, columns, states);
  const std::size_t band =
      others.size() <= most_unbanded ? 1 : (others.size() + most_bands - 1) / most_bands;
  for (std::size_t first = 0; first < others.size(); first += band) {
    html += heat_row(comparison,
                     std::span(others).subspan(first, std::min(band, others.size() - first)),
                     columns, states);
  }
  return html + "</tbody></table></div>";
}

std::string distribution(const Comparison& comparison, const analysis::NodeType& type,
                         const Column& column) {
  std::vector<std::pair<const Headline*, std::size_t>> outliers;
  for (const std::size_t node : type.nodes) {
    for (const Headline& figure : comparison.headlines[node]) {
      if (figure.severity > Severity::info && column.holds(*figure.series))
        outliers.emplace_back(&figure, node);
    }
  }
  std::ranges::stable_sort(
      outliers, [](const auto& a, const auto& b) { return is_worse(*a.first, *b.first); });
  outliers.resize(std::min(outliers.size(), most_marks));
  const std::vector<double> values = values_in(comparison, type, column);
  if (values.size() < 2) return {};
  std::vector<Mark> marks;
  for (const auto& [figure, node] : outliers) {
    const Component& part = figure->series->info->component;
    marks.push_back({figure->value,
                     comparison.fleet.nodes[node].name + (part.is_node() ? "" : " " + part.text()),
                     std::string(analysis::to_string(*figure->severity))});
  }
  return histogram(column.title, values, marks, [&](double value) { return column.format(value); });
}

std::string grid(const std::string& heading, const std::string& figures) {
  if (figures.empty()) return {};
  return fmt::format(R"(<h3>{}</h3><div class="grid">{}</div>)", html_text(heading), figures);
}

}  // namespace

std::string comparison_html(const Comparison& comparison) {
  const analysis::Fleet& fleet = comparison.fleet;
  const std::vector<Column> columns = choose_columns(comparison, most_page_columns);
  const std::vector<std::size_t> suspects = suspects_of(comparison);
  std::vector<std::size_t> types(fleet.types.size());
  std::iota(types.begin(), types.end(), 0);
  std::ranges::stable_sort(types, std::greater(),
                           [&](std::size_t type) { return fleet.types[type].nodes.size(); });
  types.resize(std::min(types.size(), most_types));
  std::ranges::sort(types);

  std::string distributions;
  std::string curves;
  for (const std::size_t type : types) {
    std::string figures;
    for (const Column& column : columns)
      figures += distribution(comparison, fleet.types[type], column);
    distributions += grid(fleet.types[type].name, figures);
    curves += grid(fleet.types[type].name + ", medians", type_charts(comparison, type));
  }
  for (std::size_t i = 0; i < std::min(suspects.size(), most_node_charts) && fleet.nodes.size() > 1;
       ++i) {
    curves += grid(fleet.nodes[suspects[i]].name, node_charts(fleet, fleet.nodes[suspects[i]]));
  }

  const std::string title = headline(comparison.verdict);
  std::string body = fmt::format(
      R"(<h1>{}</h1><p class="muted">{} Compared by nodegauge {}.</p><nav><a href="#findings">Findings</a> {}<a href="#heat">Nodes by figure</a> <a href="#types">Node types</a> <a href="#spread">Distributions</a> {}</nav>)",
      html_text(title),
      html_text(coverage_line(comparison.verdict) + " " + dates_line(comparison.verdict)),
      version(), comparison.pairs.empty() ? "" : R"(<a href="#pairs">Node by node</a> )",
      curves.empty() ? "" : R"(<a href="#curves">Curves and matrices</a>)");
  body += findings_section(comparison.verdict) + unchecked_section(comparison.verdict);
  body += pairs_section(comparison) + heat_section(comparison, suspects, columns);
  body += types_section(comparison, types, columns);
  body += R"(<h2 id="spread">Distributions</h2>)";
  if (distributions.empty()) body += "<p>No type has two figures of a kind.</p>";
  if (types.size() < fleet.types.size()) {
    body += fmt::format(R"(<p class="muted">Figures are shown for the {} largest types.</p>)",
                        types.size());
  }
  body += distributions;
  if (!curves.empty()) body += R"(<h2 id="curves">Curves and matrices</h2>)" + curves;
  return html_page("nodegauge: " + title, body + std::string(table_script));
}

}  // namespace nodegauge::report
