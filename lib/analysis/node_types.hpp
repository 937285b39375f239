#pragma once

#include "analysis/fleet.hpp"

namespace nodegauge::analysis {

/// Groups a fleet's nodes by what they are meant to be, and finds each type's baseline.
void assign_types(Fleet& fleet, const Criteria& criteria);

}  // namespace nodegauge::analysis
