#include "watch/data_files.hpp"

#include <fcntl.h>
#include <fmt/format.h>
#include <sys/stat.h>

#include <algorithm>
#include <array>
#include <atomic>
#include <mutex>
#include <thread>

#include "base/statistics.hpp"
#include "node/mounts.hpp"
#include "watch/processes.hpp"

namespace nodegauge::watch {
namespace {

using Sizes = std::map<std::string, double>;

constexpr std::size_t enough_files = 64;

bool is_code(const std::filesystem::path& file) {
  static constexpr std::array endings{".py", ".pyc", ".so", ".sh"};
  return std::ranges::count(endings, file.extension()) > 0;
}

/// Returns whether the descriptor was open on a file.
bool note_file(pid_t process, int descriptor, Sizes& sizes) {
  const auto path = open_file_of(process, descriptor);
  if (!path) return false;
  struct stat link{};  // Its mode is that in which the file was opened.
  const bool written =
      lstat(fmt::format("/proc/{}/fd/{}", process, descriptor).c_str(), &link) == 0 &&
      (link.st_mode & S_IWUSR) != 0;
  struct statx file{};
  if (!written && !is_code(*path) &&
      statx(AT_FDCWD, fmt::format("/proc/{}/root{}", process, *path).c_str(), AT_STATX_DONT_SYNC,
            STATX_TYPE | STATX_SIZE, &file) == 0 &&
      S_ISREG(file.stx_mode) && file.stx_size > 0) {
    sizes[*path] = static_cast<double>(file.stx_size);
  }
  return true;
}

/// A small file is open for microseconds, but the next one will get the lowest free number.
void spot_files(pid_t process, Sizes& sizes) {
  constexpr std::size_t most_descriptors = 128;
  constexpr int glances = 40;
  std::vector<int> open = descriptors_of(process);
  if (open.empty()) return;
  std::ranges::sort(open);
  int next = 3;
  for (const int descriptor : open) next += descriptor == next ? 1 : 0;
  open.resize(std::min(open.size(), most_descriptors));
  for (const int descriptor : open) {
    if (descriptor > 2) note_file(process, descriptor, sizes);
  }
  for (int glance = 0; glance < glances; ++glance)
    glance += note_file(process, next, sizes) ? 9 : 0;
}

std::string common_folder(const std::vector<std::string>& sorted_files) {
  const std::string& first = sorted_files.front();
  const auto same = std::ranges::mismatch(first, sorted_files.back()).in1 - first.begin();
  return first.substr(0, std::max<std::size_t>(1, first.rfind('/', same - 1)));
}

}  // namespace

struct FileSpotter::Sightings {
  std::mutex mutex;
  Sizes sizes;
  std::atomic<bool> looking = false;
};

FileSpotter::FileSpotter() { reset(); }

void FileSpotter::reset() { sightings_ = std::make_shared<Sightings>(); }

void FileSpotter::look(const HostSample& host) {
  constexpr std::size_t processes_per_look = 3;
  constexpr double some_bytes = 32 << 10;
  std::vector<pid_t> readers;
  for (const ProcessSample& process : host.members) {
    if (std::max(process.used.read_bytes, process.used.storage_bytes) >= some_bytes ||
        process.wait == Wait::storage)
      readers.push_back(process.id);
  }
  if (readers.empty() || sightings_->looking.exchange(true)) return;
  std::ranges::rotate(readers, readers.begin() + static_cast<int>(turn_ % readers.size()));
  readers.resize(std::min(readers.size(), processes_per_look));
  turn_ += readers.size();
  const auto spot = [readers, shared = sightings_] {
    Sizes seen;
    for (const pid_t process : readers) spot_files(process, seen);
    const std::scoped_lock lock(shared->mutex);
    shared->sizes.merge(seen);
    shared->looking = shared->sizes.size() >= enough_files;
  };
  try {
    std::thread(spot).detach();
  } catch (const std::system_error&) {
    return;  // The job has used up the threads that it may have.
  }
}

DataFiles FileSpotter::found() const {
  const std::scoped_lock lock(sightings_->mutex);
  std::map<std::string, std::vector<std::string>> by_mount;
  for (const auto& [path, bytes] : sightings_->sizes)
    by_mount[node::find_mount(path).path].push_back(path);
  if (by_mount.empty()) return {};
  const std::vector<std::string>& files = std::ranges::max_element(by_mount, {}, [](auto& entry) {
                                            return entry.second.size();
                                          })->second;
  std::vector<double> sizes;
  sizes.reserve(files.size());
  for (const std::string& path : files) sizes.push_back(sightings_->sizes.at(path));
  DataFiles found{static_cast<int>(files.size()), median(sizes), node::find_mount(files.front())};
  found.mount.directory = common_folder(files);
  return found;
}

}  // namespace nodegauge::watch
