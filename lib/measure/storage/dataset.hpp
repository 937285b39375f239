#pragma once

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
};

/// Lists a tree for at most `time`, or ten times that while it has found no file. A link to a file
/// on the same file system counts as that file.
Dataset list_dataset(const node::Topology& topology, const std::string& root, Seconds time);

}  // namespace nodegauge::measure::storage
