#pragma once

#include <map>
#include <string>
#include <string_view>
#include <vector>

#include <nodegauge/facts.hpp>

// Output as people keep it: copied from a terminal, or gathered from many tasks into one file.

namespace nodegauge::importers {

/// What one task wrote.
struct Stream {
  std::string label;  ///< That of `srun --label` or `mpirun --tag-output`, or empty.
  std::string host;   ///< That of pdsh or clush, or empty.
  std::string text;
};

/// The streams of a file, with LF for each end of a line, and without labels, time stamps, colour
/// codes and no-break spaces.
std::vector<Stream> streams_of(std::string_view text);

/// What pdsh or clush itself said of each host on which the command failed.
std::map<std::string, std::string> host_complaints(const std::vector<Stream>& streams);

struct JsonDocument {
  Value value;
  bool cut_off = false;
};

/// The JSON objects that start a line of `text` and hold `sign`. Throws `UsageError` if one is
/// malformed.
std::vector<JsonDocument> json_documents(std::string_view text, std::string_view sign);

/// What follows the first `mark` in `line`, trimmed. Empty without one.
std::string_view text_after(std::string_view line, std::string_view mark);

/// The first word of that.
std::string_view word_after(std::string_view line, std::string_view mark);

}  // namespace nodegauge::importers
