#pragma once

#include <string>

#include <nodegauge/node.hpp>

namespace nodegauge::report {

/// What `nodegauge info` prints.
std::string node_text(const Node& node);

/// "2 x AMD EPYC 7742, 8 x NVIDIA A100-SXM4-40GB".
std::string hardware_text(const Node& node);

}  // namespace nodegauge::report
