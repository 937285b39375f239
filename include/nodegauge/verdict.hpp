#pragma once

#include <cstddef>
#include <cstdint>
#include <filesystem>
#include <optional>
#include <string>
#include <vector>

// What `nodegauge compare` says about result files. docs/causes.md describes each cause.

namespace nodegauge {

enum class Severity : std::uint8_t {
  info,  ///< Worth knowing, such as a limit of the design.
  warn,  ///< A smaller loss, one that the user can avoid, or a figure that cannot be trusted.
  fail,  ///< The node is not as it should be.
};

/// One fault of one node.
struct Finding {
  std::string node;
  std::string component;  ///< "gpu:3", "numa:1", "path:scratch", "port:mlx5_0" or "node".
  std::string pci;        ///< Of a GPU.
  std::string uuid;       ///< Of a GPU.
  Severity severity = Severity::info;
  std::string cause;            ///< A word for programs, such as "pcie_link_degraded".
  std::optional<double> ratio;  ///< Measured over expected speed.
  std::vector<std::string> cases;
  std::string evidence;   ///< One sentence, with the figures.
  std::string action;     ///< What to do next.
  std::string history;    ///< Whether the loss was there before, if an earlier file can tell.
  std::string reference;  ///< What the figure was held against, and on whose word.
  std::string status;     ///< "new", "persisting" or "fixed", if an earlier file can tell.
  std::string measured;   ///< When the run that shows it started, if that is known.
  std::string
      peer;  ///< The other end, if it is about the path between two nodes and blames neither.

  bool operator==(const Finding&) const = default;
};

/// The nodes of one type.
struct Group {
  std::string type;
  std::vector<std::string> nodes;

  bool operator==(const Group&) const = default;
};

/// Counts of cases. With nothing judged, the absence of findings says nothing.
struct Coverage {
  std::size_t judged = 0;
  std::size_t skipped = 0;       ///< They gave no figure.
  std::size_t no_reference = 0;  ///< There was nothing to compare their figures with.

  bool operator==(const Coverage&) const = default;
};

/// A file that could not be read, or only in part.
struct UnreadFile {
  std::string file;
  std::string reason;

  bool operator==(const UnreadFile&) const = default;
};

/// Something that the results say nothing about, on one node or more.
struct Unchecked {
  std::string what;    ///< "GPU memory".
  std::string reason;  ///< "no NVIDIA driver was found".
  std::vector<std::string> nodes;

  bool operator==(const Unchecked&) const = default;
};

/// How recent a node's results are.
struct NodeDate {
  std::string node;
  std::string measured;  ///< When its newest run started, in UTC. Empty if that is unknown.
  bool by_file = false;  ///< That is only the time of a file of another tool.

  bool operator==(const NodeDate&) const = default;
};

struct Verdict {
  std::vector<Group> groups;
  std::vector<Finding> findings;  ///< Worst first.
  std::vector<Finding> accepted;  ///< Those that `JudgeOptions::accept` silenced.
  Coverage coverage;
  std::vector<UnreadFile> unread;
  std::vector<Unchecked> unchecked;
  std::vector<Finding> fixed;  ///< Those of the runs before, which the newest no longer show.
  std::vector<NodeDate> dates;
  std::vector<std::string> unjudged;  ///< Nodes whose figures all lack a reference.

  bool operator==(const Verdict&) const = default;
};

/// The flags of `nodegauge compare` that have these names. Each may be left empty.
struct JudgeOptions {
  std::filesystem::path baseline;
  std::filesystem::path types;
  std::filesystem::path accept;
  std::filesystem::path parts;
  std::string expect;  ///< "8 x H100 SXM".
};

/// Judges result files, other tools' output, and folders of them. Touches no hardware. Throws
/// `UsageError` if a path does not exist, a file of `options` is malformed, the baseline matches no
/// node, or there is no figure at all.
Verdict judge(const std::vector<std::filesystem::path>& results, const JudgeOptions& options = {});

}  // namespace nodegauge
