#include <fmt/format.h>

#include <map>

#include "base/json.hpp"
#include "results/run_reader.hpp"
#include "results/runs.hpp"

namespace nodegauge::results {

namespace fs = std::filesystem;

void name_after_files(std::vector<Run>& runs) {
  std::map<std::string, int> uses;
  for (const Run& run : runs) uses[fs::path(run.file).stem()] += run.node.name.empty() ? 1 : 0;
  for (Run& run : runs) {
    if (!run.node.name.empty()) continue;
    fs::path path(run.file);
    const std::string name = uses[path.stem()] > 1 ? path.replace_extension() : path.stem();
    run.node.name = as_utf8(name);
    run.named_by_file = true;
  }
}

Runs runs_from(const std::vector<RunResult>& results) {
  Runs loaded;
  RunReader reader(*loaded.names);
  for (const RunResult& result : results) {
    std::string text = to_json(result.document, Layout::one_line);
    Run& run = loaded.runs.emplace_back(reader.read(text));
    run.file = result.file.empty() ? fmt::format("result{}", loaded.runs.size() + 1)
                                   : result.file.string();
    run.cut_off = result.cut_off;
    if (run.cut_off) loaded.unread.push_back({run.file, cut_off_reason});
  }
  name_after_files(loaded.runs);
  return loaded;
}

Runs runs_from(const std::vector<Result>& results) {
  std::vector<RunResult> documents;
  documents.reserve(results.size());
  for (const Result& result : results) documents.push_back({to_value(result).facts()});
  return runs_from(documents);
}

Runs runs_from(const Result& result) { return runs_from(std::vector{result}); }

}  // namespace nodegauge::results
