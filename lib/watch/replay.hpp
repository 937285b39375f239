#pragma once

#include "watch/tally.hpp"

namespace nodegauge::watch {

/// Takes each point of a timeline for a sample. A file of release 0.1 has no tally of its own.
Tally replay(const Facts& timeline, const std::vector<WatchedGpu>& gpus);

}  // namespace nodegauge::watch
