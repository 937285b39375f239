#pragma once

#include <filesystem>
#include <string>
#include <vector>

namespace nodegauge::importers {

struct InputFile {
  std::string path;
  /// It only lies in a folder that was given, and its name does not end in .json.
  bool incidental = false;
};

/// In order of path. Hidden files are left out of folders. Throws `UsageError` for a path that does
/// not exist.
std::vector<InputFile> list_inputs(const std::vector<std::filesystem::path>& paths,
                                   bool subfolders);

}  // namespace nodegauge::importers
