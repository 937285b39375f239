#pragma once

#include <optional>
#include <string>
#include <vector>

#include "base/process.hpp"
#include "measure/network/protocol.hpp"

namespace nodegauge::fleet {

using measure::network::RankCommand;
using measure::network::RankReply;

/// A job step with one rank on each of some nodes, which ends when this is destroyed.
class Ranks {
 public:
  Ranks(Command step, std::vector<std::string> nodes);
  ~Ranks();

  const std::vector<std::string>& nodes() const { return nodes_; }
  /// A rank has died or fallen silent, so no more can be asked.
  bool lost() const { return lost_; }

  /// Gives commands that run at the same time, each to its node or to all. Returns the replies in
  /// the order of the commands, and then of the nodes. Throws the first failure under its node's
  /// name, or `Error` "no_progress" if they are not done in time. `what` completes "while ...".
  std::vector<RankReply> ask(std::vector<RankCommand> commands, std::string_view what,
                             Seconds patience);

 private:
  std::string complaint() const;

  std::vector<std::string> nodes_;
  FileDescriptor far_end_;
  Channel<RankCommand, RankReply> channel_{Frames::to_child(far_end_)};
  FileDescriptor complaints_ = memory_file();
  std::optional<Process> srun_;
  int asked_ = 0;
  bool lost_ = false;
};

}  // namespace nodegauge::fleet
