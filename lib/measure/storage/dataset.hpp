#pragma once

#include <filesystem>
#include <string>
#include <vector>

#include "base/clock.hpp"
#include "measure/storage/data_file.hpp"
#include "node/topology.hpp"

namespace nodegauge::measure::storage {

/// A bounded sample of a user's files, none of them empty and each there once.
struct Dataset {
  std::vector<DataFile> large;  ///< The largest: few enough to be open all at once.
  std::vector<DataFile> small;  ///< Those of up to 16 MiB.
  std::string why_none;         ///< If either list is empty.
};

/// A folder on the file system that holds a data set: its own or, where it is mostly links to
/// another, one on that.
std::filesystem::path home_of_dataset(const std::filesystem::path& root);

/// As `node::describe_mount`, of that file system.
Mount describe_dataset(const std::filesystem::path& root);

/// Lists a tree for at most `time`, or ten times that while it has found no file. Links to files
/// and folders on that file system are followed.
Dataset list_dataset(const node::Topology& topology, const Mount& mount, Seconds time);

}  // namespace nodegauge::measure::storage
