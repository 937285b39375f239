#pragma once

#include <nodegauge/scaling.hpp>

namespace nodegauge::suites {

/// What the user set of every scaling case. The plan chooses the GPUs and the stage.
using ScalingOptions = ScalingRequest;

}  // namespace nodegauge::suites
