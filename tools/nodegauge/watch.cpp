#include <fmt/format.h>
#include <unistd.h>

#include <algorithm>
#include <csignal>
#include <filesystem>
#include <limits>

#include <nodegauge/error.hpp>

#include "base/activity.hpp"
#include "base/command_line.hpp"
#include "base/errors.hpp"
#include "base/files.hpp"
#include "base/json.hpp"
#include "commands.hpp"
#include "job_check.hpp"
#include "judging.hpp"
#include "results/output_file.hpp"
#include "watch/probe.hpp"
#include "watch/recorder.hpp"
#include "watch/wrapper.hpp"

namespace nodegauge::commands {
namespace {

// The processes that work before and beside a job are this command again, with one of these first.
constexpr const char* as_recorder = "--as-recorder";
constexpr const char* as_check = "--as-check";
constexpr const char* as_probe = "--as-probe";

/// False after printing the help.
bool parse(const Arguments& arguments, watch::Options& options, JobCheck& check) {
  CommandLine flags(
      "nodegauge watch",
      "Runs a job, or looks at one, and says whether the node or the job held it back.",
      "nodegauge watch --check --out job.html -- python train.py\n"
      "srun nodegauge watch --out timelines/ -- python train.py\n"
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
  flags.text("--out", "FILE|DIR/", out,
             "Keep the timeline: as a page if FILE ends in .html, or as JSON. In a folder, each "
             "task gets a file, for `explain`");
  check.add_flags(flags);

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
  if (check.wanted && options.command.empty())
    throw UsageError("--check runs before a job, and would disturb one that has started");
  if (!check.wanted && (check.no_scratch || !check.paths.empty()))
    throw UsageError("--path, --dataset and --no-scratch need --check");
  options.out = out;
  if (std::error_code error; out.ends_with('/') || std::filesystem::is_directory(out, error)) {
    std::filesystem::create_directories(out, error);
    options.out = watch::file_in(out);
  }
  results::require_output("--out", options.out, results::Output::timeline,
                          {options.command.begin(), options.command.end()});
  return true;
}

/// In a process of its own, so that the job inherits no signal setting of the pre-flight's.
std::string run_check(Arguments command) {
  const FileDescriptor out = memory_file();
  command.insert(command.begin() + 2, as_check);
  Process child({.arguments = std::move(command), .descriptors = {{STDOUT_FILENO, out.get()}}});
  const Exit exit = *child.wait_until(Instant::max());
  if (exit.code == exit_unable) std::exit(exit_unable);  // It has said why.
  if (!exit.ok())
    watch::say({fmt::format("the pre-flight {}; the job runs without it", exit.describe())});
  lseek(out.get(), 0, SEEK_SET);
  return exit.ok() ? read_all(out.get()).value_or("") : "";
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
  JobCheck check;
  const bool has_role = wrapped || role == as_check;
  if (!parse({arguments.begin() + (has_role ? 1 : 0), arguments.end()}, options, check)) return 0;

  if (role == as_check) {
    catch_interruptions(false);
    end_with_parent(SIGTERM);
    print(check.run());
    end_if_interrupted();
    return 0;
  }
  if (!wrapped && !options.command.empty()) {
    Arguments again{self, "watch"};
    again.insert(again.end(), arguments.begin(), arguments.end());
    const std::string checked = check.wanted ? run_check(again) : "";
    again.insert(again.begin() + 2, as_recorder);
    return watch::run_wrapped(options.command, again, checked);
  }
  if (wrapped) {
    options.target = {.process = getppid(), .wrapper = true};
    const std::string checked = read_all(FileDescriptor(watch::wrapper_note).get()).value_or("");
    if (!checked.empty()) options.check = results::result_from(parse_json(checked));
  }
  watch::record(options);
  if (!wrapped) end_if_interrupted();
  return 0;
}

}  // namespace nodegauge::commands
