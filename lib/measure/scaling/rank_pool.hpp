#pragma once

#include <functional>
#include <map>
#include <memory>
#include <vector>

#include "measure/scaling/protocol.hpp"
#include "measure/session_state.hpp"

namespace nodegauge::measure::scaling {

struct Round {
  std::vector<double> times;       ///< Each worker's for one step, from the common start.
  std::optional<double> cpu_wait;  ///< The longest.
};

/// The workers of the scaling cases, processes or threads. They stay from case to case, since a
/// context takes long to make, and none is left when this is destroyed.
class RankPool {
 public:
  RankPool();
  ~RankPool();

  /// Starts the workers that `request` needs and lacks, and makes its workers the team: in the
  /// order of its GPUs, those of one GPU together.
  void assemble(SessionState& state, const ScalingRequest& request);
  std::size_t size() const { return team_.size(); }

  /// Gives each member of the team the order for its rank, and returns their replies. Throws the
  /// failure of one, under its name, if it reports one, dies or falls silent. What is `slow` gets
  /// several times as long.
  std::vector<WorkerReply> ask(const std::function<WorkerCommand(int rank)>& order_for,
                               std::string_view what, bool slow = false);

  /// Makes the team one NCCL group, unless it is already. Returns NCCL's version.
  int connect();
  /// The same in two steps, for a group that has ranks on other nodes too.
  gpu::GroupId name_group();
  int join(const gpu::GroupId& group, int first_rank, int ranks);

  /// Has the team take the steps that it was prepared for, from a common start.
  Round run_steps(int steps, bool slow = false);

 private:
  class Member;
  static std::vector<WorkerReply> ask(const std::vector<Member*>& members,
                                      const std::function<WorkerCommand(int)>& order_for,
                                      std::string_view what, bool slow);
  void dismiss();

  bool threads_ = false;
  std::map<std::pair<GpuIndex, int>, std::unique_ptr<Member>> members_;
  std::vector<Member*> team_;
  std::vector<Member*> connected_;
  int nccl_version_ = 0;
};

}  // namespace nodegauge::measure::scaling
