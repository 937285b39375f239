#include <fmt/format.h>

#include <algorithm>
#include <filesystem>

#include <nodegauge/storage.hpp>

#include "base/activity.hpp"
#include "base/errors.hpp"
#include "base/json.hpp"
#include "commands.hpp"
#include "fleet/allocation.hpp"
#include "fleet/fleet_run.hpp"
#include "fleet/slurm.hpp"
#include "fleet/together.hpp"
#include "fleet_settings.hpp"
#include "progress_line.hpp"
#include "suites/catalogue.hpp"
#include "suites/suite.hpp"

namespace nodegauge::commands {
namespace {

/// What srun starts on each node for `--storage together` is this command again, with this first.
constexpr const char* as_reader = "--as-reader";

fleet::Names chosen_nodes(const fleet::Plan& plan,
                          const std::map<std::string, fleet::NodeState>& states) {
  fleet::Names nodes;
  for (const auto& [name, state] : states) nodes.insert(name);
  fleet::Names unknown = plan.nodes;
  std::erase_if(unknown, [&](const std::string& node) { return nodes.contains(node); });
  const std::string where = plan.partition.empty() ? "" : " in partition " + plan.partition;
  if (!unknown.empty()) {
    throw UsageError(fmt::format("--nodes: Slurm has no {}{}", fleet::fold(unknown), where));
  }
  if (nodes.empty()) {
    throw UsageError(plan.partition.empty() ? "Slurm has no default partition; give --partition"
                                            : "Slurm has no node" + where);
  }
  return nodes;
}

/// For each folder that is to be read from all nodes at once, the command that does so.
std::vector<std::pair<std::string, Command>> reader_commands(const FleetSettings& settings) {
  std::vector<std::pair<std::string, Command>> commands;
  if (settings.storage != "together") return commands;
  const suites::StorageOptions& storage = settings.measured.storage;
  const auto add = [&](const std::string& flag, const std::string& directory) {
    const Arguments reader{settings.plan.program.front(), "fleet", as_reader, flag + directory,
                           fmt::format("--profile={}", to_string(settings.measured.profile))};
    commands.emplace_back(directory,
                          fleet::step_command(settings.plan, settings.plan.nodes, reader));
  };
  for (const auto& path : storage.paths) add("--path=together=", path.directory);
  for (const auto& path : storage.datasets) add("--dataset=together=", path.directory);
  return commands;
}

int serve_as_reader(const Arguments& arguments) {
  CommandLine flags("nodegauge fleet", "", "");
  suites::Options options;
  suites::add_flags(flags, options, suites::all_suites());
  flags.parse(arguments);
  catch_interruptions(false);
  Session session;
  fleet::serve_reader(environment("SLURMD_NODENAME").value_or(""), [&](const auto& progress) {
    const Mount mount = suites::describe_path(suites::measured_paths(options.storage).front());
    return measure_storage(session, {.files = suites::files_under(mount, options),
                                     .readers = 4,
                                     .duration = std::chrono::minutes(10),
                                     .progress = progress});
  });
  return 0;
}

/// Returns the text for people, and whether every path gave a figure.
std::pair<std::string, bool> read_paths_together(const FleetSettings& settings,
                                                 const fleet::Folder& folder,
                                                 const ProgressLine& line) {
  std::string text;
  Value::List reads;
  bool all = true;
  for (const auto& [directory, command] : reader_commands(settings)) {
    if (!settings.quiet) line.remark("Reading " + directory + " from all nodes at once.");
    const fleet::JointRead read = fleet::read_together(
        command, settings.plan.nodes, Seconds(settings.measured.by_profile(2, 5, 20)));
    text += fleet::joint_text(directory, read);
    reads.emplace_back(fleet::joint_facts(directory, read));
    all &= read.total().has_value();
  }
  replace_file(folder.path() / "logs/together.json", to_json(Facts{{"reads", reads}}));
  return {text, all};
}

void print_network_commands(const FleetSettings& settings,
                            const std::map<std::string, fleet::NodeState>& states) {
  const auto show = [](const char* when, const Command& command) {
    fmt::print("# {}:\n{}\n", when, printable(fleet::shell_line(command.arguments)));
  };
  fleet::Plan plan = settings.plan;
  if (!settings.in_allocation) {
    show("Then for each node type, with a time limit that suits its size",
         fleet::allocation_command(plan, {"NODE", "PEER"}, states.begin()->second,
                                   settings.pace.wait));
    plan.extra = {"--jobid=ID"};
  }
  show("For each pair of each round, and at last for all nodes that passed",
       fleet::rank_command(plan, {"NODE", "PEER"}));
}

void print_commands(const FleetSettings& settings, const fleet::Launcher& launcher,
                    fleet::Folder& folder, const std::map<std::string, fleet::NodeState>& states) {
  for (const auto& [node, state] : states) {
    if (folder.complete_runs(node) > 0) {
      fmt::print("# {}: measured already\n", node);
    } else if (state.kind == fleet::NodeState::Kind::unavailable) {
      fmt::print("# {}: not measured: {}\n", node, printable(state.words));
    } else {
      const auto log = folder.log(node, folder.attempts(node) + 1);
      fmt::print("{}\n",
                 printable(fleet::shell_line(launcher.command(node, state, log).arguments)));
    }
  }
  if (!settings.pairs.empty()) print_network_commands(settings, states);
  for (const auto& [directory, command] : reader_commands(settings)) {
    fmt::print("{}\n", printable(fleet::shell_line(command.arguments)));
  }
}

int measure_and_report(FleetSettings& settings, fleet::Launcher& launcher, fleet::Folder& folder,
                       const fleet::Names& nodes, const analysis::Criteria& criteria) {
  const ProgressLine line(!settings.quiet);
  const auto announce = [&](const std::string& text) {
    if (!settings.quiet) line.remark(text);
  };
  std::size_t logged = 0;
  settings.pace.on_progress = [&](const fleet::Progress& now) {
    const std::string text =
        fmt::format("{} ended, {} running, {} pending, {} to submit, {} left out", now.ended,
                    now.running, now.pending, now.waiting, now.left_out);
    line.show(text);
    if (std::exchange(logged, now.ended) < now.ended && isatty(STDERR_FILENO) == 0) announce(text);
  };
  for (const suites::LabelledPath& path : settings.measured.storage.paths) {
    announce("Each node writes scratch files under " + path.directory + ", and removes them.");
  }
  fleet::FleetRun fleet_run =
      fleet::fleet_run(launcher, folder, nodes, settings.pace, criteria, announce);
  line.show("");
  const bool in_pairs = !settings.pairs.empty();
  if (fleet_run.comparison) {
    if (in_pairs) {
      fleet::network_run(settings.plan, settings.network, launcher, folder, nodes, settings.pace,
                         fleet_run, announce);
    }
    fleet::judge_with_network(fleet_run, folder, nodes, criteria);
  }

  const Judging& judging = settings.judging;
  const int status = fleet_run.comparison ? judging.finish(*fleet_run.comparison) : exit_unable;
  std::FILE* const text = judging.format.empty() || judging.format == "text" ? stdout : stderr;
  fmt::print(text, "{}{}", fleet_run.comparison ? "\n" : "", fleet::fleet_run_text(fleet_run));
  std::fflush(stdout);
  if (!fleet_run.comparison) throw Error(errors::no_figure, "no node gave a result");
  const auto ran = [](const analysis::NodePair& pair) {
    return pair.outcome <= analysis::PairOutcome::slow;
  };
  if (in_pairs && std::ranges::none_of(fleet_run.comparison->pairs, ran))
    throw Error(errors::no_figure, "no pair of nodes got through its tests");
  if (!in_pairs) analysis::require_figures(*fleet_run.comparison);
  analysis::require_baseline(*fleet_run.comparison);
  if (status == 0 && !fleet_run.refused.empty())
    throw Error(errors::slurm, "Slurm refused the jobs of " + fleet::fold(fleet_run.refused));
  if (settings.storage == "together") {
    const auto [totals, all] = read_paths_together(settings, folder, line);
    fmt::print(text, "\n{}", totals);
    if (!all) throw Error(errors::no_figure, "reading from all nodes at once gave no figure");
  }
  return status;
}

}  // namespace

int fleet(const Arguments& arguments) {
  if (!arguments.empty() && arguments[0] == as_reader) {
    return serve_as_reader({arguments.begin() + 1, arguments.end()});
  }
  auto parsed = parse_fleet(arguments);
  if (!parsed) return 0;
  FleetSettings& settings = *parsed;
  const analysis::Criteria criteria = analysis::read_criteria(settings.judging.options);
  fleet::Folder folder(settings.out);
  fleet::Plan& plan = settings.plan;
  plan.job_name = folder.job_name();
  plan.program.push_back("--out=" + (folder.path() / "").string());
  if (settings.in_allocation) plan.gpus = fleet::gpus_held_by(environment("SLURM_JOB_ID").value());
  const auto launcher =
      settings.in_allocation ? fleet::step_launcher(plan) : fleet::batch_launcher(plan);
  const auto states = launcher->nodes();
  const fleet::Names nodes = chosen_nodes(plan, states);
  if (settings.dry_run) {
    print_commands(settings, *launcher, folder, states);
    return 0;
  }

  folder.claim();
  catch_interruptions(false);
  try {
    return measure_and_report(settings, *launcher, folder, nodes, criteria);
  } catch (const Error& error) {
    if (error.code() != errors::interrupted) throw;
    std::fputs("nodegauge: fleet has cancelled its jobs; the same command resumes\n", stderr);
    end_if_interrupted();
    return exit_unable;
  }
}

}  // namespace nodegauge::commands
