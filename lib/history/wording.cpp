#include "history/wording.hpp"

#include <fmt/format.h>

#include <cmath>
#include <set>

#include "analysis/assessment.hpp"
#include "base/clock.hpp"

namespace nodegauge::history {
namespace {

bool rests_on_one_run(const Change& change) {
  return change.nodes.size() == 1 && change.events.front().shift->lasted == 1;
}

/// A loss fails once a second run, or a second node, has borne it out, as the limits of peers
/// would.
Severity severity_of(const Change& change) {
  constexpr double least_failure = 0.08;  // A guess.
  const Tolerance& tolerance = change.lead().info->tolerance;
  if (!change.falls() || change.until) return Severity::info;
  const bool grave = 1 - change.ratio() >= std::max(least_failure, tolerance.fail_floor);
  const bool steady = tolerance.quorum == 0 || change.lead().info->kind == Kind::collective;
  return grave && steady && !rests_on_one_run(change) && !change.component.is(id_key::peer)
             ? Severity::fail
             : Severity::warn;
}

std::string what_moved(const Change& change) {
  const Track& lead = change.lead();
  const bool up = lead.figure(change.after) > lead.figure(change.before);
  const bool of_one_part = !change.component.is_node() && change.nodes.size() == 1;
  std::set<Component> parts;
  for (const Event& event : change.events) {
    if (event.track->pool == lead.pool) parts.insert(event.track->info->component);
  }
  const bool of_many = change.nodes.size() == 1 && !of_one_part && parts.size() > 1 &&
                       lead.info->component.kind() != nullptr;
  return fmt::format(
      "{}{} {} from {} to {}, which is {} of the speed,",
      analysis::case_title(of_one_part ? lead.info->id.text() : lead.info->pool),
      of_many ? fmt::format(" of {} {}s", parts.size(), lead.info->component.kind()->noun) : "",
      change.drift ? (up ? "drifted up" : "drifted down") : (up ? "rose" : "fell"),
      lead.shown(change.before), lead.shown(change.after), analysis::percent(change.ratio()));
}

std::string when_it_moved(const Change& change) {
  const std::string since = date_text(change.since, change.last_before);
  if (change.drift) return "from about " + since;
  if (change.latest > change.since)
    return fmt::format("node by node from {} to {}", since, date_text(change.latest, change.since));
  return fmt::format("between the runs of {} and {}", date_text(change.last_before, change.since),
                     since);
}

std::string action_for(const Change& change) {
  if (!change.falls()) return {};
  if (change.blame == "card")
    return fmt::format("Have the card {} replaced, if it is still in use.", change.uuid);
  if (change.until) return {};
  if (change.blame == "slot")
    return "Have the slot checked: its riser, power and cooling. The card is sound.";
  if (rests_on_one_run(change)) return "Only the newest run shows it, so measure again first.";
  if (change.nodes.size() > 1) {
    return change.facts.empty() ? "Ask what changed for all of them then: a setting, the cooling, "
                                  "or a shared server."
                                : "Undo that change on one of them, and measure it again.";
  }
  if (!change.facts.empty())
    return "Undo that change, and measure again. `nodegauge compare` may name the cause.";
  return change.component.is(id_key::gpu) ? "`nodegauge compare` may name the cause. Swap the card "
                                            "with another to tell it from its slot."
                                          : "`nodegauge compare` may name the cause.";
}

}  // namespace

std::string date_text(std::int64_t time, std::int64_t near) {
  return format_utc(time, std::abs(time - near) < 2 * seconds_per_day ? "%F %H:%M" : "%F");
}

void describe(Change& change) {
  change.severity = severity_of(change);
  std::set<std::size_t> pools;
  for (const Event& event : change.events) pools.insert(event.track->pool);
  std::string& text = change.evidence = what_moved(change) + " " + when_it_moved(change);
  if (pools.size() > 1)
    text += fmt::format(", with {} more figure{}", pools.size() - 1, pools.size() == 2 ? "" : "s");
  text += change.facts.empty()
              ? ". No recorded fact changed then."
              : fmt::format(". Changed then: {}.", analysis::describe_changes(change.facts));
  if (change.until)
    text += fmt::format(" It was back from {}.", date_text(*change.until, change.since));
  if (!change.moves.empty()) text += " " + change.moves;
  change.action = action_for(change);
}

}  // namespace nodegauge::history
