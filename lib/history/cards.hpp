#pragma once

#include <vector>

#include "history/history.hpp"

// A GPU is followed by its UUID, which tells a bad card from a bad slot.

namespace nodegauge::history {

/// Of the cards that moved, came or went, in order of time.
std::vector<Stay> stays_of(const Fleet& fleet);

/// Sets the `uuid`, `blame` and `moves` of a change of one GPU.
void follow_card(const History& history, Change& change);

/// "gpu017 gpu:3".
std::string slot_name(const Fleet& fleet, const Stay& stay);

}  // namespace nodegauge::history
