#include <fmt/format.h>

#include <algorithm>
#include <map>
#include <ranges>

#include <nodegauge/version.hpp>

#include "analysis/host_list.hpp"
#include "base/clock.hpp"
#include "base/statistics.hpp"
#include "history/wording.hpp"
#include "report/chart.hpp"
#include "report/history.hpp"
#include "report/overview.hpp"
#include "report/page.hpp"

namespace nodegauge::report {
namespace {

// These keep the page to a few MB, however long the history.
constexpr std::size_t most_charted_changes = 60;
constexpr std::size_t most_listed_changes = 2000;
constexpr std::size_t most_trend_types = 8;
constexpr std::size_t most_trends = 18;
constexpr std::int64_t most_trend_points = 200;

constexpr std::string_view history_style = R"css(
.change { display: grid; gap: 4px 16px; grid-template-columns: 1fr 420px; align-items: start; }
.change figure { background: none; padding: 0; } .day { white-space: nowrap; }
@media screen and (max-width: 800px) { .change { grid-template-columns: 1fr; } }
)css";

using Tracks = std::vector<const history::Track*>;

/// The median of some tracks in each round. Runs that lie closer together than a third of the usual
/// time between a node's runs are one.
Line trend_of(std::string name, const Tracks& tracks, bool dashed = false) {
  std::vector<std::pair<std::int64_t, double>> points;
  std::vector<double> gaps;
  for (const history::Track* track : tracks) {
    for (std::size_t i = 0; i < track->runs.size(); ++i) {
      points.emplace_back(track->time(i), track->logs[i]);
      if (i > 0) gaps.push_back(static_cast<double>(track->time(i) - track->time(i - 1)));
    }
  }
  Line line{.name = std::move(name), .dashed = dashed};
  if (points.empty()) return line;
  std::ranges::sort(points);
  const std::int64_t round =
      std::max(static_cast<std::int64_t>(median(gaps) / 3),
               (points.back().first - points.front().first) / most_trend_points);
  for (auto first = points.begin(); first != points.end();) {
    const auto last = std::find_if(
        first, points.end(), [&](const auto& point) { return point.first > first->first + round; });
    const auto logs = std::ranges::subrange(first, last) | std::views::values;
    line.points.emplace_back(static_cast<double>(first->first),
                             tracks.front()->figure(median({logs.begin(), logs.end()})));
    first = last;
  }
  return line;
}

Chart trend_chart(const history::History& history, const history::Track& any, std::string title) {
  const auto date = [&](double time) {
    return format_utc(static_cast<std::int64_t>(time),
                      history.last - history.first < 3 * seconds_per_day ? "%m-%d %H:%M" : "%F");
  };
  const auto figure = [&](double value) {
    return analysis::format_figure(any.info->id.family(), value, any.unit);
  };
  return {std::move(title), {.label = date, .zoomed = true}, {.label = figure, .zoomed = true}};
}

std::map<std::size_t, Tracks> pools_of(const history::History& history) {
  std::map<std::size_t, Tracks> pools;
  for (const std::vector<history::Track>& tracks : history.tracks) {
    for (const history::Track& track : tracks) pools[track.pool].push_back(&track);
  }
  return pools;
}

std::string change_chart(const history::History& history, const history::Change& change,
                         const Tracks& pool) {
  const history::Track& lead = change.lead();
  const bool shared = change.nodes.size() > 1;
  const bool one_track = !shared && !change.component.is_node();
  Tracks own;
  Tracks others;
  for (const history::Track* track : pool) {
    const bool is_own =
        one_track ? track == &lead : std::ranges::binary_search(change.nodes, track->node);
    (is_own ? own : others).push_back(track);
  }
  Chart chart = trend_chart(history, lead, analysis::case_title(lead.info->pool));
  chart.lines = {trend_of(shared ? "median of " + counted(change.nodes.size(), "node")
                                 : change_place(history, change),
                          own),
                 trend_of("median of the type's others", others, true)};
  chart.marks.push_back(static_cast<double>(change.since));
  if (change.until) chart.marks.push_back(static_cast<double>(*change.until));
  return line_chart(chart);
}

std::string change_badges(const history::Change& change) {
  return fmt::format(R"(<span class="badge {0}">{0}</span>{1})",
                     analysis::to_string(change.severity),
                     change.until ? R"( <span class="badge plain">over</span>)" : "");
}

std::string changes_section(const history::History& history,
                            const std::map<std::size_t, Tracks>& pools) {
  std::string html = R"(<h2 id="changes">Changes</h2>)";
  if (history.changes.empty()) html += "<p>None.</p>";
  for (const history::Change& change : history.changes | std::views::take(most_charted_changes)) {
    html += fmt::format(
        R"(<div class="card change {}"><div><p>{} <b>{}</b></p><p class="muted">{} of {:+.0f}% on {}{}</p><p>{}</p>{}</div>{}</div>)"
        "\n",
        analysis::to_string(change.severity), change_badges(change),
        html_text(change_place(history, change)), change.drift ? "A drift" : "A step",
        100 * (change.ratio() - 1), history::date_text(change.since),
        change.uuid.empty() ? "" : ", card " + html_text(change.uuid),
        html_with_code(change.evidence),
        change.action.empty() ? ""
                              : "<p><b>What to do:</b> " + html_with_code(change.action) + "</p>",
        change_chart(history, change, pools.at(change.lead().pool)));
  }
  if (history.changes.size() <= most_charted_changes) return html;
  html +=
      fmt::format(R"(<details class="card"><summary>{} more</summary><div class="scroll"><table>)",
                  history.changes.size() - most_charted_changes);
  for (const history::Change& change : history.changes | std::views::take(most_listed_changes) |
                                           std::views::drop(most_charted_changes)) {
    html += fmt::format(
        R"(<tr><td class="day">{}</td><td class="day">{}</td><td>{}</td><td>{}</td></tr>)"
        "\n",
        change_badges(change), history::date_text(change.since),
        html_text(change_place(history, change)), html_with_code(change.evidence));
  }
  return html + "</table></div>" +
         (history.changes.size() > most_listed_changes
              ? "<p><code>--format json</code> has all.</p>"
              : "") +
         "</details>";
}

std::string list_section(std::string_view id, std::string_view heading,
                         const std::vector<std::pair<std::string, std::string>>& entries) {
  constexpr std::size_t most_entries = 500;
  if (entries.empty()) return {};
  std::string html = fmt::format(R"(<h2 id="{}">{}</h2><ul>)", id, heading);
  for (const auto& [name, text] : entries | std::views::take(most_entries))
    html += fmt::format(R"(<li>{}: <span class="muted">{}</span></li>)", html_text(name),
                        html_with_code(text));
  if (entries.size() > most_entries) html += "<li><code>--format json</code> has all.</li>";
  return html + "</ul>\n";
}

/// One figure of each kind comes before a second of any.
std::string type_trends(const history::History& history, std::size_t type,
                        const std::map<std::size_t, Tracks>& pools) {
  std::map<Kind, std::vector<const Tracks*>> by_kind;
  for (const auto& [pool, tracks] : pools) {
    if (history.fleet.nodes[tracks.front()->node].type == type)
      by_kind[tracks.front()->info->kind].push_back(&tracks);
  }
  std::vector<std::pair<std::size_t, const Tracks*>> chosen;
  for (auto& [kind, own] : by_kind) {
    std::ranges::stable_sort(own, {}, [](const Tracks* tracks) {
      const analysis::CaseInfo& info = *tracks->front()->info;
      return std::tuple(info.memory == word::pageable, -info.count,
                        info.id.family().shown != Shown::as_first_headline);
    });
    for (std::size_t turn = 0; turn < own.size(); ++turn) chosen.emplace_back(turn, own[turn]);
  }
  std::ranges::stable_sort(chosen, {}, [](const auto& entry) { return entry.first; });
  chosen.resize(std::min(chosen.size(), most_trends));
  std::ranges::stable_sort(chosen, {},
                           [](const auto& entry) { return entry.second->front()->info->kind; });
  std::string charts;
  for (const auto& [turn, tracks] : chosen) {
    Chart chart =
        trend_chart(history, *tracks->front(), analysis::case_title(tracks->front()->info->pool));
    chart.lines = {trend_of("median", *tracks)};
    charts += line_chart(chart);
  }
  if (charts.empty()) return {};
  const analysis::NodeType& group = history.fleet.types[type];
  return fmt::format(R"(<h3>{}, {}</h3><div class="grid">{}</div>)", html_text(group.name),
                     counted(group.nodes.size(), "node"), charts);
}

}  // namespace

std::string history_html(const history::History& history) {
  const std::map<std::size_t, Tracks> pools = pools_of(history);
  const std::string title = history_headline(history);
  std::string body = fmt::format(
      R"(<h1>{}</h1><p class="muted">{} Traced by nodegauge {}. A fault that was always there, or costs no speed, shows only in <code>nodegauge compare</code>.</p>)",
      html_text(title), html_text(history_span(history)), version());
  body += changes_section(history, pools) +
          list_section("cards", "Cards that moved", card_lines(history));
  std::vector<std::pair<std::string, std::string>> unchecked;
  unchecked.reserve(history.unchecked.size());
  for (const Unchecked& entry : history.unchecked)
    unchecked.emplace_back(
        entry.what, fmt::format("{} ({})", entry.reason,
                                fitted(analysis::fold_hosts(entry.nodes), 4 * screen_width)));
  for (const UnreadFile& file : history.fleet.runs.unread)
    unchecked.emplace_back(file.file, file.reason);
  body += list_section("unchecked", "Not checked", unchecked);

  std::vector<std::size_t> types(history.fleet.types.size());
  std::ranges::generate(types, [next = std::size_t{0}]() mutable { return next++; });
  std::ranges::stable_sort(types, std::greater(), [&](std::size_t type) {
    return history.fleet.types[type].nodes.size();
  });
  std::string trends;
  for (const std::size_t type : types | std::views::take(most_trend_types))
    trends += type_trends(history, type, pools);
  if (!trends.empty())
    body += R"(<h2 id="trends">Trends</h2><p class="muted">The axes do not start at zero.</p>)" +
            trends;
  return html_page("nodegauge history: " + title, body, history_style);
}

}  // namespace nodegauge::report
