#pragma once

#include "suites/suite.hpp"

// Each suite is defined in the file of its name.

namespace nodegauge::suites {

[[gnu::weak]] extern const Suite wake_suite;
[[gnu::weak]] extern const Suite memcpy_suite;
[[gnu::weak]] extern const Suite storage_suite;
[[gnu::weak]] extern const Suite host_suite;
[[gnu::weak]] extern const Suite scaling_suite;
[[gnu::weak]] extern const Suite feed_suite;
[[gnu::weak]] extern const Suite compute_suite;

}  // namespace nodegauge::suites
