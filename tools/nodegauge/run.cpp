#include <fmt/format.h>

#include <algorithm>
#include <optional>

#include "analysis/comparison.hpp"
#include "base/activity.hpp"
#include "base/errors.hpp"
#include "commands.hpp"
#include "progress_line.hpp"
#include "report/node_text.hpp"
#include "report/summary.hpp"
#include "report/text.hpp"
#include "run/result_saver.hpp"
#include "run/runner.hpp"

namespace nodegauge::commands {
namespace {

struct Settings {
  run::Request request;
  std::string out = "nodegauge-results/";
  JudgeOptions references;
  std::string fail_on = "never";
  bool dry_run = false;
  bool quiet = false;
};

std::optional<Settings> parse(const Arguments& arguments) {
  CommandLine flags("nodegauge run", "Measures this node, writes its result file, and judges it.",
                    "nodegauge run --profile quick\n"
                    "srun --gpus=4 nodegauge run --path scratch=/scratch/$USER --out results/");
  Settings settings;
  run::Request& request = settings.request;
  std::vector<const suites::Suite*> named;
  bool no_scratch = false;
  std::vector<std::string> names;
  for (const suites::Suite* suite : suites::all_suites()) names.emplace_back(suite->name);

  flags.repeated("--suite", "NAME", "Only these of: " + join(names, ", "),
                 [&](const std::string& name) { named.push_back(&suites::find_suite(name)); });
  flags.text("--out", "FILE|DIR", settings.out,
             "Where the result goes (default: " + settings.out + ")");
  flags.option("--time-limit", "SECONDS", "End by then, running the most telling cases first",
               [&](const std::string& text) {
                 request.time_limit = Seconds(number_argument(text, 1, 1e6));
               });
  flags.option(
      "--patience", "SECONDS", "How long a step may make no progress (default: 20)",
      [&](const std::string& text) { request.patience = Seconds(number_argument(text, 1, 1e6)); });
  flags.choice("--fail-on", analysis::fail_on_choices, settings.fail_on,
               "The findings that make the exit status 1 (default: never)");
  flags.option("--baseline", "FILE", "Also judge by what `compare --save-baseline` stored",
               [&](const std::string& file) { settings.references.baseline = file; });
  flags.option("--accept", "FILE", "Silence the known findings that this file lists",
               [&](const std::string& file) { settings.references.accept = file; });
  flags.flag("--no-scratch", no_scratch, "Without --path, do not measure the working directory");
  flags.flag("--dry-run", settings.dry_run, "List the cases and the time that they should take");
  flags.flag("--quiet", settings.quiet, "Print no progress, summary or verdict");
  const auto sections = suites::add_flags(flags, request.options, suites::all_suites());
  if (!flags.parse(arguments)) return std::nullopt;

  for (const std::string& section : sections) {
    const auto given = flags.given(section);
    request.arguments.insert(request.arguments.end(), given.begin(), given.end());
  }
  const suites::StorageOptions& storage = request.options.storage;
  for (const suites::Suite* suite : suites::all_suites()) {
    if (suite->uses_paths && no_scratch && storage.paths.empty() && storage.datasets.empty())
      continue;
    if (named.empty() || std::ranges::count(named, suite) > 0) request.suites.push_back(suite);
  }
  if (request.suites.empty())
    throw UsageError("--no-scratch without --path leaves nothing to measure");
  return settings;
}

void print_forecast(const run::Forecast& forecast) {
  const Node& node = forecast.result.node;
  fmt::print("{}: {}\n", printable(node.name), report::hardware_text(node));
  std::size_t cases = 0;
  for (const run::Task& task : forecast.tasks) {
    for (const std::string& id : task.ids) {
      const bool first = &id == task.ids.data();
      fmt::print("{:>8}  {}\n", first ? fmt::format("{:.2f} s", task.estimate.count()) : "same",
                 id);
    }
    cases += task.ids.size();
  }
  fmt::print("{}{} cases in about {:.0f} s, driver start-up aside.\n",
             report::omissions_text(forecast.result), cases,
             run::total_estimate(forecast.tasks).count());
}

}  // namespace

int run(const Arguments& arguments) {
  const auto settings = parse(arguments);
  if (!settings) return 0;
  const run::Request& request = settings->request;
  if (settings->dry_run) {
    print_forecast(run::forecast(request));
    return 0;
  }

  const analysis::Criteria criteria = analysis::read_criteria(settings->references);
  catch_interruptions(false);
  const Instant start = Clock::now();
  const auto patience_within = [&](double share) {
    const Seconds left = request.time_limit.value_or(Seconds::max()) - since(start);
    return std::clamp(left * share, Seconds(0.1), request.patience);
  };
  const ProgressLine line(!settings->quiet);
  std::optional<run::ResultSaver> saver;
  const results::Result result = run::run_suites(
      request,
      {.prepare =
           [&](const auto& begun) { saver.emplace(settings->out, begun, patience_within(0.2)); },
       .save = [&](const auto& so_far) { saver->save(so_far); },
       .progress =
           [&](double share, const auto& what) {
             line.show(fmt::format("{:3.0f}%  {}", 100 * share, what));
           },
       .notice = [&](const auto& text) { line.remark(text); }});
  const auto [file, trouble] = saver->finish(patience_within(0.9));
  line.show("");

  const analysis::Comparison comparison = analysis::compare(results::runs_from(result), criteria);
  if (!settings->quiet) {
    // A result that goes to standard output has that to itself.
    std::FILE* const text = settings->out == "/dev/stdout" ? stderr : stdout;
    const report::TextStyle style{.colour = report::colour_wanted(fileno(text))};
    fmt::print(text, "{}\n{}", report::summary_text(result),
               report::verdict_text(comparison.verdict, style));
    fmt::print(text, "Wrote {} after {:.0f} s.\n", printable(file.string()), since(start).count());
  }
  if (!trouble.empty()) {
    throw Error("system", fmt::format("{}; the result is in {} instead", trouble, file.string()));
  }
  end_if_interrupted();
  return analysis::exit_status(comparison.verdict, settings->fail_on);
}

}  // namespace nodegauge::commands
