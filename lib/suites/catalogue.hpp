#pragma once

#include "suites/suite.hpp"

// Each suite is defined in the file of its name.

namespace nodegauge::suites {

extern const Suite wake_suite;
extern const Suite memcpy_suite;
extern const Suite storage_suite;
extern const Suite host_suite;
extern const Suite scaling_suite;
extern const Suite feed_suite;
extern const Suite compute_suite;

}  // namespace nodegauge::suites
