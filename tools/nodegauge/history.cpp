#include "report/history.hpp"

#include <unistd.h>

#include <algorithm>

#include "base/files.hpp"
#include "base/json.hpp"
#include "commands.hpp"
#include "judging.hpp"
#include "results/output_file.hpp"

namespace nodegauge::commands {

int history(const Arguments& arguments) {
  CommandLine line("nodegauge history",
                   "Says when each node's figures stepped or began to drift, and which facts "
                   "changed then. Exit status: 0 no loss at or above --fail-on remains, 1 one "
                   "does, 2 there is no history.",
                   "nodegauge history results/\n"
                   "nodegauge history week1/ week2/ week3/ --out trends.html");
  const std::vector<std::string> formats{"text", "json", "html"};
  std::vector<std::string> paths;
  std::string types;
  std::string fail_on = "fail";
  std::string format;
  std::string out;
  bool all = false;
  importers::InputOptions input{.subfolders = true};
  line.operands("DIR|FILE", paths, "What `compare` takes; subfolders are read too");
  line.text("--types", "FILE", types, "Node types, one 'HOSTS TYPE' a line");
  line.choice("--fail-on", analysis::fail_on_choices, fail_on,
              "The least severity that gives exit status 1 (default: fail)");
  line.choice("--format", formats, format, "The report's format (default: text)");
  line.flag("--all", all, "In text, show every change in full, not one screen");
  line.text("--out", "FILE", out, "Write the report here; .json and .html imply --format");
  add_input_flags(line, input);
  if (!line.parse(arguments)) return 0;
  if (paths.empty()) throw UsageError("give a folder of result files; try --help");
  if (out == "-") out.clear();
  if (format.empty()) format = format_for(out);
  if (std::ranges::count(formats, format) == 0)
    throw UsageError("a history is text, JSON or HTML; `compare --figures` writes CSV");

  std::vector<std::filesystem::path> inputs(paths.begin(), paths.end());
  inputs.emplace_back(types);
  results::require_output("--out", out, results::Output::history, inputs);
  const analysis::Criteria criteria = analysis::read_criteria({.types = types});
  const history::History traced =
      history::trace(importers::load_runs({paths.begin(), paths.end()}, input), criteria);

  const report::TextStyle on_screen{report::colour_wanted(STDOUT_FILENO), all};
  const std::string text =
      format == "json" ? to_json(report::to_value(traced))
      : format == "html"
          ? report::history_html(traced)
          : report::history_text(traced, out.empty() ? on_screen : report::TextStyle{.all = all});
  if (out.empty()) {
    print(text);
  } else {
    replace_file(out, text);
    if (isatty(STDOUT_FILENO) == 1) print(report::history_text(traced, on_screen));
  }
  if (!out.empty() || format != "text") name_unread(traced.fleet.runs.unread);
  const bool grave =
      !traced.changes.empty() && analysis::reaches(traced.changes.front().severity, fail_on);
  return grave ? 1 : 0;
}

}  // namespace nodegauge::commands
