#include <fcntl.h>
#include <fmt/format.h>

#include <algorithm>
#include <climits>
#include <csignal>

#include "base/errors.hpp"
#include "base/text.hpp"
#include "fleet/launcher.hpp"
#include "fleet/slurm.hpp"

namespace nodegauge::fleet {
namespace {

class StepLauncher final : public Launcher {
 public:
  explicit StepLauncher(Plan plan) : plan_(std::move(plan)) {}

  std::map<std::string, NodeState> nodes() override {
    std::map<std::string, NodeState> nodes;
    for (const std::string& node : plan_.nodes) nodes[node] = {};
    return nodes;
  }

  Command command(const std::string& node, const NodeState& /*state*/,
                  const std::filesystem::path& /*log*/) const override {
    return step_command(plan_, {node}, plan_.program);
  }

  void start(const std::string& node, const NodeState& state,
             const std::filesystem::path& log) override {
    const FileDescriptor in = memory_file();
    const FileDescriptor out(open(log.c_str(), O_WRONLY | O_CREAT | O_APPEND | O_CLOEXEC, 0666));
    if (!out) throw system_failure("cannot write " + log.string());
    Command srun = command(node, state, log);
    srun.descriptors = {{0, in.get()}, {1, out.get()}, {2, out.get()}};
    steps_.erase(node);
    try {
      steps_.try_emplace(node, srun, log);
    } catch (const Error&) {
      std::filesystem::remove(log);  // A log says that a job has started.
      throw;
    }
  }

  std::map<std::string, JobState> jobs() override {
    std::map<std::string, JobState> states;
    for (auto& [node, step] : steps_) {
      if (!step.end) step.end = end_of(step);
      states[node] = step.end.value_or(JobState{Phase::running});
    }
    return states;
  }

  void withdraw(const std::string& /*node*/) override {}

  void cancel_all() override {
    // srun passes SIGINT on, where SIGTERM would make it kill the run before that has cleared up.
    for (auto& [node, step] : steps_) step.srun.signal(SIGINT);
    const Instant end = after(clearing_up);
    for (auto& [node, step] : steps_) step.srun.wait_until(end);
    steps_.clear();
  }

 private:
  struct Step {
    Step(const Command& command, std::filesystem::path file)
        : srun(command), log(std::move(file)) {}
    Process srun;
    std::filesystem::path log;
    std::optional<JobState> end;
    Instant started = Clock::now();
  };

  /// "RUNNING", unless the allocation is suspended or has been taken away.
  static std::string allocation_state() {
    try {
      return state_of_job(environment("SLURM_JOB_ID").value_or(""));
    } catch (const Error&) {
      return "not known to squeue";
    }
  }

  std::optional<JobState> end_of(Step& step) const {
    // srun waits without end for a node that has died, whatever the step's time limit.
    if (since(step.started) > std::chrono::minutes(plan_.minutes + 2)) {
      step.started = Clock::now();
      if (allocation_state() != "SUSPENDED") step.srun.kill();
    }
    const auto exit = step.srun.wait_until(Clock::now());
    if (!exit) return std::nullopt;
    const std::string words = "srun " + exit->describe();
    if (exit->ok()) return JobState{Phase::succeeded, words};
    const std::string log = read_file(step.log).value_or("");
    if (contains(log, "NODE FAILURE") || contains(log, "Node failure"))
      return JobState{Phase::lost, words};
    for (const std::string_view line : split(log, '\n')) {
      if (contains(line, "Unable to create step") || contains(line, "Out Of Memory") ||
          (contains(line, " CANCELLED AT ") && !contains(line, "TIME LIMIT")))
        return JobState{Phase::withdrawn, std::string(trim(line))};
    }
    const std::string state = allocation_state();
    return state == "RUNNING" || state == "NODE_FAIL"
               ? JobState{Phase::failed, words}
               : JobState{Phase::withdrawn, "the allocation is " + state};
  }

  Plan plan_;
  std::map<std::string, Step> steps_;
};

}  // namespace

Command step_command(const Plan& plan, const Names& nodes,
                     const std::vector<std::string>& program) {
  Command command{{"srun", "--job-name=" + plan.job_name,
                   "--nodelist=" + join({nodes.begin(), nodes.end()}, ","),
                   fmt::format("--nodes={}", nodes.size()),
                   fmt::format("--ntasks={}", nodes.size()), "--ntasks-per-node=1",
                   fmt::format("--time={}", plan.minutes), "--whole", "--overlap",
                   "--cpu-bind=none", "--kill-on-bad-exit=0", "--wait=0", "--disable-status"}};
  // A step that names no GPUs gets the job's request, which may be for all nodes or for one task.
  int gpus = INT_MAX;
  for (const std::string& node : nodes)
    gpus = std::min(gpus, plan.gpus.contains(node) ? plan.gpus.at(node) : -1);
  if (gpus >= 0 && gpus < INT_MAX && !find_flag(plan.extra, gpu_flags))
    command.arguments.push_back(gpus > 0 ? fmt::format("--gres=gpu:{}", gpus) : "--gres=none");
  command.arguments.insert(command.arguments.end(), plan.extra.begin(), plan.extra.end());
  command.arguments.insert(command.arguments.end(), program.begin(), program.end());
  // These describe the tasks of the user's own program, and would confine ours to one's share.
  for (const char* name :
       {"SLURM_CPUS_PER_TASK", "SRUN_CPUS_PER_TASK", "SLURM_TRES_PER_TASK", "SLURM_GPUS",
        "SLURM_GPUS_PER_TASK", "SLURM_NTASKS_PER_GPU", "SLURM_GPU_BIND", "SLURM_LABELIO",
        "SLURM_TRES_BIND", "SLURM_GPUS_PER_NODE", "SLURM_GPUS_PER_SOCKET", "SLURM_GRES",
        "SLURM_CPUS_PER_GPU", "SLURM_NTASKS_PER_TRES", "SLURM_EXACT", "SLURM_EXCLUSIVE",
        "SLURM_MEM_BIND", "SLURM_DISTRIBUTION"}) {
    command.environment[name] = std::nullopt;
  }
  command.own_group = true;
  return command;
}

std::unique_ptr<Launcher> step_launcher(const Plan& plan) {
  return std::make_unique<StepLauncher>(plan);
}

}  // namespace nodegauge::fleet
