#pragma once

#include <simdjson.h>

#include <string>

#include <nodegauge/facts.hpp>

namespace nodegauge {

/// One value of a document that is being read, `depth` levels down, with the rules of `parse_json`.
/// Throws `simdjson::simdjson_error`.
Value read_value(simdjson::ondemand::value value, int depth);

/// What is wrong with a document, in words for whoever wrote it.
std::string json_problem(const simdjson::simdjson_error& error);

}  // namespace nodegauge
