#include "suites/storage_options.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <array>
#include <filesystem>

#include <nodegauge/error.hpp>

#include "base/number_list.hpp"
#include "base/text.hpp"
#include "base/units.hpp"
#include "measure/storage/dataset.hpp"
#include "measure/storage/limits.hpp"
#include "measure/storage/scratch_folder.hpp"
#include "node/mounts.hpp"
#include "suites/options.hpp"

namespace nodegauge::suites {
namespace {

using namespace measure::storage;

/// The last part of a path, with `_` for whatever a label cannot hold.
std::string label_after(const std::filesystem::path& path, const char* otherwise) {
  const auto normal = path.lexically_normal();
  std::string name = (normal.has_filename() ? normal : normal.parent_path()).filename();
  std::ranges::replace_if(name, [](char c) { return !is_label({&c, 1}); }, '_');
  return name.empty() || name == "." || name == ".." ? otherwise : name;
}

/// An `=` after a slash is part of the directory's name.
LabelledPath parse_path(const std::string& text) {
  LabelledPath path{.directory = text};
  if (const auto equals = text.find('='); equals < text.find('/')) {
    path = {text.substr(0, equals), text.substr(equals + 1)};
    if (!is_label(path.label)) {
      throw UsageError(
          fmt::format("'{}' is not a label, which takes letters, digits and _.- only", path.label));
    }
  }
  if (path.directory.empty()) throw UsageError("no directory was given");
  return path;
}

std::set<int> counts_argument(const std::string& text, int most = most_readers) {
  const auto counts = parse_number_list(text);
  if (!counts || counts->empty() || *counts->begin() < 1 || *counts->rbegin() > most) {
    throw UsageError(
        fmt::format("'{}' is not a list such as 1,4,8, of numbers from 1 to {}", text, most));
  }
  return *counts;
}

/// A flag whose choices are named in the order of an enum.
template <class Enum>
void add_choice(CommandLine& flags, const char* name, const std::vector<std::string>& choices,
                std::optional<Enum>& target, const char* help) {
  flags.option(name, join(choices, "|"), help, [&target, choices](const std::string& text) {
    const auto found = std::ranges::find(choices, text);
    if (found == choices.end()) {
      throw UsageError(fmt::format("'{}' is not one of {}", text, join(choices, ", ")));
    }
    target = static_cast<Enum>(found - choices.begin());
  });
}

void add_paths(CommandLine& flags, Options& options) {
  StorageOptions& storage = options.storage;
  flags.repeated(
      "--path", "[LABEL=]DIR",
      "Measure this folder's file system with scratch files, which are removed "
      "afterwards (default: the working directory)",
      [&storage](const std::string& text) { storage.paths.push_back(parse_path(text)); });
  flags.repeated("--dataset", "[LABEL=]DIR", "Measure the files in this folder, changing nothing",
                 [&storage](const std::string& text) {
                   LabelledPath& path = storage.datasets.emplace_back(parse_path(text));
                   path.dataset = true;
                   if (path.label.empty()) path.label = label_after(path.directory, "dataset");
                 });
  flags.option("--read-seconds", "S",
               "How long each case reads or writes (default: by the profile)",
               [&storage](const std::string& text) {
                 storage.read_time = Seconds(number_argument(text, least_seconds, most_seconds));
               });
}

void add_storage(CommandLine& flags, Options& options) {
  StorageOptions& storage = options.storage;
  flags.option("--readers", "LIST",
               "The numbers of readers to try: 1,4,16 (default: by the profile)",
               [&storage](const std::string& text) { storage.readers = counts_argument(text); });
  flags.option("--writers", "LIST",
               "The numbers of checkpoint writers to try (default: 1,4, but none in quick)",
               [&storage](const std::string& text) {
                 storage.writers = counts_argument(text, most_writers);
               });
  flags.option("--block-size", "BYTES", "The size of a read (default: 4k for random, otherwise 1M)",
               [&storage](const std::string& text) {
                 storage.block_bytes = bytes_argument(text, 4 * kib, largest_block);
                 require_block_size(*storage.block_bytes);
               });
  flags.option(
      "--queue-depth", "N",
      "Reads in flight for each reader (default: with io_uring 4 for sequential and 32 for "
      "random, otherwise 1)",
      [&storage](const std::string& text) {
        storage.queue_depth = integer_argument(text, 1, deepest_queue);
      });
  add_choice(flags, "--engine", {"io_uring", "pread", "mmap"}, storage.engine,
             "How to read (default: io_uring, or pread where that is refused)");
  add_choice(flags, "--access", {"direct", "buffered", "cached"}, storage.access,
             "Read past the page cache (default), through it, or from it on purpose");
}

void add_feed(CommandLine& flags, Options& options) {
  StorageOptions& storage = options.storage;
  flags.option("--feed-cores", "LIST", "The numbers of cores to try: 1-8 (default: by the profile)",
               [&storage](const std::string& text) { storage.feed_cores = counts_argument(text); });
  flags.option("--cpu-cost", "NS",
               "Nanoseconds of CPU time that your loader spends on a byte: 5 if one core decodes "
               "200 MB/s (default: a synthetic 1)",
               [&storage](const std::string& text) {
                 storage.cpu_ns_per_byte = number_argument(text, 0, most_ns_per_byte);
               });
  flags.option("--gpu-demand", "GB/S", "The rate at which your model would use data (default: 3.2)",
               [&storage](const std::string& text) {
                 storage.gpu_bytes_per_second = std::clamp(
                     1e9 * number_argument(text, least_gpu_rate / 1e9, most_gpu_rate / 1e9),
                     least_gpu_rate, most_gpu_rate);
               });
}

}  // namespace

const FlagSet path_flags{"Files to read", add_paths};
const FlagSet storage_flags{"Storage", add_storage};
const FlagSet feed_flags{"Feeding a GPU", add_feed};

std::vector<LabelledPath> measured_paths(const StorageOptions& options) {
  std::vector<LabelledPath> all = options.paths;
  all.insert(all.end(), options.datasets.begin(), options.datasets.end());
  if (all.empty()) all.push_back({.directory = "."});
  return all;
}

Mount describe_path(const LabelledPath& path) {
  Mount mount =
      path.dataset ? describe_dataset(path.directory) : node::describe_mount(path.directory);
  mount.label = path.label.empty() ? label_after(mount.path, "root") : path.label;
  return mount;
}

void add_mount(Node& node, Mount mount) {
  if (std::ranges::find(node.mounts, mount.label, &Mount::label) != node.mounts.end()) {
    throw UsageError(
        fmt::format("two paths have the label '{}'; name them as LABEL=DIR", mount.label));
  }
  node.mounts.push_back(std::move(mount));
}

FileSource files_under(const Mount& mount, const Options& options) {
  const auto& datasets = options.storage.datasets;
  return {
      .directory = mount.directory,
      .dataset = std::ranges::find(datasets, mount.label, &LabelledPath::label) != datasets.end(),
      .scratch_bytes = options.by_profile(240 * mib, 1280 * mib, 4 * gib),
      .scratch_files = options.by_profile(190, 1300, 4200),
      .preparation = Seconds(options.by_profile(0.4, 1.4, 8.0))};
}

void clear_scratch(const Node& node, const Options& options) {
  for (const Mount& mount : node.mounts) {
    if (!files_under(mount, options).dataset) clear_stale_scratch(mount.directory);
  }
}

}  // namespace nodegauge::suites
