#pragma once

#include <dirent.h>
#include <sys/stat.h>

#include <condition_variable>
#include <filesystem>
#include <functional>
#include <memory>
#include <mutex>
#include <string>
#include <unordered_set>
#include <vector>

#include "measure/storage/engine.hpp"

namespace nodegauge::measure::storage {

/// Lists a tree and takes the status of each entry, on any number of threads. It goes depth first
/// and a few entries at a time, so its memory does not grow with the size of a folder. It stays
/// on one file system. What has gone or is closed to us is passed over.
class TreeWalk {
 public:
  struct Options {
    bool endless = false;     ///< Start over at the end.
    bool ask_server = false;  ///< Have a network file system fetch each status anew.
    /// If given, a link stands for what it leads to, the walk keeps to this folder's file system,
    /// and it enters no folder twice. Only a link that leads nowhere is visited as a link.
    std::filesystem::path follow_links_on;
  };
  /// Gets an entry's folder, its name and its status.
  using Visit = std::function<void(const std::string&, const std::string&, const struct statx&)>;

  TreeWalk(std::string root, Options options);

  /// Works until the tree ends or `limit` is reached. Each status is one of the tally's reads.
  void work(const Limit& limit, Tally& tally, const Visit& visit = {});

  /// Whether a status is of something on the walk's file system.
  bool on_same_device(const struct statx& status) const;

 private:
  struct Folder {
    std::string path;
    std::shared_ptr<DIR> listing;  ///< Null until it is opened.
  };

  std::optional<Folder> take(const Limit& limit);
  void give(Folder folder);
  void finish_turn();
  bool is_new_folder(const struct statx& status);
  void take_turn(Folder folder, const Limit& limit, Tally& tally, const Visit& visit);

  std::string root_;
  Options options_;
  dev_t device_ = 0;
  std::mutex mutex_;
  std::condition_variable changed_;
  std::vector<Folder> waiting_;
  std::unordered_set<std::uint64_t> entered_;  ///< By inode.
  int at_work_ = 0;
};

}  // namespace nodegauge::measure::storage
