#pragma once

#include <map>
#include <string>
#include <vector>

#include "support/programs.hpp"

namespace nodegauge::test {

/// A Slurm cluster of the nodes n1, n2 and n3, each with one GPU or two, in the partitions `gpu`
/// and `urgent`, whose jobs preempt. It has its own munged, key, configuration and ports, listens
/// on loopback only, and is gone when destroyed. While it lives, Slurm's programs in this process's
/// environment talk to it and to no other.
class Cluster {
 public:
  /// Why there can be none on this machine, or nothing.
  static std::string obstacle();

  /// `apart` puts each node into a network namespace of its name, with the interface `eth0` on a
  /// bridge. This process then leaves the machine's network for good, and listens on that bridge.
  explicit Cluster(bool apart = false, int gpus = 1);
  Cluster(const Cluster&) = delete;
  ~Cluster();

  /// Runs a program, and returns its output. Throws if it fails.
  static std::string run(const std::vector<std::string>& arguments);

  /// Shell text that runs before each task on that node. What it prints as "export A=b" is set.
  void set_prolog(const std::string& node, const std::string& script) const;

  /// Holds what a node that is apart sends and receives to a rate such as "20mbit".
  static void throttle(const std::string& node, const std::string& rate);

  /// Ends a node's daemon and all that runs on the node at once, as a power cut would.
  void kill_node(const std::string& node);

 private:
  void start(const std::string& name, const std::vector<std::string>& arguments);
  std::string logs() const;

  TempDir dir_;
  ScopedEnvironment environment_;
  std::map<std::string, Process> daemons_;
};

}  // namespace nodegauge::test
