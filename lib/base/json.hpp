#pragma once

#include <string>
#include <string_view>

#include <nodegauge/facts.hpp>

namespace nodegauge {

/// Deeper documents are refused.
inline constexpr int deepest_nesting = 32;

/// Parses a JSON object. `null`, and the bare `NaN` and `Infinity` that Google Benchmark writes,
/// become unknown values. Throws `UsageError`.
Value parse_json(std::string_view text);

enum class Layout { one_line, indented };

/// Strict JSON, ending in a newline. Bytes that are not UTF-8 become U+FFFD.
std::string to_json(const Value& value, Layout layout = Layout::indented);

/// `text` as a JSON file would give it back.
inline std::string as_utf8(const std::string& text) {
  return *parse_json(to_json(Facts{{"text", text}}))["text"].text();
}

}  // namespace nodegauge
