#include <filesystem>

#include "base/files.hpp"
#include "commands.hpp"
#include "judging.hpp"
#include "report/formats.hpp"
#include "results/output_file.hpp"

namespace nodegauge::commands {

int compare(const Arguments& arguments) {
  CommandLine line("nodegauge compare",
                   "Groups result files by node type, finds the slow nodes, and says why. Exit "
                   "status: 0 nothing at or above --fail-on, 1 something is, 2 no verdict.",
                   "nodegauge compare results/\n"
                   "nodegauge compare results/ --format html --out report.html\n"
                   "nodegauge compare today/ --baseline baseline.json --fail-on warn");
  std::vector<std::string> paths;
  std::string out;
  std::string save_baseline;
  std::string figures;
  importers::InputOptions input;
  Judging judging{.name_excluded = true};
  line.operands("FILE|DIR", paths,
                "Result files, Google Benchmark JSON, what `import` takes, or folders of them");
  judging.add_flags(line);
  line.text("--out", "FILE", out,
            "Write the report here; .json, .csv, .html and .prom imply --format");
  line.text("--save-baseline", "FILE", save_baseline, "Store each type's figures and spread");
  line.text("--figures", "FILE", figures, "Also write every figure as CSV; - prints that instead");
  add_input_flags(line, input);
  if (!line.parse(arguments)) return 0;
  if (paths.empty()) throw UsageError("give a result file or a folder of them; try --help");

  if (out == "-") out.clear();

  const JudgeOptions& files = judging.options;
  analysis::Criteria criteria = analysis::read_criteria(files);
  criteria.all_listed_are_due = true;
  std::vector<std::filesystem::path> inputs(paths.begin(), paths.end());
  inputs.insert(inputs.end(), {files.baseline, files.types, files.accept, files.parts});
  results::require_output("--save-baseline", save_baseline, results::Output::baseline, inputs);
  inputs.emplace_back(save_baseline);
  results::require_output("--out", out, results::Output::report, inputs);
  inputs.emplace_back(out);
  if (figures != "-")
    results::require_output("--figures", figures, results::Output::figures, inputs);
  results::Runs runs = importers::load_runs({paths.begin(), paths.end()}, input);
  // What this command wrote last time may lie among the results.
  std::erase_if(runs.unread, [&](const UnreadFile& file) {
    return results::same_file(file.file, out) || results::same_file(file.file, save_baseline);
  });
  const analysis::Comparison comparison = analysis::compare(std::move(runs), criteria);
  const auto require_verdict = [&] {
    analysis::require_figures(comparison);
    analysis::require_baseline(comparison);
  };

  // Even then there can be a fault to show, such as a missing driver.
  if (analysis::exit_status(comparison.verdict, "warn") == 0 &&
      (comparison.has_figures() || comparison.verdict.findings.empty()))
    require_verdict();
  const bool reports = figures != "-" || !out.empty();
  const int status = reports ? judging.finish(comparison, out)
                             : analysis::exit_status(comparison.verdict, judging.fail_on);
  require_verdict();

  if (figures == "-") {
    print(report::figures_csv(comparison));
  } else if (!figures.empty()) {
    replace_file(figures, report::figures_csv(comparison));
  }
  if (!out.empty() || !reports || !(judging.format.empty() || judging.format == "text")) {
    name_unread(comparison.verdict.unread);
  }
  if (!save_baseline.empty()) {
    replace_file(save_baseline,
                 to_json(analysis::make_baseline(comparison.fleet, comparison.table)));
  }
  return status;
}

}  // namespace nodegauge::commands
