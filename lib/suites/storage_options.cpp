#include "suites/storage_options.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <filesystem>

#include <nodegauge/error.hpp>

namespace nodegauge::suites {

std::vector<LabelledPath> measured_paths(const StorageOptions& options) {
  if (options.paths.empty()) return {{.directory = "."}};
  return options.paths;
}

Mount describe_path(const LabelledPath& path) {
  return {.label = path.label, .directory = std::filesystem::absolute(path.directory)};
}

void add_mount(Node& node, Mount mount) {
  if (std::ranges::find(node.mounts, mount.label, &Mount::label) != node.mounts.end()) {
    throw UsageError(
        fmt::format("two paths have the label '{}'; name them as --path LABEL=DIR", mount.label));
  }
  node.mounts.push_back(std::move(mount));
}

}  // namespace nodegauge::suites
