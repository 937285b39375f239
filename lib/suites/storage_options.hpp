#pragma once

#include <string>
#include <vector>

#include <nodegauge/node.hpp>

namespace nodegauge::suites {

/// A directory that the user named. Without a label it gets one from its mount point.
struct LabelledPath {
  std::string label;
  std::string directory;
};

struct StorageOptions {
  std::vector<LabelledPath> paths;
};

/// The directories whose mounts the node's facts must hold. Touches none of them.
std::vector<LabelledPath> measured_paths(const StorageOptions& options);

/// The entry of `Node::mounts` for one directory. It opens the directory, so it can hang. Throws
/// `UsageError` if that is not a directory that can be read.
Mount describe_path(const LabelledPath& path);

/// Adds `mount` to the node. Throws `UsageError` if its label is taken.
void add_mount(Node& node, Mount mount);

}  // namespace nodegauge::suites
