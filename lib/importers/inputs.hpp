#pragma once

#include <cstdint>
#include <filesystem>
#include <optional>
#include <string>
#include <vector>

#include "results/runs.hpp"

// The files that a user gives a command: results, and other tools' output.

namespace nodegauge::importers {

struct InputOptions {
  std::string node;                  ///< For output that names none.
  std::optional<std::int64_t> date;  ///< For output without one, in place of the file's time.
  bool subfolders = false;
};

/// Reads files, and those in folders. There, a result's name must end in .json, and any other file
/// of no known format is passed over. The rest that cannot be read are listed under `unread`.
/// Throws `UsageError` for a path that does not exist.
results::Runs load_runs(const std::vector<std::filesystem::path>& paths,
                        const InputOptions& options = {});

struct Imports {
  std::vector<results::Result> results;
  std::vector<UnreadFile> unread;
  std::vector<std::string> passed_over;
};

/// The same for other tools' output alone, as whole results.
Imports import_files(const std::vector<std::filesystem::path>& paths, const InputOptions& options);

}  // namespace nodegauge::importers
