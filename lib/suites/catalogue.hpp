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
extern const Suite network_suite;

/// In the order in which they run. The GPU suites follow each other, so that one process serves
/// them. Copies come first, while the other GPUs still idle, and the load that heats them last.
inline std::vector<const Suite*> all_suites() {
  return {&memcpy_suite,  &wake_suite,    &scaling_suite, &compute_suite,
          &network_suite, &storage_suite, &host_suite,    &feed_suite};
}

}  // namespace nodegauge::suites
