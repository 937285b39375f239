#include <fmt/format.h>

#include "report/advice.hpp"

namespace nodegauge::report {

std::vector<std::string> job_lines(const analysis::JobRequest& job, std::string_view scheduler) {
  if (scheduler == "pbs") return {fmt::format("#PBS -l select=1:ncpus={}:ngpus=1", job.cores)};
  if (scheduler == "lsf") {
    return {fmt::format("#BSUB -n {}", job.cores),
            fmt::format("#BSUB -gpu \"num=1{}\"", job.near_gpu ? ":aff=yes" : ""),
            fmt::format("#BSUB -R \"span[hosts=1]{}\"", job.near_gpu ? " affinity[core(1)]" : "")};
  }
  std::vector<std::string> lines{"#SBATCH --ntasks=1", "#SBATCH --gres=gpu:1",
                                 fmt::format("#SBATCH --cpus-per-task={}", job.cores)};
  if (job.has_threads) lines.emplace_back("#SBATCH --threads-per-core=1");
  if (job.near_gpu) lines.emplace_back("#SBATCH --gres-flags=enforce-binding");
  return lines;
}

std::string numactl_line(const analysis::Binding& binding) {
  return fmt::format("numactl --cpunodebind={} --membind={}", binding.cpu_node,
                     binding.memory_node);
}

}  // namespace nodegauge::report
