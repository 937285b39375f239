#include <fmt/format.h>

#include <algorithm>
#include <optional>

#include "analysis/comparison.hpp"
#include "base/activity.hpp"
#include "base/errors.hpp"
#include "base/job_limits.hpp"
#include "commands.hpp"
#include "judging.hpp"
#include "progress_line.hpp"
#include "report/node_screen.hpp"
#include "report/node_text.hpp"
#include "report/omissions.hpp"
#include "run/run_profile.hpp"
#include "run/runner.hpp"
#include "suites/catalogue.hpp"

namespace nodegauge::commands {
namespace {

struct RunSettings {
  RunOptions run;
  std::string fail_on = "never";
  bool dry_run = false;
  bool quiet = false;
};

std::optional<RunSettings> parse_run(const Arguments& arguments) {
  CommandLine flags("nodegauge run", "Measures this node, writes its result file, and judges it.",
                    "nodegauge run --profile quick\n"
                    "srun --gpus=4 nodegauge run --path scratch=/scratch/$USER --out results/");
  RunSettings settings;
  RunOptions& request = settings.run;
  std::string out = "nodegauge-results/";
  suites::Options options;
  std::vector<const suites::Suite*> named;
  bool no_scratch = false;
  std::vector<std::string> names;
  for (const suites::Suite* suite : suites::all_suites()) names.emplace_back(suite->name);

  flags.repeated("--suite", "NAME", "Only these of: " + join(names, ", "),
                 [&](const std::string& name) { named.push_back(&suites::find_suite(name)); });
  flags.repeated("--program", "FILE",
                 "Also run your own benchmarks, from this benchmark_main program",
                 [&](const std::string& file) { request.programs.emplace_back(file); });
  flags.text("--out", "FILE|DIR", out, "Where the result goes (default: " + out + ")");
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
               [&](const std::string& file) { request.references.baseline = file; });
  flags.option("--accept", "FILE", "Silence the known findings that this file lists",
               [&](const std::string& file) { request.references.accept = file; });
  add_hardware_flags(flags, request.references);
  flags.flag("--no-scratch", no_scratch, "Without --path, do not measure the working directory");
  flags.flag("--dry-run", settings.dry_run, "List the cases and the time that they should take");
  flags.flag("--quiet", settings.quiet, "Print no progress, summary or verdict");
  const auto sections = suites::add_flags(flags, options, suites::all_suites());
  if (!flags.parse(arguments)) return std::nullopt;

  for (const std::string& section : sections) {
    const auto given = flags.given(section);
    request.flags.insert(request.flags.end(), given.begin(), given.end());
  }
  request.out = out;
  const suites::StorageOptions& storage = options.storage;
  for (const suites::Suite* suite : suites::all_suites()) {
    if (suite->uses_paths && no_scratch && storage.paths.empty() && storage.datasets.empty())
      continue;
    if (named.empty() || std::ranges::count(named, suite) > 0)
      request.suites.emplace_back(suite->name);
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
  const run::StartUp& start_up = forecast.start_up;
  fmt::print("{}{} cases in about {:.0f} s", report::omissions_text(forecast.result), cases,
             (run::total_estimate(forecast.tasks) + start_up.time).count());
  if (start_up.driver_starts > 0) {
    fmt::print(", of which {:.1f} s is start-up (driver starts: {}, contexts: {})",
               start_up.time.count(), start_up.driver_starts, start_up.contexts);
  }
  fmt::print(".\n");
}

}  // namespace

int run(const Arguments& arguments) {
  auto settings = parse_run(arguments);
  if (!settings) return 0;
  RunOptions& options = settings->run;
  if (settings->dry_run) {
    print_forecast(run::forecast(run::request_for(options)));
    return 0;
  }

  catch_interruptions(false);
  use_all_descriptors();
  const Instant start = Clock::now();
  const ProgressLine line(!settings->quiet);
  options.progress = [&](double share, const auto& what) {
    line.show(fmt::format("{:3.0f}%  {}", 100 * share, what));
  };
  options.notice = [&](const auto& text) { line.remark(text); };
  options.cancelled = [] { return interruption() != 0; };
  const analysis::Criteria criteria = analysis::read_criteria(options.references);
  const run::JudgedRun judged = run::run_and_judge(options, criteria);
  const auto& [result, verdict, trouble] = judged.report;
  line.show("");

  const std::string file = result.file;
  if (!settings->quiet) {
    // A result that goes to standard output has that to itself.
    std::FILE* const text = options.out == "/dev/stdout" ? stderr : stdout;
    const report::TextStyle style{.colour = report::colour_wanted(fileno(text)),
                                  .flag_for_all = "`compare --all`"};
    fmt::print(text, "{}", report::node_screen(judged.comparison, style));
    fmt::print(text, "Wrote {} after {:.0f} s.\n", printable(file), since(start).count());
  }
  if (!trouble.empty()) {
    throw Error(errors::system, fmt::format("{}; the result is in {} instead", trouble, file));
  }
  // By this line `fleet` tells a job that was ended from one that its node let down.
  if (interruption() != 0) fmt::print(stderr, "nodegauge: the run was interrupted\n");
  end_if_interrupted();
  if (analysis::exit_status(verdict, "fail") == 0 || settings->fail_on == "never")
    analysis::require_figures(judged.comparison);
  if (judged.comparison.has_figures()) analysis::require_baseline(judged.comparison);
  return analysis::exit_status(verdict, settings->fail_on);
}

}  // namespace nodegauge::commands
