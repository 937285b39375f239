#pragma once

#include <filesystem>
#include <map>
#include <optional>
#include <set>
#include <string>
#include <vector>

#include "base/files.hpp"
#include "results/left_out.hpp"

namespace nodegauge::fleet {

/// The folder of one fleet, which is all that a second call needs in order to resume. It holds the
/// nodes' result files, NODE-RUNID.json and NODE-network-RUNID.json, and for each job that started,
/// logs/NODE.N.log. logs/left-out.json names the nodes without a result.
class Folder {
 public:
  /// Changes nothing.
  explicit Folder(const std::filesystem::path& path);

  /// Makes the folder, and keeps other calls out of it. Throws `UsageError`.
  void claim();

  const std::filesystem::path& path() const { return path_; }
  /// The same for this folder each time, and different for any other.
  std::string job_name() const;

  /// Lists the result files anew.
  void refresh();
  /// How many runs on that node went to their end, as of the last `refresh`.
  int complete_runs(const std::string& node);
  /// The files to judge: those of a node's complete runs or, if it has none, of the others.
  std::vector<std::filesystem::path> result_files();

  /// Those of the tests between nodes, which are not among `result_files`.
  const std::vector<std::filesystem::path>& network_files() const { return network_files_; }
  std::filesystem::path network_file(const std::string& node, const std::string& run_id) const;

  /// Records which of `nodes` have no result, and keeps what earlier calls said of other nodes.
  void save_left_out(const std::set<std::string>& nodes, results::LeftOutNodes reasons) const;

  /// How many jobs have started on that node.
  int attempts(const std::string& node) const;
  std::filesystem::path log(const std::string& node, int attempt) const;
  /// Adds a line to a log, which it makes if the job never got that far.
  void note(const std::string& node, int attempt, const std::string& line) const;
  /// The end of the node's latest log, on one line.
  std::string last_words(const std::string& node) const;

  /// What `nodegauge run` itself gave as the reason that it ended without a whole result.
  std::optional<std::string> complaint(const std::string& node, int attempt) const;

  /// Moves a job's log out of the way, so that it does not count as an attempt.
  void set_log_aside(const std::string& node, int attempt) const;

  /// Moves what a job left that we cancelled out of the way, since the node is not to blame.
  void set_aside(const std::string& node, int attempt);

 private:
  void move_aside(const std::filesystem::path& file) const;
  bool is_complete(const std::filesystem::path& file);

  std::filesystem::path path_;
  FileDescriptor lock_;
  std::map<std::string, std::vector<std::filesystem::path>> files_;
  std::vector<std::filesystem::path> network_files_;
  std::map<std::filesystem::path, bool> complete_;
};

}  // namespace nodegauge::fleet
