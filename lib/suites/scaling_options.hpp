#pragma once

namespace nodegauge::suites {

struct ScalingOptions {};

}  // namespace nodegauge::suites
