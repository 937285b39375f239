#include "results/left_out.hpp"

#include "base/files.hpp"
#include "base/json.hpp"
#include "results/input_file.hpp"

namespace nodegauge::results {

std::filesystem::path left_out_file(const std::filesystem::path& folder) {
  return folder / "logs/left-out.json";
}

LeftOutNodes read_left_out(const std::filesystem::path& folder) {
  if (std::error_code missing; !std::filesystem::exists(left_out_file(folder), missing)) return {};
  std::string text;
  read_input(left_out_file(folder), text);
  const Value saved = parse_json(text);
  LeftOutNodes nodes;
  for (const auto& [node, reason] : saved["left_out"].facts().entries())
    nodes[node] = reason.text().value_or("");
  return nodes;
}

void write_left_out(const std::filesystem::path& folder, const LeftOutNodes& nodes) {
  Facts document;
  document.set("left_out", Facts(std::vector<Facts::Entry>(nodes.begin(), nodes.end())));
  replace_file(left_out_file(folder), to_json(document));
}

}  // namespace nodegauge::results
