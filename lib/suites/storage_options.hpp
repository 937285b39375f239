#pragma once

#include <optional>
#include <set>
#include <string>
#include <vector>

#include <nodegauge/node.hpp>
#include <nodegauge/storage.hpp>

namespace nodegauge::suites {

struct FlagSet;
struct Options;

/// A directory that the user named. Without a label it gets one from its mount point.
struct LabelledPath {
  std::string label;
  std::string directory;
  bool dataset = false;
};

/// What is empty here is left to the profile or the workload.
struct StorageOptions {
  std::vector<LabelledPath> paths;
  std::vector<LabelledPath> datasets;  ///< These always have a label.
  std::optional<Seconds> read_time;

  std::set<int> readers;
  std::set<int> writers;
  std::optional<std::uint64_t> block_bytes;
  std::optional<int> queue_depth;
  std::optional<ReadEngine> engine;
  std::optional<ReadAccess> access;

  std::set<int> feed_cores;
  std::optional<double> cpu_ns_per_byte;
  std::optional<double> gpu_bytes_per_second;
};

/// `--path`, `--dataset` and `--read-seconds`, for both suites that read files.
extern const FlagSet path_flags;
extern const FlagSet storage_flags;
extern const FlagSet feed_flags;

/// The directories whose mounts the node's facts must hold. Touches none of them.
std::vector<LabelledPath> measured_paths(const StorageOptions& options);

/// The entry of `Node::mounts` for one directory. It opens the directory, so it can hang. Throws
/// `UsageError` if that is not a directory that can be read.
Mount describe_path(const LabelledPath& path);

/// Adds `mount` to the node. Throws `UsageError` if its label is taken.
void add_mount(Node& node, Mount mount);

/// The files that the profile reads under one of the node's mounts.
FileSource files_under(const Mount& mount, const Options& options);

/// The `clean_up` of both suites. It leaves data sets alone.
void clear_scratch(const Node& node, const Options& options);

}  // namespace nodegauge::suites
