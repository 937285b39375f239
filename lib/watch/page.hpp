#pragma once

#include <string>

#include <nodegauge/facts.hpp>

namespace nodegauge::watch {

/// A self-contained HTML page with the summary and charts of a recording's JSON document.
std::string page_of(const Facts& document);

}  // namespace nodegauge::watch
