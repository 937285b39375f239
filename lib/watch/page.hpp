#pragma once

#include <string>

#include "watch/answer.hpp"

namespace nodegauge::watch {

/// A self-contained HTML page with the answer, the ranks, and charts of the tasks that tell most.
std::string page_of(const Explanation& explained);

}  // namespace nodegauge::watch
