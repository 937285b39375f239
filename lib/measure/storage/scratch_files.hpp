#pragma once

#include <vector>

#include <nodegauge/storage.hpp>

#include "measure/storage/data_file.hpp"
#include "measure/storage/scratch_folder.hpp"
#include "node/topology.hpp"

// Writes scratch files, each with a pattern of its own, until a size or a time is reached. They are
// on the storage, and not in the page cache, when these return. Both throw as `write_failure` says.

namespace nodegauge::measure::storage {

inline constexpr std::uint64_t small_file_bytes = 128 << 10;

/// The most bytes that each of `count` large files may have, in whole MiB.
std::uint64_t large_file_bytes(const Mount& mount, const FileSource& limits, std::size_t count);

/// Several large files, so that a striped file system spreads them over its servers.
std::vector<DataFile> write_shards(const node::Topology& topology, const ScratchFolder& folder,
                                   const Mount& mount, const FileSource& limits);

std::vector<DataFile> write_small_files(const node::Topology& topology, const ScratchFolder& folder,
                                        const Mount& mount, const FileSource& limits);

}  // namespace nodegauge::measure::storage
