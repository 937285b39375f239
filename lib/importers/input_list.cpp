#include "importers/input_list.hpp"

#include <fmt/format.h>

#include <map>

#include <nodegauge/error.hpp>

namespace nodegauge::importers {
namespace {

namespace fs = std::filesystem;

void list_folder(const fs::path& folder, bool subfolders, std::map<std::string, bool>& files) {
  std::error_code error;
  for (const fs::directory_entry& entry : fs::directory_iterator(folder, error)) {
    std::error_code unknown;
    // Opening a pipe that happens to lie in the folder would wait for ever.
    if (entry.is_other(unknown) || entry.path().filename().string().starts_with('.')) continue;
    if (!entry.is_directory(unknown)) {
      files.emplace(entry.path().lexically_normal(), entry.path().extension() != ".json");
    } else if (subfolders && !entry.is_symlink(unknown)) {
      list_folder(entry.path(), true, files);
    }
  }
  if (error) throw UsageError(fmt::format("cannot read {}: {}", folder.string(), error.message()));
}

}  // namespace

std::vector<InputFile> list_inputs(const std::vector<fs::path>& paths, bool subfolders) {
  std::map<std::string, bool> files;
  for (const fs::path& path : paths) {
    std::error_code error;
    const fs::file_status status = fs::status(path, error);
    if (error) throw UsageError(fmt::format("cannot read {}: {}", path.string(), error.message()));
    if (fs::is_directory(status)) {
      list_folder(path, subfolders, files);
    } else {
      files[path] = false;
    }
  }
  std::vector<InputFile> list;
  list.reserve(files.size());
  for (const auto& [path, incidental] : files) list.push_back({path, incidental});
  return list;
}

}  // namespace nodegauge::importers
