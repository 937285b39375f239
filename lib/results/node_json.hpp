#pragma once

#include <nodegauge/facts.hpp>
#include <nodegauge/node.hpp>

namespace nodegauge::results {

/// The `node` object of a result file. What is unknown is left out.
Value to_value(const Node& node);

/// A field that is missing, or of the wrong kind, stays unknown.
Node node_from(const Value& value);

}  // namespace nodegauge::results
