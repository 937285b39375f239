#include <algorithm>

#include "base/json.hpp"
#include "base/units.hpp"
#include "commands.hpp"
#include "importers/inputs.hpp"
#include "judging.hpp"
#include "report/advice.hpp"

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
  line.operands("FILE|DIR", settings.paths, "Result files, or folders of *.json");
  add_reference_flags(line, settings.files);
  line.section("The job");
  line.choice("--scheduler", report::scheduler_choices, settings.scheduler,
              "Whose lines to print (default: the results' own, else slurm)");
  line.option("--min-cores-per-gpu", "N", "The fewest that your site accepts",
              [&](const std::string& text) {
                settings.request.min_cores_per_gpu = integer_argument(text, 1, 4096);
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

}  // namespace

int advise(const Arguments& arguments) {
  const auto settings = parse(arguments);
  if (!settings) return 0;
  const analysis::Criteria criteria = analysis::read_criteria(settings->files);
  const analysis::Comparison comparison = analysis::compare(
      importers::load_runs({settings->paths.begin(), settings->paths.end()}), criteria);
  const analysis::Advice advice = analysis::advise(comparison, settings->request);
  if (advice.types.empty()) {
    analysis::require_figures(comparison);
    throw UsageError("these are other programs' results; advice needs one from `nodegauge run`");
  }
  name_unread(comparison.verdict.unread);

  std::string scheduler = settings->scheduler.empty() ? advice.scheduler : settings->scheduler;
  if (std::ranges::count(report::scheduler_choices, scheduler) == 0) scheduler = "slurm";
  print(settings->format == "json" ? to_json(report::to_value(advice, scheduler))
                                   : report::advice_text(advice, scheduler));
  return 0;
}

}  // namespace nodegauge::commands
