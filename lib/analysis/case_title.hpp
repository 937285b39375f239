#pragma once

#include <string>

#include "schema/case_id.hpp"

namespace nodegauge::analysis {

/// A case id or a pool in words: "pinned copy to gpu:3", "sequential reads on scratch (4 readers)".
/// What every profile measures, such as the usual size and the near socket, goes unsaid.
std::string case_title(const CaseId& id);
inline std::string case_title(const std::string& id) { return case_title(CaseId(id)); }

}  // namespace nodegauge::analysis
