#include "fleet_settings.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <cmath>

#include "analysis/host_list.hpp"
#include "base/random.hpp"
#include "fleet/fleet_run.hpp"
#include "run/own_programs.hpp"
#include "suites/catalogue.hpp"
#include "suites/suite.hpp"

namespace nodegauge::commands {
namespace {

fleet::Names names_in(const std::string& list) {
  const auto names = analysis::unfold_hosts(list);
  if (names.empty()) throw UsageError("the list names no node");
  for (const std::string& name : names) {
    if (!is_label(name)) throw UsageError(fmt::format("'{}' is not the name of a node", name));
  }
  return {names.begin(), names.end()};
}

void add_own_flags(CommandLine& flags, FleetSettings& settings) {
  flags.text("--out", "DIR", settings.out,
             "For results and logs; all nodes must see it (required)");
  flags.text("--partition", "P", settings.plan.partition, "Its nodes (default: Slurm's default)");
  flags.option("--nodes", "LIST", "Only these nodes: gpu[001-016]",
               [&](const std::string& list) { settings.plan.nodes = names_in(list); });
  flags.option("--max-parallel", "N", "The most jobs at a time (default: 8)",
               [&](const std::string& text) {
                 settings.pace.max_parallel = integer_argument(text, 1, 100000);
               });
  flags.option("--wait", "SECONDS", "How long to wait for busy nodes (default: 600)",
               [&](const std::string& text) {
                 settings.pace.wait = Seconds(number_argument(text, 1, 1e7));
               });
  flags.choice("--storage", {"apart", "together"}, settings.storage,
               "together: in an allocation, also read each --path from all nodes at once");
  flags.flag("--network", settings.pairs,
             "Then measure the nodes in pairs; --network=all-pairs measures every pair");
  flags.text("--interface", "NAME", settings.network.options.interface,
             "For TCP between nodes (default: the fastest that both have)");
  flags.flag("--power-up", settings.plan.power_up,
             "Also the nodes that are powered down, which Slurm then boots");
  flags.flag("--dry-run", settings.dry_run, "Print the commands and submit nothing");
  flags.flag("--quiet", settings.quiet, "Print no progress");
  settings.judging.add_flags(flags);
}

/// Returns the titles of their sections. They are checked here, so that no job starts in vain.
std::vector<std::string> add_run_flags(CommandLine& flags, FleetSettings& settings,
                                       bool& any_pathless) {
  const std::string title = "On each node, as in `nodegauge run`";
  flags.section(title);
  flags.repeated("--suite", "NAME", "Only these suites", [&](const std::string& name) {
    any_pathless |= !suites::find_suite(name).uses_paths;
  });
  flags.repeated("--program", "FILE", "Also your own benchmarks; all nodes must see the file",
                 [](const std::string& file) { run::require_program(file); });
  flags.option("--time-limit", "SECONDS", "End each run by then", [&](const std::string& text) {
    settings.plan.minutes = 2 + static_cast<int>(std::ceil(number_argument(text, 1, 1e6) / 60));
  });
  flags.option("--patience", "SECONDS", "How long a step may make no progress",
               [&](const std::string& text) {
                 settings.network.options.patience = Seconds(number_argument(text, 1, 1e6));
               });
  std::vector<std::string> titles =
      suites::add_flags(flags, settings.measured, suites::all_suites());
  titles.push_back(title);
  return titles;
}

void plan_network(FleetSettings& settings) {
  fleet::NetworkPlan& network = settings.network;
  network.all_pairs = settings.pairs == "all-pairs";
  if (settings.pairs.empty() && !network.options.interface.empty())
    throw UsageError("--interface needs --network");
  if (!settings.pairs.empty() && settings.pairs != "true" && !network.all_pairs)
    throw UsageError(fmt::format("--network: '{}' is not all-pairs", settings.pairs));
  network.in_allocation = settings.in_allocation;
  network.options.duration = Seconds(settings.measured.by_profile(0.25, 0.5, 2.0));
  network.options.token = random_hex(16) + random_hex(16);
  network.options.force = settings.measured.force;
  if (const auto& gpus = settings.measured.gpus)
    network.options.gpus.assign(gpus->begin(), gpus->end());
}

void keep_to_allocation(fleet::Plan& plan) {
  if (!plan.partition.empty()) {
    throw UsageError(
        "--partition does not apply inside an allocation, whose own nodes are measured");
  }
  const auto list = environment("SLURM_JOB_NODELIST");
  if (!list) throw UsageError("SLURM_JOB_ID is set but SLURM_JOB_NODELIST is not");
  const fleet::Names allocated = names_in(*list);
  if (plan.nodes.empty()) plan.nodes = allocated;
  fleet::Names outside = plan.nodes;
  std::erase_if(outside, [&](const std::string& node) { return allocated.contains(node); });
  if (!outside.empty()) {
    throw UsageError(
        fmt::format("--nodes: this allocation does not have {}", fleet::fold(outside)));
  }
}

}  // namespace

std::optional<FleetSettings> parse_fleet(const Arguments& arguments) {
  FleetSettings settings;
  CommandLine flags("nodegauge fleet",
                    "Measures each node of a Slurm partition in a short job, and compares them.",
                    "nodegauge fleet --out results/ --partition gpu -- --account=lab");
  fleet::Plan& plan = settings.plan;
  flags.operands("-- SBATCH_ARGS", plan.extra, "passed on to sbatch or, in an allocation, to srun");
  add_own_flags(flags, settings);
  bool any_pathless = false;
  const auto sections = add_run_flags(flags, settings, any_pathless);
  if (!flags.parse(arguments)) return std::nullopt;

  if (settings.out.empty()) throw UsageError("--out DIR is required; try --help");
  if (!plan.extra.empty() && !plan.extra.front().starts_with('-')) {
    throw UsageError(fmt::format("'{}' is not a flag; try --help", plan.extra.front()));
  }
  plan.program = {std::filesystem::read_symlink("/proc/self/exe"), "run", "--no-scratch"};
  for (const std::string& section : sections) {
    for (std::string& given : flags.given(section)) plan.program.push_back(std::move(given));
  }
  if (plan.minutes == 0) plan.minutes = settings.measured.by_profile(5, 10, 60);

  const suites::StorageOptions& storage = settings.measured.storage;
  const bool has_path = !storage.paths.empty() || !storage.datasets.empty();
  const auto is_suite = [](const std::string& given) { return given.starts_with("--suite="); };
  if (!has_path && !any_pathless && std::ranges::any_of(plan.program, is_suite)) {
    throw UsageError("those suites need --path DIR, since fleet writes scratch files nowhere else");
  }
  if (settings.storage == "together" && !(has_path && settings.in_allocation)) {
    throw UsageError("--storage together needs --path DIR, and an allocation (salloc or sbatch)");
  }
  plan_network(settings);
  if (settings.in_allocation) keep_to_allocation(plan);
  return settings;
}

}  // namespace nodegauge::commands
