#pragma once

#include <nodegauge/storage.hpp>

#include "node/mounts.hpp"
#include "support/programs.hpp"

namespace nodegauge::test {

/// A short read of a few scratch files.
inline StorageRequest brief(const TempDir& folder, Workload workload = Workload::sequential) {
  return {.files = {.directory = folder.path(),
                    .scratch_bytes = 20 << 20,
                    .scratch_files = 40,
                    .preparation = Seconds(30)},
          .workload = workload,
          .readers = 2,
          .duration = Seconds(0.05)};
}

/// Whether the kernel's counters can prove anything about reads in this folder.
inline bool on_plain_disk(const TempDir& folder) {
  return node::backing_of(node::describe_mount(folder.path()).type) == node::Backing::disk &&
         node::storage_bytes_read();
}

}  // namespace nodegauge::test
