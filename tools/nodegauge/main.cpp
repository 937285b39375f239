#include <fmt/format.h>

#include <csignal>
#include <string_view>
#include <vector>

#include <nodegauge/version.hpp>

#include "base/errors.hpp"
#include "commands.hpp"

namespace nodegauge::commands {
namespace {

struct Subcommand {
  std::string_view name;
  std::string_view summary;
  int (*run)(const Arguments&);
};

const std::vector<Subcommand> subcommands{
    {"run", "Measure this node, write its result file, and judge it", run},
    {"compare", "Find the slow nodes among result files, and say why", compare},
    {"import", "Turn the output of nccl-tests, nvidia-smi, fio and others into results",
     import_files},
    {"history", "Say when each node's figures changed, and what changed with them", history},
    {"info", "Show this node and the job's share of it", info},
    {"advise", "Say what a job should ask for on each node type", advise},
    {"fleet", "Measure a Slurm partition and compare its nodes", fleet},
    {"preflight", "Check a job's GPU and data in seconds, before it starts", preflight},
    {"watch", "Run a job, and say whether the node or the job held it back", watch},
    {"explain", "Give one answer from the timelines of all of a job's tasks", explain},
    {"selftest", "Test nodegauge itself on this GPU, and write a report", selftest},
};

void print_help() {
  fmt::print("Finds out which part of a GPU node is slow, and why.\n\n");
  fmt::print("Usage: nodegauge COMMAND [OPTIONS]\n\n");
  for (const Subcommand& command : subcommands) {
    fmt::print("  {:<11}{}\n", command.name, command.summary);
  }
  fmt::print(
      "\n`nodegauge COMMAND --help` lists a command's options.\n\n"
      "Example:\n  nodegauge run --out results/\n  nodegauge compare results/\n");
}

int dispatch(const Arguments& arguments) {
  if (arguments.empty()) throw UsageError("no command was given; try --help");
  const std::string& name = arguments.front();
  // Ignored, it would hide how children end. `watch` has to pass the setting on to its job.
  if (name != "watch") std::signal(SIGCHLD, SIG_DFL);
  for (const Subcommand& command : subcommands) {
    if (command.name == name) return command.run({arguments.begin() + 1, arguments.end()});
  }
  if (name == "--help" || name == "-h") {
    print_help();
  } else if (name == "--version") {
    fmt::print("nodegauge {}\n", version());
  } else {
    throw UsageError(fmt::format("'{}' is not a command; try --help", name));
  }
  return 0;
}

}  // namespace
}  // namespace nodegauge::commands

int main(int argc, char** argv) {
  return nodegauge::guarded_main(
      "nodegauge", [&] { return nodegauge::commands::dispatch({argv + 1, argv + argc}); });
}
