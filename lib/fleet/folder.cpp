#include "fleet/folder.hpp"

#include <fcntl.h>
#include <fmt/format.h>
#include <sys/file.h>
#include <unistd.h>

#include <algorithm>
#include <ranges>

#include "base/errors.hpp"
#include "base/json.hpp"
#include "base/pattern_word.hpp"
#include "base/text.hpp"
#include "results/output_file.hpp"

namespace nodegauge::fleet {

namespace fs = std::filesystem;

constexpr std::string_view network_mark = "-network";

Folder::Folder(const fs::path& path) {
  std::error_code error;
  path_ = fs::weakly_canonical(fs::absolute(path) / "", error).parent_path();
  if (error || fs::exists(path, error)) path_ = fs::canonical(path, error);
  if (error) throw UsageError(fmt::format("cannot use {}: {}", path.string(), error.message()));
  refresh();
}

void Folder::claim() {
  std::error_code error;
  fs::create_directories(path_ / "logs", error);
  if (!error) {
    lock_ = FileDescriptor(open((path_ / "logs/lock").c_str(), O_RDWR | O_CREAT | O_CLOEXEC, 0666));
    if (!lock_ || access(path_.c_str(), W_OK) != 0) error.assign(errno, std::generic_category());
  }
  if (error)
    throw UsageError(fmt::format("cannot write to {}: {}", path_.string(), error.message()));
  // Some parallel file systems have no locks, which is no reason to stop.
  if (flock(lock_.get(), LOCK_EX | LOCK_NB) != 0 && errno == EWOULDBLOCK) {
    throw UsageError(fmt::format("another nodegauge fleet is at work in {}", path_.string()));
  }
}

std::string Folder::job_name() const {
  std::uint64_t hash = 0;
  for (const char c : path_.string()) hash = pattern_word(hash, static_cast<unsigned char>(c));
  return fmt::format("nodegauge-{:012x}", hash >> 16);
}

void Folder::refresh() {
  files_.clear();
  network_files_.clear();
  std::erase_if(complete_, [](const auto& entry) { return !entry.second; });
  std::error_code error;
  for (fs::directory_iterator entry(path_, error), end; !error && entry != end;
       entry.increment(error)) {
    const std::string name = entry->path().filename();
    if (name.starts_with('.') || !name.ends_with(".json")) continue;
    const std::string node = name.substr(0, name.rfind('-'));
    (node.ends_with(network_mark) ? network_files_ : files_[node]).push_back(entry->path());
  }
}

bool Folder::is_complete(const fs::path& file) {
  const auto [entry, is_new] = complete_.try_emplace(file, false);
  if (!is_new) return entry->second;
  try {
    const Value document = parse_json(read_file(file).value_or(""));
    entry->second = document["nodegauge"]["complete"].flag() == true;
  } catch (const UsageError&) {
    entry->second = false;  // The comparison says what is wrong with it.
  }
  return entry->second;
}

int Folder::complete_runs(const std::string& node) {
  const auto found = files_.find(node);
  if (found == files_.end()) return 0;
  return static_cast<int>(std::ranges::count_if(
      found->second, [&](const fs::path& file) { return is_complete(file); }));
}

std::vector<fs::path> Folder::result_files() {
  std::vector<fs::path> chosen;
  for (const auto& [node, files] : files_) {
    for (const fs::path& file : files) {
      if (is_complete(file) || complete_runs(node) == 0) chosen.push_back(file);
    }
  }
  std::ranges::sort(chosen);
  return chosen;
}

fs::path Folder::network_file(const std::string& node, const std::string& run_id) const {
  return path_ / fmt::format("{}{}-{}.json", node, network_mark, run_id);
}

void Folder::save_left_out(const std::set<std::string>& nodes,
                           results::LeftOutNodes reasons) const {
  for (const auto& [node, reason] : results::read_left_out(path_)) {
    if (!nodes.contains(node)) reasons.emplace(node, reason);
  }
  results::write_left_out(path_, reasons);
}

int Folder::attempts(const std::string& node) const {
  int count = 0;
  for (std::error_code ignored; fs::exists(log(node, count + 1), ignored);) ++count;
  return count;
}

fs::path Folder::log(const std::string& node, int attempt) const {
  return path_ / "logs" / fmt::format("{}.{}.log", node, attempt);
}

void Folder::note(const std::string& node, int attempt, const std::string& line) const {
  const FileDescriptor file(
      open(log(node, attempt).c_str(), O_WRONLY | O_CREAT | O_APPEND | O_CLOEXEC, 0666));
  if (!file || !write_all(file.get(), line + "\n")) {
    throw system_failure("cannot write " + log(node, attempt).string());
  }
}

std::string Folder::last_words(const std::string& node) const {
  constexpr std::size_t most_lines = 3;
  constexpr std::size_t longest_line = 200;
  const std::string text = read_file(log(node, attempts(node))).value_or("");
  const auto lines = split(trim(text), '\n');
  std::vector<std::string> last;
  for (std::size_t i = lines.size() - std::min(lines.size(), most_lines); i < lines.size(); ++i) {
    last.emplace_back(trim(lines[i]).substr(0, longest_line));
  }
  return join(last, "; ");
}

std::optional<std::string> Folder::complaint(const std::string& node, int attempt) const {
  constexpr std::string_view mark = "nodegauge: ";
  const std::string text = read_file(log(node, attempt)).value_or("");
  const auto lines = split(text, '\n');
  for (const std::string_view line : lines | std::views::reverse) {
    if (line.starts_with(mark)) return std::string(trim(line.substr(mark.size())));
  }
  return std::nullopt;
}

void Folder::move_aside(const fs::path& file) const {
  std::error_code ignored;
  fs::rename(file, path_ / "logs" / (file.filename().string() + ".cancelled"), ignored);
}

void Folder::set_log_aside(const std::string& node, int attempt) const {
  move_aside(log(node, attempt));
}

void Folder::set_aside(const std::string& node, int attempt) {
  set_log_aside(node, attempt);
  for (const fs::path& file : files_[node]) {
    if (!is_complete(file) && results::is_replaceable(file, results::Output::result))
      move_aside(file);
  }
}

}  // namespace nodegauge::fleet
