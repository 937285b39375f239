#include <fmt/format.h>

#include <filesystem>
#include <map>
#include <set>

#include "analysis/host_list.hpp"
#include "base/errors.hpp"
#include "base/files.hpp"
#include "base/json.hpp"
#include "base/text.hpp"
#include "commands.hpp"
#include "importers/draft.hpp"
#include "judging.hpp"
#include "report/overview.hpp"
#include "report/screen.hpp"

namespace nodegauge::commands {
namespace {

/// The name comes from the content, so importing again replaces the same file. Any other file of
/// that name is the user's.
std::filesystem::path place_for(const results::Result& result,
                                const std::filesystem::path& folder) {
  std::string node = importers::id_word(result.node.name);
  if (node.starts_with('.') || node.starts_with('-')) node.front() = '_';
  std::filesystem::path file =
      folder / fmt::format("{}-{}-{}.json", node, result.origin.tool, result.run_id);
  if (!std::filesystem::exists(file)) return file;
  const results::Runs there = importers::load_runs({file});
  if (there.runs.size() != 1 || there.runs.front().run_id != result.run_id)
    throw UsageError(fmt::format("{} is in the way, and is not an earlier import", file.string()));
  return file;
}

void name_the_rest(const importers::Imports& imports) {
  name_unread(imports.unread);
  if (imports.passed_over.empty()) return;
  fmt::print(stderr, "nodegauge: passed over {} of no known format: {}\n",
             report::counted(imports.passed_over.size(), "file"),
             report::fitted(join(imports.passed_over, ", "), 2 * report::screen_width));
}

}  // namespace

int import_files(const Arguments& arguments) {
  CommandLine line("nodegauge import",
                   "Turns the output of nccl-tests, nvbandwidth, nvidia-smi -q, fio and perftest "
                   "into result files. Exit status: 0 something was imported, 2 nothing was.",
                   "nodegauge import nccl-logs/ --out results/\n"
                   "nvidia-smi -q | nodegauge import /dev/stdin --node gpu07 --out results/");
  std::vector<std::string> paths;
  std::string out;
  importers::InputOptions options{.subfolders = true};
  line.operands("FILE|DIR", paths, "Those tools' output, or folders of it with their subfolders");
  line.text("--out", "DIR", out, "The folder for the result files");
  add_input_flags(line, options);
  if (!line.parse(arguments)) return 0;
  if (paths.empty()) throw UsageError("give a file or a folder of them; try --help");
  if (out.empty()) throw UsageError("say where the results go, as in --out results/");

  const importers::Imports imports = importers::import_files({paths.begin(), paths.end()}, options);
  if (imports.results.empty() && imports.unread.size() == 1 && imports.passed_over.empty())
    throw UsageError(imports.unread.front().file + ": " + imports.unread.front().reason);
  name_the_rest(imports);
  if (imports.results.empty()) throw UsageError("nothing was imported");

  std::error_code error;
  std::filesystem::create_directories(out, error);
  if (error) throw UsageError(fmt::format("cannot make the folder {}: {}", out, error.message()));
  std::map<std::filesystem::path, const results::Result*> files;
  for (const results::Result& result : imports.results) files[place_for(result, out)] = &result;
  std::map<std::string, std::vector<std::string>> nodes;
  std::size_t undated = 0;
  for (const auto& [file, result] : files) {
    replace_file(file, to_json(results::to_value(*result)));
    nodes[result->origin.tool].push_back(result->node.name);
    undated += result->origin.dated_by_file ? 1 : 0;
  }
  for (const auto& [tool, names] : nodes) {
    print(report::fitted(fmt::format("{}: {} of {}", tool, report::counted(names.size(), "run"),
                                     analysis::fold_hosts(names)),
                         report::screen_width) +
          "\n");
  }
  if (undated > 0) {
    print(fmt::format("{} had no date, and got the time of the file; --date gives another.\n",
                      report::counted(undated, "run")));
  }
  print(fmt::format("Wrote {} to {}. `nodegauge compare` judges them.\n",
                    report::counted(files.size(), "result file"), printable(out)));
  return 0;
}

}  // namespace nodegauge::commands
