#include <fmt/format.h>

#include <nodegauge/result.hpp>

#include "base/files.hpp"
#include "base/json.hpp"
#include "results/input_file.hpp"
#include "results/node_json.hpp"
#include "results/output_file.hpp"
#include "results/run_reader.hpp"

namespace nodegauge {

Node RunResult::node() const { return results::node_from(document["nodegauge"]["node"]); }

std::optional<double> RunResult::figure(std::string_view case_id) const {
  const results::Runs loaded = results::runs_from(std::vector{*this});
  for (const results::CaseResult& found : loaded.runs.at(0).figures()) {
    if (found.ok() && found.id() == case_id) return found.value();
  }
  return std::nullopt;
}

RunResult load_result(const std::filesystem::path& file) {
  try {
    std::string text;
    results::read_input(file, text);
    results::Names names;
    const results::Run run = results::RunReader(names).read(text);
    RunResult result{parse_json(text).facts(), file, run.cut_off};
    if (run.cut_off && run.ours) {  // So that a saved copy does not pass for whole.
      Facts ours = result.document["nodegauge"].facts();
      ours.set("complete", false);
      result.document.set("nodegauge", std::move(ours));
    }
    return result;
  } catch (const UsageError& error) {
    throw UsageError(fmt::format("{}: {}", file.string(), error.what()));
  }
}

void save_result(const RunResult& result, const std::filesystem::path& file) {
  results::require_output("saving to", file, results::Output::result);
  replace_file(file, to_json(result.document));
}

}  // namespace nodegauge
