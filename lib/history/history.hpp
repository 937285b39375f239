#pragma once

#include <optional>
#include <string>
#include <vector>

#include "analysis/changed_facts.hpp"
#include "history/tracks.hpp"

// When figures changed, and what changed with them. docs/history.md has the method in words.

namespace nodegauge::history {

/// One change of speed: of a part, of a node, or of many nodes of a type at once.
struct Change {
  std::vector<std::size_t> nodes;  ///< Places in `Fleet::nodes`, all of one type.
  Component component;
  std::vector<Event> events;  ///< The one that shows it best comes first.

  bool drift = false;
  double before = 0;  ///< Levels of the first event's case.
  double after = 0;
  std::int64_t last_before = 0;       ///< The last run without it.
  std::int64_t since = 0;             ///< The first with it.
  std::int64_t latest = 0;            ///< Where nodes changed one after another, the last of those.
  std::optional<std::int64_t> until;  ///< The first run in which a loss was gone.
  std::vector<analysis::FactChange> facts;

  std::string uuid;   ///< Of a GPU's card at that time.
  std::string blame;  ///< "card" or "slot", where a move has told.
  std::string moves;  ///< What it told, as a sentence.

  Severity severity = Severity::info;
  std::string evidence;
  std::string action;

  const Track& lead() const { return *events.front().track; }
  bool falls() const { return after < before; }
  double ratio() const;
};

/// A card in a slot, from its first run there to its last.
struct Stay {
  std::string uuid;
  std::size_t node = 0;
  int gpu = 0;
  std::int64_t from = 0;
  std::int64_t to = 0;
};

struct History {
  Fleet fleet;
  std::vector<std::vector<Track>> tracks;  ///< For each node.
  std::vector<Change> changes;             ///< Worst first.
  std::vector<Stay> stays;  ///< Of the cards that moved, came or went, in order of time.
  std::vector<Unchecked> unchecked;
  std::int64_t first = 0;  ///< When the oldest run started.
  std::int64_t last = 0;
};

/// Throws `UsageError` if no node has two dated runs.
History trace(results::Runs runs, const analysis::Criteria& criteria = {});

}  // namespace nodegauge::history
