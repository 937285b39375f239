#include <fmt/format.h>

#include <algorithm>
#include <map>
#include <set>

#include "analysis/host_list.hpp"
#include "base/text.hpp"
#include "history/cards.hpp"
#include "history/wording.hpp"
#include "report/history.hpp"
#include "report/overview.hpp"
#include "report/text.hpp"

namespace nodegauge::report {
namespace {

using history::Change;
using history::date_text;
using history::History;

std::string change_title(const History& history, const Change& change, const TextStyle& style) {
  const char* word = change.severity == Severity::fail   ? "FAIL"
                     : change.severity == Severity::warn ? "WARN"
                                                         : "INFO";
  const std::string lead = fmt::format("{}  {:<5} {:>+4.0f}%  ", date_text(change.since),
                                       change.drift ? "drift" : "step", 100 * (change.ratio() - 1));
  const std::string over = change.until ? "  [over]" : "";
  return fmt::format(
      "{}  {}{}{}\n", painted(word, colour_of(change.severity), style), painted(lead, "1", style),
      fitted(change_place(history, change), screen_width - 6 - lead.size() - over.size(), style),
      over);
}

/// In full while the rest still fit in a line each.
std::string changes_text(const History& history, const TextStyle& style) {
  constexpr std::ptrdiff_t room = 34;
  constexpr std::ptrdiff_t always_in_full = 20;
  constexpr std::string_view indent = "      ";
  std::string text;
  bool brief = false;
  for (auto left = std::ssize(history.changes); const Change& change : history.changes) {
    if (!style.all && lines_in(text) >= room) break;
    std::string entry = change_title(history, change, style) +
                        wrapped(indent, fitted(change.evidence, 6 * screen_width, style));
    if (!change.action.empty()) entry += wrapped(indent, "-> " + change.action);
    --left;
    const std::ptrdiff_t lines = style.all ? 0 : lines_in(text) + lines_in(entry);
    brief |= lines > always_in_full && lines + left > room && !style.all;
    text += brief ? change_title(history, change, style) : entry;
  }
  return brief ? text + fmt::format("--all shows each of the {} changes in full.\n",
                                    history.changes.size())
               : text;
}

/// At most three entries, and a line for the rest.
std::string short_list(std::string_view heading, const std::vector<std::string>& entries,
                       const TextStyle& style) {
  const std::size_t shown = style.all ? entries.size() : std::min<std::size_t>(entries.size(), 3);
  const std::string indent(heading.size(), ' ');
  std::string text;
  for (std::size_t i = 0; i < shown; ++i)
    text += wrapped(i == 0 ? heading : indent, fitted(entries[i], 2 * screen_width - 40, style));
  return shown == entries.size()
             ? text
             : text + fmt::format("{}--all names {} more.\n", indent, entries.size() - shown);
}

}  // namespace

std::vector<std::string> node_names(const History& history, const Change& change) {
  std::vector<std::string> names;
  names.reserve(change.nodes.size());
  for (const std::size_t node : change.nodes) names.push_back(history.fleet.nodes[node].name);
  return names;
}

std::string history_headline(const History& history) {
  const analysis::Fleet& fleet = history.fleet;
  const std::string all =
      fleet.nodes.size() == 1 ? fleet.nodes.front().name : counted(fleet.nodes.size(), "node");
  std::set<std::size_t> nodes;
  std::size_t losses = 0;
  for (const Change& change : history.changes) {
    if (change.severity == Severity::info) continue;
    ++losses;
    nodes.insert(change.nodes.begin(), change.nodes.end());
  }
  if (losses > 0) {
    return fmt::format("{} on {}{}.",
                       losses == 1 ? "1 loss remains" : fmt::format("{} losses remain", losses),
                       fleet.nodes.size() == 1 ? "" : fmt::format("{} of ", nodes.size()), all);
  }
  const auto followed =
      std::ranges::count_if(history.tracks, [](const auto& tracks) { return !tracks.empty(); });
  if (followed == 0) return fmt::format("No verdict on {}: no figure was measured twice.", all);
  return fmt::format(
      "{} on {}{}.", history.changes.empty() ? "No change of speed found" : "No loss remains",
      followed < std::ssize(fleet.nodes) ? fmt::format("{} of ", followed) : "", all);
}

std::string history_span(const History& history) {
  std::size_t followed = 0;
  for (const auto& tracks : history.tracks) followed += tracks.size();
  return fmt::format("{} followed through {}, from {} to {}.", counted(followed, "figure"),
                     counted(history.fleet.runs.runs.size(), "run"),
                     date_text(history.first, history.last),
                     date_text(history.last, history.first));
}

std::string change_place(const History& history, const Change& change) {
  const std::string hosts = analysis::fold_hosts(node_names(history, change));
  const std::string part = change.component.is_node() ? "" : " " + change.component.text();
  if (change.nodes.size() == 1) return hosts + part;
  const analysis::NodeType& type =
      history.fleet.types[history.fleet.nodes[change.nodes.front()].type];
  return fmt::format("{}{}: {} of the {} nodes of {}", hosts, part, change.nodes.size(),
                     type.nodes.size(), type.name);
}

std::vector<std::pair<std::string, std::string>> card_lines(const History& history) {
  std::vector<std::pair<std::string, std::string>> lines;
  std::map<std::string_view, std::size_t> places;
  for (const history::Stay& stay : history.stays) {
    const auto [place, added] = places.try_emplace(stay.uuid, lines.size());
    if (added) lines.emplace_back(stay.uuid, "");
    lines[place->second].second +=
        fmt::format("{}{} {} to {}", added ? "" : ", ", history::slot_name(history.fleet, stay),
                    date_text(stay.from), date_text(stay.to));
  }
  return lines;
}

std::string history_text(const History& history, const TextStyle& style) {
  std::string text =
      painted(fitted(history_headline(history), screen_width, style), "1", style) + "\n";
  if (!history.changes.empty()) text += "\n" + changes_text(history, style) + "\n";
  std::vector<std::string> cards;
  for (const auto& [uuid, stays] : card_lines(history))
    cards.push_back(fmt::format("{}: {}", uuid, stays));
  std::vector<std::string> unchecked;
  unchecked.reserve(history.unchecked.size());
  for (const Unchecked& entry : history.unchecked)
    unchecked.push_back(
        fmt::format("{}: {} ({})", entry.what, entry.reason, analysis::fold_hosts(entry.nodes)));
  std::vector<std::string> unread;
  unread.reserve(history.fleet.runs.unread.size());
  for (const UnreadFile& file : history.fleet.runs.unread)
    unread.push_back(file.file + ": " + file.reason);
  return text + short_list("Cards moved: ", cards, style) +
         short_list("Not checked: ", unchecked, style) +
         short_list("Not read in full: ", unread, style) + history_span(history) +
         "\nA fault that was always there, or costs no speed, shows only in `nodegauge compare`.\n";
}

}  // namespace nodegauge::report
