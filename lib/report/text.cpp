#include "report/text.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <map>
#include <tuple>

#include "analysis/host_list.hpp"
#include "base/clock.hpp"
#include "base/statistics.hpp"
#include "base/text.hpp"
#include "report/batches.hpp"
#include "report/checks.hpp"
#include "report/node_screen.hpp"
#include "report/overview.hpp"
#include "report/pair_matrix.hpp"

namespace nodegauge::report {
namespace {

constexpr std::ptrdiff_t lines_for_findings = 21;
constexpr std::ptrdiff_t lines_for_unchecked = 4;
constexpr std::size_t most_figures = 10;
constexpr std::size_t most_columns = 5;
constexpr std::size_t most_unread = 3;
constexpr std::size_t least_for_titles = 30;

std::string title_line(const Batch& batch, const TextStyle& style) {
  const Finding& worst = *batch.front();
  std::string where = batch.size() > 1 ? analysis::fold_hosts(nodes_of(batch)) : worst.node;
  if (batch.size() > 1) {
    where = fmt::format("{} {} {}", batch.size(), worst.peer.empty() ? "times on" : "paths among",
                        where);
  } else if (worst.component != "node") {
    where += " " + worst.component + (worst.pci.empty() ? "" : " (" + worst.pci + ")");
  }
  std::string label(analysis::to_string(worst.severity));
  for (char& c : label) c = static_cast<char>(c - 'a' + 'A');
  const std::string status = worst.status.empty() ? "" : "  [" + worst.status + "]";
  return fmt::format(
      "{}  {}  {}{}\n", painted(label, colour_of(worst.severity), style),
      painted(printable(worst.cause), "1", style),
      fitted(where,
             screen_width - 8 - status.size() - std::min<std::size_t>(worst.cause.size(), 40),
             style),
      status);
}

std::string in_full(const Batch& batch, const TextStyle& style) {
  const Finding& worst = *batch.front();
  const std::string whose = batch.size() == 1 || !worst.peer.empty() ? ""
                            : worst.component == "node" ? worst.node + ": "
                                                        : worst.node + " " + worst.component + ": ";
  constexpr std::string_view indent = "      ";
  std::string evidence =
      fitted(whose + worst.evidence + " " + worst.history, 4 * screen_width, style);
  if (!worst.reference.empty())
    evidence += " Reference: " + fitted(worst.reference, 2 * screen_width, style);
  return title_line(batch, style) + wrapped(indent, evidence) +
         wrapped(indent, fitted("-> " + worst.action, 4 * screen_width, style));
}

/// One column of the table: its heading, and a cell for each figure.
struct Side {
  std::string heading;
  std::vector<std::pair<std::string, std::optional<Severity>>> cells;
};

/// The runs of one node, or a few nodes, or else the medians of the types.
std::vector<Side> sides_of(const analysis::Comparison& comparison,
                           const std::vector<Column>& columns,
                           const std::vector<const analysis::NodeType*>& types,
                           std::string& caption) {
  const analysis::Fleet& fleet = comparison.fleet;
  std::vector<Side> sides;
  const auto add = [&](std::string heading, const auto& value_in) {
    Side& side = sides.emplace_back(Side{std::move(heading)});
    for (const Column& column : columns) {
      const auto [value, severity] = value_in(column);
      side.cells.emplace_back(value > 0 ? column.format(value) : "-", severity);
    }
  };
  using Cell = std::pair<double, std::optional<Severity>>;
  if (fleet.nodes.size() == 1 && fleet.nodes.front().runs.size() > 1) {
    caption = "Median in each run, newest last";
    const auto& runs = fleet.nodes.front().runs;
    const bool same_day =
        runs.back()->started_seconds - runs.rbegin()[1]->started_seconds < seconds_per_day;
    for (std::size_t i = runs.size() - std::min(runs.size(), most_columns); i < runs.size(); ++i) {
      std::map<std::pair<std::string, Unit>, std::vector<double>> pools;
      for (const results::CaseResult& figure : runs[i]->figures()) {
        if (figure.ok()) pools[{fleet.info(figure).pool, figure.unit()}].push_back(figure.value());
      }
      add(runs[i]->started_seconds == 0
              ? fmt::format("run {}", i + 1)
              : format_utc(runs[i]->started_seconds, same_day ? "%m-%d %H:%M" : "%F"),
          [&](const Column& column) {
            const std::vector<double>& values = pools[{column.info->pool, column.unit}];
            return Cell(values.empty() ? 0 : median(values), std::nullopt);
          });
    }
  } else if (fleet.nodes.size() <= most_columns) {
    caption = "Slowest device of each node";
    for (std::size_t node = 0; node < fleet.nodes.size(); ++node) {
      add(fleet.nodes[node].name, [&](const Column& column) {
        const analysis::Headline* worst = worst_in(comparison.headlines[node], column);
        return worst != nullptr ? Cell(worst->value, worst->severity) : Cell();
      });
    }
  } else {
    caption = "Median of each type";
    for (const analysis::NodeType* type : types) {
      add(fmt::format("type {}", sides.size() + 1), [&](const Column& column) {
        const std::vector<double> values = values_in(comparison, *type, column);
        return Cell(values.empty() ? 0 : median(values), std::nullopt);
      });
    }
  }
  return sides;
}

std::string table_text(const std::string& caption, const std::vector<Column>& columns,
                       const std::vector<Side>& sides, const TextStyle& style) {
  std::size_t cell_width = 10;
  for (const Side& side : sides) {
    for (const auto& cell : side.cells) cell_width = std::max(cell_width, cell.first.size());
  }
  // Titles keep room for their words, and the sides that do not fit beside them go below.
  const std::size_t most_sides =
      std::max<std::size_t>(1, (screen_width - least_for_titles) / (cell_width + 2));
  if (!style.all && sides.size() > most_sides) {
    const auto cut = sides.begin() + static_cast<std::ptrdiff_t>(most_sides);
    return table_text(caption, columns, {sides.begin(), cut}, style) + "\n" +
           table_text(caption, columns, {cut, sides.end()}, style);
  }
  const std::size_t room = screen_width - 1 - (cell_width + 2) * std::min(sides.size(), most_sides);
  std::vector<std::string> lines{caption};
  for (const Column& column : columns) lines.push_back(fitted(column.title, room, style));
  const std::size_t first_width = std::ranges::max(lines, {}, &std::string::size).size() + 1;
  for (std::string& line : lines) line = fmt::format("{:<{}}", line, first_width);
  const std::size_t widest =
      std::max(cell_width + 2,
               (screen_width - std::min(first_width, screen_width)) / sides.size()) -
      2;
  for (const Side& side : sides) {
    const std::string heading = fitted(side.heading, widest, style);
    const std::size_t width = std::max(cell_width, heading.size());
    lines[0] += fmt::format(" {:>{}} ", heading, width);
    for (std::size_t i = 0; i < columns.size(); ++i) {
      const auto& [value, severity] = side.cells[i];
      const std::string cell = fmt::format(" {:>{}}", value, width);
      lines[i + 1] +=
          severity > Severity::info ? painted(cell + "!", colour_of(*severity), style) : cell + " ";
    }
  }
  std::string text;
  for (const std::string& line : lines)
    text += line.substr(0, line.find_last_not_of(' ') + 1) + "\n";
  return text;
}

}  // namespace

std::string_view colour_of(Severity severity) {
  return severity == Severity::fail ? "1;31" : severity == Severity::warn ? "1;33" : "36";
}

std::string findings_text(const std::vector<Finding>& findings, std::ptrdiff_t room,
                          const TextStyle& style) {
  std::string text;
  for (const Finding& finding : findings) {
    text += in_full({&finding}, style);
    if (!style.all && lines_in(text) > room) break;
  }
  if (style.all || lines_in(text) <= room) return text;

  std::vector<Batch> batches = batches_of(findings, Likeness::severity_and_status);
  std::ranges::stable_sort(batches, std::greater(),
                           [](const Batch& batch) { return batch.front()->severity; });
  text.clear();
  bool brief = false;
  for (std::size_t i = 0; i < batches.size() && lines_in(text) < room; ++i) {
    const std::string full = in_full(batches[i], style);
    const auto left = static_cast<std::ptrdiff_t>(batches.size() - i - 1);
    brief |= i > 0 && lines_in(text) + lines_in(full) + left > room;
    text += brief ? title_line(batches[i], style) : full;
  }
  return text +
         fmt::format("{} shows each of the {} findings.\n", style.flag_for_all, findings.size());
}

std::string fixed_text(const Verdict& verdict, const TextStyle& style) {
  constexpr std::string_view heading = "Fixed: ";
  std::string text;
  std::map<std::string_view, std::vector<std::string>> by_cause;
  for (const Finding& finding : verdict.fixed) {
    const std::string where = finding.component == "node" ? "" : " " + finding.component;
    by_cause[finding.cause].push_back(finding.node);
    text += wrapped(heading, fmt::format("{} on {}{}. {}", finding.cause, finding.node, where,
                                         finding.history));
  }
  constexpr std::ptrdiff_t most_lines = 3;
  if (style.all || lines_in(text) <= most_lines) return text;
  std::vector<std::string> causes;
  causes.reserve(by_cause.size());
  for (const auto& [cause, nodes] : by_cause)
    causes.push_back(fmt::format("{} on {}", cause, analysis::fold_hosts(nodes)));
  return wrapped(heading, fitted(join(causes, "; "), 2 * screen_width));
}

std::string unchecked_text(const Verdict& verdict, std::ptrdiff_t room, const TextStyle& style) {
  constexpr std::string_view heading = "Not checked: ";
  const std::string indent(heading.size(), ' ');
  // Two lines for an entry, less what wrapping wastes. A long list gives way to its reason.
  constexpr std::size_t longest = 2 * (screen_width - heading.size()) - 16;
  constexpr std::size_t least_for_what = 40;
  std::string text;
  for (std::size_t shown = 0; const Unchecked& entry : verdict.unchecked) {
    const std::string where = unchecked_nodes(verdict, entry);
    const std::string reason =
        fitted(entry.reason, longest - least_for_what, style) +
        (where.empty() ? "" : " (" + fitted(where, least_for_what, style) + ")");
    const std::size_t left = std::max(longest - std::min(longest, reason.size()), least_for_what);
    const std::string lines =
        wrapped(shown == 0 ? heading : indent, fitted(entry.what, left, style) + ": " + reason);
    if (!style.all && shown > 0 && lines_in(text) + lines_in(lines) > room) {
      return text + fmt::format("{}{} names {} more.\n", indent, style.flag_for_all,
                                verdict.unchecked.size() - shown);
    }
    text += lines;
    ++shown;
  }
  return text;
}

std::string coverage_text(const Verdict& verdict, const TextStyle& style) {
  std::string text;
  const std::size_t listed =
      style.all ? verdict.unread.size() : std::min(verdict.unread.size(), most_unread);
  for (std::size_t i = 0; i < listed; ++i) {
    text += printable(fmt::format("Not read in full: {}: {}", verdict.unread[i].file,
                                  verdict.unread[i].reason)) +
            "\n";
  }
  if (listed < verdict.unread.size()) {
    text += fmt::format("--all names {} more such files.\n", verdict.unread.size() - listed);
  }
  return text + wrapped("", coverage_line(verdict) + " " + dates_line(verdict));
}

std::string verdict_text(const Verdict& verdict, const TextStyle& style) {
  std::string text = painted(fitted(headline(verdict), screen_width, style), "1", style) + "\n";
  if (!verdict.findings.empty())
    text += "\n" + findings_text(verdict.findings, lines_for_findings, style) + "\n";
  return text + fixed_text(verdict, style) + unchecked_text(verdict, lines_for_unchecked, style) +
         coverage_text(verdict, style);
}

std::string comparison_text(const analysis::Comparison& comparison, const TextStyle& style) {
  const analysis::Fleet& fleet = comparison.fleet;
  const bool lone = is_lone_node(comparison);
  if (lone && (fleet.nodes.front().runs.size() == 1 || !fleet.nodes.front().described().ours))
    return node_screen(comparison, style);
  std::vector<const analysis::NodeType*> types;
  types.reserve(fleet.types.size());
  for (const analysis::NodeType& type : fleet.types) types.push_back(&type);
  std::ranges::stable_sort(types, std::greater(),
                           [](const auto* type) { return type->nodes.size(); });
  if (!style.all) types.resize(std::min(types.size(), most_columns));

  std::string text = (lone && style.all ? node_screen(comparison, style)
                                        : verdict_text(comparison.verdict, style)) +
                     (comparison.pairs.empty() ? "" : wrapped("", pairs_line(comparison))) + "\n";
  for (std::size_t i = 0; i < types.size(); ++i) {
    const Group& group = comparison.verdict.groups[types[i] - fleet.types.data()];
    text +=
        fitted(fmt::format("Type {}: {}, {}: {}", i + 1, group.type,
                           counted(group.nodes.size(), "node"), analysis::fold_hosts(group.nodes)),
               screen_width, style) +
        "\n";
  }
  if (types.size() < fleet.types.size()) {
    text += fmt::format("--all shows {} more types.\n", fleet.types.size() - types.size());
  }
  const std::vector<Column> columns =
      choose_columns(comparison, style.all ? SIZE_MAX : most_figures);
  if (columns.empty()) return text;
  std::string caption;
  const std::vector<Side> sides = sides_of(comparison, columns, types, caption);
  return text + "\n" + table_text(caption, columns, sides, style);
}

}  // namespace nodegauge::report
