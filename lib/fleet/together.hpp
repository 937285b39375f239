#pragma once

#include <functional>

#include <nodegauge/facts.hpp>

#include "fleet/launcher.hpp"

// Reading one file system from all nodes at once. The nodes' clocks are never compared: all read
// without a break, and count the bytes between two marks that srun hands to each of them.

namespace nodegauge::fleet {

struct NodeRead {
  double bytes = 0;     ///< Between the marks.
  std::string cache;    ///< "cold", "warm" or "unknown".
  std::string trouble;  ///< Why the node does not count, if it does not.
};

struct JointRead {
  double seconds = 0;  ///< Between the marks.
  std::map<std::string, NodeRead> nodes;
  std::string complaint;  ///< What srun said, if it failed.

  /// Bytes per second of the nodes that count, if any does.
  std::optional<double> total() const;
};

/// `step` starts a program that calls `serve_reader` on each of `nodes`. Throws `Error`
/// "interrupted" once it has stopped them.
JointRead read_together(Command step, const Names& nodes, Seconds window);

/// Gets the bytes read so far every few milliseconds, and says whether to go on.
using ReadProgress = std::function<bool(std::uint64_t)>;

/// One node's side, on standard input and output.
void serve_reader(const std::string& node,
                  const std::function<Measurement(const ReadProgress&)>& read);

std::string joint_text(const std::string& path, const JointRead& read);
Facts joint_facts(const std::string& path, const JointRead& read);

}  // namespace nodegauge::fleet
