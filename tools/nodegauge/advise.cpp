#include <algorithm>

#include "base/json.hpp"
#include "base/units.hpp"
#include "commands.hpp"
#include "importers/inputs.hpp"
#include "judging.hpp"
#include "report/advice.hpp"
#include "schema/case_id.hpp"
#include "watch/job_advice.hpp"
#include "watch/jobs.hpp"
#include "watch/task_file.hpp"

namespace nodegauge::commands {
namespace {

struct Settings {
  std::vector<std::string> paths;
  JudgeOptions files;
  analysis::AdviceRequest request;
  std::string scheduler;
  std::string format = "text";
};

std::optional<Settings> parse(const Arguments& arguments) {
  CommandLine line("nodegauge advise",
                   "Says what a job should ask for on each node type: cores per GPU, binding, "
                   "pinned memory and job-script lines. Reads result files only.",
                   "nodegauge advise results/\n"
                   "nodegauge advise results/ --scheduler lsf --min-cores-per-gpu 4\n"
                   "nodegauge advise results/ --bytes 2G --cpu-seconds 0.5");
  constexpr std::uint64_t most_bytes = gib << 20;
  Settings settings;
  std::optional<std::uint64_t> bytes;
  std::optional<std::uint64_t> bytes_back;
  std::optional<double> seconds;
  line.operands("FILE|DIR", settings.paths,
                "Result files, timelines of `watch`, or folders of *.json");
  add_reference_flags(line, settings.files);
  line.section("The job");
  line.choice("--scheduler", report::scheduler_choices, settings.scheduler,
              "Whose lines to print (default: the results' own, else slurm)");
  line.option("--min-cores-per-gpu", "N", "The fewest that your site accepts",
              [&](const std::string& text) {
                settings.request.min_cores_per_gpu = integer_argument(text, 1, 4096);
              });
  line.option("--checkpoint", "SIZE", "What a node saves at a time (default: 10G)",
              [&](const std::string& text) {
                settings.request.checkpoint_bytes = bytes_argument(text, 1, most_bytes);
              });
  line.section("Break-even");
  line.option("--bytes", "SIZE", "What the work would copy to the GPU: 512M",
              [&](const std::string& text) { bytes = bytes_argument(text, 1, most_bytes); });
  line.option("--bytes-back", "SIZE", "What it would copy back (default: the same)",
              [&](const std::string& text) { bytes_back = bytes_argument(text, 0, most_bytes); });
  line.option("--cpu-seconds", "SECONDS", "How long the work takes now, on the CPU",
              [&](const std::string& text) { seconds = number_argument(text, 1e-9, 1e9); });
  line.section("Output");
  line.choice("--format", {"text", "json"}, settings.format, "The advice's format (default: text)");
  if (!line.parse(arguments)) return std::nullopt;

  if (settings.paths.empty())
    throw UsageError("give a result file or a folder of them; try --help");
  if (bytes && seconds) {
    settings.request.offload = {*bytes, bytes_back.value_or(*bytes), *seconds};
  } else if (bytes || bytes_back || seconds) {
    throw UsageError("a break-even needs both --bytes and --cpu-seconds");
  }
  return settings;
}

bool has_checkpoint(const results::Run& run) {
  return std::ranges::any_of(run.figures(), [](const results::CaseResult& figure) {
    return figure.ok() && CaseId(figure.id()).family() == family::checkpoint;
  });
}

/// Takes the timelines out of `runs`, but for those that can say how long a checkpoint takes, if
/// that is asked. Those of release 0.1 are among its unread files.
std::vector<watch::JobAdvice> take_watched_jobs(results::Runs& runs, bool keep_checkpoints) {
  std::vector<std::filesystem::path> files;
  for (const results::Run& run : runs.runs) {
    if (run.watched()) files.emplace_back(run.file);
  }
  for (const UnreadFile& file : runs.unread) {
    if (std::error_code error; std::filesystem::is_regular_file(file.file, error))
      files.emplace_back(file.file);
  }
  std::vector<watch::Task> tasks = watch::load_tasks(files).tasks;
  for (const watch::Task& task : tasks) {
    std::erase_if(runs.unread, [&](const UnreadFile& file) { return file.file == task.file; });
    std::erase_if(runs.runs, [&](const results::Run& run) {
      return run.file == task.file && !(keep_checkpoints && has_checkpoint(run));
    });
  }
  std::vector<watch::JobAdvice> jobs;
  for (const auto& job : watch::sort_into_jobs(std::move(tasks)))
    jobs.push_back(watch::advise(job));
  return jobs;
}

}  // namespace

int advise(const Arguments& arguments) {
  const auto settings = parse(arguments);
  if (!settings) return 0;
  const analysis::Criteria criteria = analysis::read_criteria(settings->files);
  results::Runs runs = importers::load_runs({settings->paths.begin(), settings->paths.end()});
  const std::vector<watch::JobAdvice> jobs =
      take_watched_jobs(runs, settings->request.checkpoint_bytes.has_value());
  const analysis::Comparison comparison = analysis::compare(std::move(runs), criteria);
  const analysis::Advice advice = analysis::advise(comparison, settings->request);
  if (advice.types.empty() && !jobs.empty() && settings->request.checkpoint_bytes)
    throw UsageError("--checkpoint needs a result of `nodegauge run --suite storage --path DIR`");
  if (advice.types.empty() && jobs.empty()) {
    analysis::require_figures(comparison);
    throw UsageError("these are other programs' results; advice needs one from `nodegauge run`");
  }
  name_unread(comparison.verdict.unread);

  std::string scheduler = settings->scheduler.empty() ? advice.scheduler : settings->scheduler;
  if (std::ranges::count(report::scheduler_choices, scheduler) == 0) scheduler = "slurm";
  if (settings->format == "json") {
    Facts document = report::to_value(advice, scheduler).facts();
    Value::List watched;
    for (const watch::JobAdvice& job : jobs) watched.push_back(watch::to_value(job));
    document.set("watched", std::move(watched));
    print(to_json(document));
  } else {
    print(report::advice_text(advice, scheduler) +
          (advice.types.empty() || jobs.empty() ? "" : "\n") + watch::advice_text(jobs));
  }
  return 0;
}

}  // namespace nodegauge::commands
