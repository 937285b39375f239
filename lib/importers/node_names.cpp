#include "importers/node_names.hpp"

#include <algorithm>
#include <filesystem>
#include <map>
#include <set>

#include "base/clock.hpp"
#include "base/json.hpp"

namespace nodegauge::importers {
namespace {

std::filesystem::path folder_of(const Nameless& run) {
  std::error_code unknown;
  return std::filesystem::absolute(run.origin->file, unknown).lexically_normal().parent_path();
}

bool is_usual(const std::string& extension) {
  static const std::set<std::string> usual{".err", ".json", ".log", ".out", ".txt", ".xml"};
  return usual.contains(extension);
}

/// Whether two folders hold such a file of one tool from the same half day.
bool are_several_nodes(std::vector<Nameless> alike) {
  std::ranges::sort(alike, {},
                    [](const Nameless& run) { return std::tie(run.origin->tool, run.started); });
  return std::ranges::adjacent_find(alike, [](const Nameless& first, const Nameless& second) {
           const bool again =
               !first.card.empty() && first.card == second.card && first.started < second.started;
           return first.origin->tool == second.origin->tool && !again &&
                  second.started - first.started < seconds_per_day / 2 &&
                  folder_of(first) != folder_of(second);
         }) != alike.end();
}

}  // namespace

void name_nodes(const std::vector<Nameless>& runs) {
  const auto namesake = [](const Nameless& run) {
    return std::pair(std::filesystem::path(run.origin->file).replace_extension(), run.origin->tool);
  };
  std::map<std::pair<std::filesystem::path, std::string>, std::set<std::string>> files;
  for (const Nameless& run : runs) files[namesake(run)].insert(run.origin->file);
  std::map<std::string, std::vector<Nameless>> by_stem;
  for (const Nameless& run : runs) {
    const std::filesystem::path file(run.origin->file);
    // In smi.gpu01 beside smi.gpu02, what looks like an extension is the name.
    const bool telling = files[namesake(run)].size() > 1 && !is_usual(file.extension().string());
    by_stem[telling ? file.filename() : file.stem()].push_back(run);
  }
  for (const auto& [stem, alike] : by_stem) {
    const bool several = are_several_nodes(alike);
    std::map<std::string, std::vector<Nameless>> by_folder;
    for (const Nameless& run : alike)
      by_folder[several ? folder_of(run).filename().string() : stem].push_back(run);
    for (const auto& [name, own] : by_folder) {
      const bool ambiguous = several && are_several_nodes(own);
      for (const Nameless& run : own) {
        *run.name =
            as_utf8(ambiguous ? std::filesystem::path(run.origin->file).replace_extension().string()
                              : name);
        if (!run.origin->task.empty()) *run.name += "-" + run.origin->task;
      }
    }
  }
}

}  // namespace nodegauge::importers
