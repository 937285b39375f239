#pragma once

#include <vector>

#include "watch/sample.hpp"

namespace nodegauge::watch {

/// Sorts a sample's processes into ranks. A rank is led by a process that is on a GPU or, where the
/// driver names none, by the one to which the innermost launcher gave that number.
std::vector<RankSample> find_ranks(const Sample& sample);

}  // namespace nodegauge::watch
