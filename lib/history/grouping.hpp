#pragma once

#include <vector>

#include "history/history.hpp"

// One cause moves many figures, and gives one change.

namespace nodegauge::history {

/// Takes the events that most nodes of a type share, in time or in a changed fact, out of `events`,
/// which are all of that type.
std::vector<Change> take_shared_changes(const History& history, const analysis::NodeType& type,
                                        std::vector<Event>& events);

/// Of the events of one node.
std::vector<Change> node_changes(const analysis::FleetNode& node, std::vector<Event> events);

/// Whether `first` shows a change better: a steady figure of one part, far outside its noise.
bool shows_better(const Event& first, const Event& second);

}  // namespace nodegauge::history
