#pragma once

#include <span>
#include <vector>

#include "measure/storage/source.hpp"

// Gets files past, out of or into the page cache.

namespace nodegauge::measure::storage {

/// Whether the file system takes direct reads of these files. Tries one.
bool takes_direct_reads(const node::Topology& topology, const Source& source,
                        std::span<const DataFile> files);

/// Drops scratch files from the page cache. A user's files stay, since their job may need them.
void evict(const Source& source, std::span<const DataFile> files);

/// Reads files into the page cache until the source's time for preparation or the job's memory runs
/// out. Returns them, cut to what was read.
std::vector<DataFile> load_into_cache(const Source& source, std::span<const DataFile> files);

}  // namespace nodegauge::measure::storage
