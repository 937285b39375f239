#pragma once

#include "history/history.hpp"

namespace nodegauge::history {

/// Sets a change's severity, evidence and action.
void describe(Change& change);

/// The day, and the time too where `near` lies within two days of it.
std::string date_text(std::int64_t time, std::int64_t near = 0);

}  // namespace nodegauge::history
