#pragma once

#include <optional>

#include "base/channel.hpp"
#include "fleet/launcher.hpp"

namespace nodegauge::fleet {

/// The salloc command for `nodes`, which are all like `state`.
Command allocation_command(const Plan& plan, const Names& nodes, const NodeState& state,
                           Seconds wait);

/// Nodes that are held at once. They are given back when this is destroyed, or this process dies.
class Allocation {
 public:
  /// Throws `Error` "slurm" with the reason if they are not granted.
  explicit Allocation(Command salloc);
  ~Allocation();

  const std::string& id() const { return id_; }

 private:
  struct Granted {
    std::string job;
    static void fields(auto& self, auto&& field) { field("job", self.job); }
  };

  void release();

  FileDescriptor far_end_;
  Channel<Cue, Granted> channel_{Frames::to_child(far_end_)};
  std::optional<Process> salloc_;
  std::string id_;
};

/// Throws `Error` "slurm" if Slurm has taken back the nodes of that allocation.
void require_running(const std::string& job);

}  // namespace nodegauge::fleet
