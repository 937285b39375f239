#include "watch/rank_variables.hpp"

#include <array>

#include "base/number_list.hpp"
#include "base/text.hpp"
#include "watch/processes.hpp"

namespace nodegauge::watch {

RankVariables rank_variables_in(std::string_view variables) {
  // Rank, local rank and world size, from the outermost launcher to the innermost.
  static constexpr std::array<std::array<std::string_view, 3>, 7> launchers{
      {{"SLURM_PROCID", "SLURM_LOCALID", "SLURM_STEP_NUM_TASKS"},
       {"PMIX_RANK", "SLURM_LOCALID", "SLURM_STEP_NUM_TASKS"},
       {"PMI_RANK", "MPI_LOCALRANKID", "PMI_SIZE"},
       {"MV2_COMM_WORLD_RANK", "MV2_COMM_WORLD_LOCAL_RANK", "MV2_COMM_WORLD_SIZE"},
       {"OMPI_COMM_WORLD_RANK", "OMPI_COMM_WORLD_LOCAL_RANK", "OMPI_COMM_WORLD_SIZE"},
       {"LOCAL_RANK", "LOCAL_RANK", "WORLD_SIZE"},
       {"RANK", "LOCAL_RANK", "WORLD_SIZE"}}};
  const auto number = [&](std::string_view name) {
    const auto value = parse_number<int>(variable_in(variables, name));
    return value >= 0 && value <= largest_listed_number ? value : std::nullopt;
  };
  RankVariables found;
  for (int place = 1; const auto& [rank, local, size] : launchers) {
    if (number(rank)) {
      found = {place, number(rank), number(local) ? number(local) : found.local_rank,
               number(size) ? number(size) : found.world_size};
    }
    ++place;
  }
  return found;
}

RankVariables rank_variables_of(pid_t process) {
  return rank_variables_in(proc_file(process, "environ"));
}

std::string job_id_of(pid_t process) {
  const std::string variables = proc_file(process, "environ");
  for (const char* name : {"SLURM_JOB_ID", "LSB_JOBID", "PBS_JOBID"}) {
    if (const std::string_view id = variable_in(variables, name); !id.empty())
      return std::string(id);
  }
  return {};
}

Kin::Kin(pid_t member)
    : job_(job_id_of(member)), parallel_(rank_variables_of(member).world_size > 1) {}

bool Kin::includes(pid_t process) const {
  if (!job_.empty()) return in_job(process, job_);
  return parallel_ && rank_variables_of(process).world_size > 1;
}

}  // namespace nodegauge::watch
