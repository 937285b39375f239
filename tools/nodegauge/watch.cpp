#include <fmt/format.h>
#include <unistd.h>

#include <algorithm>
#include <filesystem>
#include <limits>

#include <nodegauge/error.hpp>

#include "base/activity.hpp"
#include "base/command_line.hpp"
#include "base/files.hpp"
#include "commands.hpp"
#include "watch/probe.hpp"
#include "watch/recorder.hpp"
#include "watch/wrapper.hpp"

namespace nodegauge::commands {
namespace {

// The two processes that work beside a job are this command again, with one of these first.
constexpr const char* as_recorder = "--as-recorder";
constexpr const char* as_probe = "--as-probe";

/// False after printing the help.
bool parse(const Arguments& arguments, watch::Options& options) {
  CommandLine flags("nodegauge watch", "Runs a job, or looks at one, and says what held it back.",
                    "nodegauge watch --out job.html -- python train.py\n"
                    "nodegauge watch --job 1234 --duration 60 --live");
  flags.operands("-- COMMAND", options.command, "the job to run, with its arguments");
  flags.option(
      "--pid", "PID", "Watch a running process and its descendants", [&](const std::string& text) {
        options.target.process = integer_argument(text, 1, std::numeric_limits<int>::max());
      });
  flags.text("--job", "ID", options.target.job, "Watch a Slurm, LSF or PBS job on this node");
  flags.option("--duration", "SECONDS", "Stop watching after this long; the job goes on",
               [&](const std::string& text) {
                 options.duration = Seconds(number_argument(text, 0.1, 1e8));
               });
  flags.option("--interval", "SECONDS", "Time between samples (default: 1)",
               [&](const std::string& text) {
                 options.interval = Seconds(number_argument(text, 0.02, 3600));
               });
  flags.flag("--live", options.live, "Show a refreshing line for each GPU");
  std::string out;
  flags.text("--out", "FILE", out,
             "Keep the timeline: as a chart if FILE ends in .html, or as JSON");

  // The job's own flags must never be taken for ours, so only what precedes `--` is parsed.
  const auto divider = std::ranges::find(arguments, "--");
  if (!flags.parse({arguments.begin(), divider})) return false;
  if (!options.command.empty()) {
    throw UsageError(fmt::format("put -- before the command: nodegauge watch -- {} ...",
                                 options.command.front()));
  }
  if (divider != arguments.end()) options.command.assign(divider + 1, arguments.end());
  if (options.command.empty() + (options.target.process == 0) + options.target.job.empty() != 2) {
    throw UsageError("give exactly one of -- COMMAND, --pid PID and --job ID; try --help");
  }
  options.out = out;
  if (!out.empty()) require_writable(options.out);
  return true;
}

}  // namespace

int watch(const Arguments& arguments) {
  const std::string role = arguments.empty() ? "" : arguments.front();
  if (role == as_probe) {
    watch::serve_probe();
    return 0;
  }
  const bool wrapped = role == as_recorder;
  const std::string self = std::filesystem::read_symlink("/proc/self/exe");
  watch::Options options{.probe = {self, "watch", as_probe}};
  if (!parse({arguments.begin() + (wrapped ? 1 : 0), arguments.end()}, options)) return 0;

  if (!wrapped && !options.command.empty()) {
    Arguments recorder{self, "watch", as_recorder};
    recorder.insert(recorder.end(), arguments.begin(), arguments.end());
    return watch::run_wrapped(options.command, recorder);
  }
  if (wrapped) options.target = {.process = getppid(), .wrapper = true};
  watch::record(options);
  if (!wrapped) end_if_interrupted();
  return 0;
}

}  // namespace nodegauge::commands
