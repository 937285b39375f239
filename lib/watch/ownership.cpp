#include "watch/ownership.hpp"

namespace nodegauge::watch {

void Ownership::decide(GpuSample& gpu, const ProcessTree& tree, const CpuSet& job_cpus,
                       const Kin& kin) {
  std::set<pid_t> unseen;
  for (const auto& [process, bytes] : gpu.processes.value_or(std::vector<gpu::GpuProcess>())) {
    bool ours = tree.contains(process);
    if (ours) {
      gpu.owner_cpus.merge(affinity_of(process));
    } else if (const auto stat = read_stat(process)) {
      ours = stat->name.starts_with("nvidia-cuda-mps");  // It computes for its clients.
    } else {
      // In a container no number can be checked. Elsewhere the process has just ended, or /proc
      // hides it because it is another user's, and then it is still there next time.
      unseen.insert(process);
      if (host_numbering_ && !unseen_before_.contains(process)) continue;
      ours = !host_numbering_;
    }
    (ours ? gpu.ours : gpu.others) = true;
    gpu.strangers |= !ours && !kin.includes(process);
    if (ours) gpu.held_bytes += static_cast<double>(bytes.value_or(0));
  }
  // Work with nobody on the GPU was done by a process too short-lived to be seen.
  if (!gpu.ours && !gpu.others && !others_before_ && unseen.empty()) {
    gpu.ours = gpu.busy >= pause_below;
  }
  if (gpu.ours && gpu.owner_cpus.empty()) gpu.owner_cpus = job_cpus;
  others_before_ = gpu.others;
  unseen_before_ = std::move(unseen);
}

}  // namespace nodegauge::watch
