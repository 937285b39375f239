#pragma once

#include <string>
#include <vector>

#include "history/history.hpp"
#include "report/screen.hpp"

namespace nodegauge::report {

std::string history_text(const history::History& history, const TextStyle& style = {});
Value to_value(const history::History& history);
std::string history_html(const history::History& history);

// What the text and the page share.

/// "2 losses remain, on 51 of 200 nodes."
std::string history_headline(const history::History& history);
/// "10400 runs of 200 nodes, from 2026-01-05 to 2026-12-28."
std::string history_span(const history::History& history);
/// "gpu017 gpu:3", or "50 of 50 nodes of TYPE: gpu[001-050]".
std::string change_place(const history::History& history, const history::Change& change);
/// For each card that moved, came or went, its UUID and where it was.
std::vector<std::pair<std::string, std::string>> card_lines(const history::History& history);

std::vector<std::string> node_names(const history::History& history, const history::Change& change);

}  // namespace nodegauge::report
