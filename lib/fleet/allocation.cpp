#include "fleet/allocation.hpp"

#include <fmt/format.h>
#include <unistd.h>

#include <csignal>

#include "base/activity.hpp"
#include "base/text.hpp"
#include "fleet/slurm.hpp"
#include "schema/errors.hpp"

namespace nodegauge::fleet {

Command allocation_command(const Plan& plan, const Names& nodes, const NodeState& state,
                           Seconds wait) {
  Command salloc{{"salloc", "--job-name=" + plan.job_name + "-network",
                  "--partition=" + state.partition,
                  "--nodelist=" + join({nodes.begin(), nodes.end()}, ","),
                  fmt::format("--nodes={}", nodes.size()),
                  fmt::format("--immediate={:.0f}", wait.count()), "--no-kill", "--no-bell"}};
  for (std::string& argument : whole_node_arguments(plan, state))
    salloc.arguments.push_back(std::move(argument));
  // The allocation lasts as long as this command, which ends with its input.
  salloc.arguments.insert(salloc.arguments.end(),
                          {"sh", "-c", R"(echo "{\"job\":\"$SLURM_JOB_ID\"}"; exec cat)"});
  salloc.own_group = true;
  return salloc;
}

Allocation::Allocation(Command salloc) {
  const FileDescriptor complaints = memory_file();
  salloc.descriptors = {{0, far_end_.get()}, {1, far_end_.get()}, {2, complaints.get()}};
  salloc_.emplace(salloc);
  far_end_ = {};
  while (id_.empty() && !channel_.closed() && interruption() == 0) {
    if (const auto granted = channel_.receive(after(Seconds(0.2)))) id_ = granted->job;
  }
  if (!id_.empty()) return;
  salloc_->signal(SIGINT);  // It then withdraws its request.
  release();
  throw_if_interrupted();
  lseek(complaints.get(), 0, SEEK_SET);
  const std::string said = read_all(complaints.get()).value_or("");
  std::vector<std::string> reasons;
  for (const std::string_view line : split(said, '\n')) {
    if (contains(line, "error") || contains(line, "option")) reasons.emplace_back(trim(line));
  }
  throw Error(errors::slurm, reasons.empty() ? "salloc gave no allocation" : join(reasons, "; "));
}

Allocation::~Allocation() { release(); }

void Allocation::release() {
  channel_.stop_sending();
  salloc_->wait_until(after(clearing_up));
}

void require_running(const std::string& job) {
  const std::string state = state_of_job(job);
  if (state == "RUNNING") return;
  throw Error(errors::slurm,
              fmt::format("the allocation {} is {}; the same command resumes", job, state));
}

}  // namespace nodegauge::fleet
