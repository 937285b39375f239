#pragma once

#include <string>
#include <string_view>
#include <vector>

#include "importers/draft.hpp"
#include "importers/pasted.hpp"

// A reader for each tool. It gives nothing for a text that the tool did not write, and throws
// `UsageError` for one that it cannot use. The formats are those of each tool's source.

namespace nodegauge::importers {

namespace nccl_tests {
/// The ranks of one test write to several streams. `file_name` may say which collective it was.
std::vector<Draft> read(const std::vector<Stream>& streams, std::string_view file_name);
}  // namespace nccl_tests
namespace nvbandwidth {
std::vector<Draft> read(std::string_view text);
}
namespace nvidia_smi {
/// From what it prints in place of a dump where the driver does not answer.
std::vector<Draft> read_failure(std::string_view text);
std::vector<Draft> read(std::string_view text);
}  // namespace nvidia_smi
namespace fio {
std::vector<Draft> read(std::string_view text);
}
namespace perftest {
std::vector<Draft> read(std::string_view text);
}

/// A result for each node or run in the output of any of them. The node has no name, and the run no
/// date, where the output gives none. Throws `UsageError`, also for a format that is only known.
std::vector<results::Result> import_text(std::string_view text, std::string_view file_name = {});

/// Why a format that is known is not read, with what to do instead. Empty for any other text.
std::string refusal_for(std::string_view text);

}  // namespace nodegauge::importers
