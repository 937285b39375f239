#include <fmt/format.h>
#include <unistd.h>

#include <algorithm>
#include <thread>

#include <nodegauge/error.hpp>

#include "base/text.hpp"
#include "fleet/launcher.hpp"
#include "fleet/slurm.hpp"
#include "schema/errors.hpp"

namespace nodegauge::fleet {
namespace {

class BatchLauncher final : public Launcher {
 public:
  explicit BatchLauncher(Plan plan) : plan_(std::move(plan)) {
    if (const auto flag = find_flag(plan_.extra, "--partition -p --nodelist -w")) {
      throw UsageError(fmt::format(
          "{} cannot follow --; choose the nodes with fleet's own --partition and --nodes", *flag));
    }
    if (const auto flag = find_flag(plan_.extra,
                                    "--job-name -J --output -o --error -e --nodes -N --array -a "
                                    "--wrap --wait -W --clusters -M --test-only --requeue")) {
      throw UsageError(
          fmt::format("{} cannot follow --, or fleet would lose track of its jobs", *flag));
    }
  }

  std::map<std::string, NodeState> nodes() override {
    std::vector<std::string> sinfo{"sinfo", "--noheader", "--Node", node_format};
    if (!plan_.partition.empty()) sinfo.push_back("--partition=" + plan_.partition);
    auto nodes = parse_nodes(ask_slurm({sinfo}), plan_.partition.empty() && plan_.nodes.empty(),
                             plan_.power_up || !plan_.nodes.empty());
    if (!plan_.nodes.empty()) {
      std::erase_if(nodes, [&](const auto& node) { return !plan_.nodes.contains(node.first); });
    }
    return nodes;
  }

  Command command(const std::string& node, const NodeState& state,
                  const std::filesystem::path& log) const override {
    std::vector<std::string> sbatch{"sbatch",
                                    "--parsable",
                                    "--job-name=" + plan_.job_name,
                                    "--partition=" + state.partition,
                                    "--nodelist=" + node,
                                    "--nodes=1",
                                    "--no-requeue",
                                    "--output=" + literal(log)};
    std::ranges::move(whole_node_arguments(plan_, state), std::back_inserter(sbatch));
    sbatch.push_back("--wrap=exec " + shell_line(plan_.program));
    Command command{sbatch};
    for (const char* name : {"SBATCH_ARRAY_INX", "SBATCH_WAIT", "SBATCH_ERROR"}) {
      command.environment[name] = std::nullopt;
    }
    return command;
  }

  void start(const std::string& node, const NodeState& state,
             const std::filesystem::path& log) override {
    const Command sbatch = command(node, state, log);
    ids_.erase(node);
    awaited_.insert(node);
    std::string answer;
    try {
      answer = ask_slurm(sbatch);
    } catch (const Error& error) {
      throw Error(errors::slurm, error.what(), status_of_refusal(error.what()));
    }
    const auto id = parse_job_id(answer);
    if (!id)
      throw Error(errors::slurm, fmt::format("sbatch gave no job id: {}", trim(answer)),
                  Status::timed_out);
    ids_[node] = *id;
  }

  std::map<std::string, JobState> jobs() override {
    std::map<std::string, JobState> states;
    for (QueuedJob& job : queue()) {
      const bool active = job.state.phase == Phase::pending || job.state.phase == Phase::running;
      // The queue knows a job of which sbatch told nothing, even one that has ended since.
      const bool is_new = seen_.insert(job.id).second && awaited_.contains(job.node);
      if (active || is_new) ids_[job.node] = job.id;
      if (const auto ours = ids_.find(job.node); ours == ids_.end() || ours->second != job.id) {
        continue;
      }
      if (job.clearing_up &&
          since(ended_.try_emplace(job.id, Clock::now()).first->second) < clearing_up) {
        job.state.phase = Phase::running;
      }
      states[job.node] = {job.state.phase, job.state.phase == Phase::pending
                                               ? job.state.words
                                               : fmt::format("job {} {}", job.id, job.state.words)};
    }
    return states;
  }

  void withdraw(const std::string& node) override {
    ask_slurm({{"scancel", "--quiet", "--state=PENDING", user(), "--name=" + plan_.job_name,
                std::to_string(ids_.at(node))}});
  }

  void cancel_all() override {
    ask_slurm({{"scancel", "--quiet", user(), "--name=" + plan_.job_name}});
    const auto remains = [](const QueuedJob& job) {
      return job.clearing_up || job.state.phase == Phase::running;
    };
    try {
      for (const Instant end = after(clearing_up);
           Clock::now() < end && std::ranges::any_of(queue(), remains);)
        std::this_thread::sleep_for(Seconds(0.5));
    } catch (const Error&) {
      return;  // They are cancelled, however slow squeue is to say so.
    }
  }

 private:
  static std::string user() { return fmt::format("--user={}", getuid()); }

  /// Slurm reads a file name as a pattern.
  static std::string literal(const std::filesystem::path& file) {
    std::string pattern;
    for (const char c : file.string()) {
      if (c == '\\') throw UsageError("--out: Slurm cannot write to a path with a backslash");
      pattern.append(c == '%' ? 2 : 1, c);
    }
    return pattern;
  }

  std::vector<QueuedJob> queue() const {
    return parse_jobs(ask_slurm({{"squeue", "--noheader", "--all", "--states=all", user(),
                                  "--name=" + plan_.job_name, job_format}}));
  }

  Plan plan_;
  std::map<std::string, std::uint64_t> ids_;
  Names awaited_;  ///< The nodes for which sbatch has been called.
  std::set<std::uint64_t> seen_;
  std::map<std::uint64_t, Instant> ended_;
};

}  // namespace

std::vector<std::string> whole_node_arguments(const Plan& plan, const NodeState& state) {
  std::vector<std::string> all;
  const auto unless = [&](std::string_view flags, const std::string& argument) {
    if (!find_flag(plan.extra, flags)) all.push_back(argument);
  };
  unless("--time -t", fmt::format("--time={}", plan.minutes));
  unless("--exclusive --oversubscribe -s", "--exclusive");
  unless("--mem --mem-per-cpu --mem-per-gpu", "--mem=0");
  if (state.gpus > 0) {
    unless(gpu_flags, fmt::format("--gres=gpu:{}", state.gpus));
  }
  all.insert(all.end(), plan.extra.begin(), plan.extra.end());
  return all;
}

std::unique_ptr<Launcher> batch_launcher(const Plan& plan) {
  return std::make_unique<BatchLauncher>(plan);
}

}  // namespace nodegauge::fleet
