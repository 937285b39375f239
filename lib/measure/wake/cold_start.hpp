#pragma once

#include <string>
#include <vector>

namespace nodegauge::measure {

/// The new process of a cold start: `nodegauge-worker cold-start force|polite PCI...`. It starts
/// the driver and, if its first GPU is among those named, runs a kernel there.
int serve_cold_start(const std::vector<std::string>& arguments);

}  // namespace nodegauge::measure
