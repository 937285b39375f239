#pragma once

#include <filesystem>
#include <set>
#include <string>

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

inline std::string text(const Facts& facts, const char* name) {
  return facts[name].text().value_or("(none)");
}

inline double number(const Facts& facts, const char* name) {
  return facts[name].number().value_or(-1);
}

/// Everything under a folder, by relative path.
inline std::set<std::string> contents(const std::filesystem::path& folder) {
  std::set<std::string> names;
  for (const auto& entry : std::filesystem::recursive_directory_iterator(folder)) {
    names.insert(entry.path().lexically_relative(folder));
  }
  return names;
}

/// Whether the kernel's counters can prove anything about reads in this folder.
inline bool on_plain_disk(const TempDir& folder) {
  return node::backing_of(node::describe_mount(folder.path()).type) == node::Backing::disk &&
         node::storage_bytes_read();
}

}  // namespace nodegauge::test
