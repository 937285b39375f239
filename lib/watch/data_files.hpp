#pragma once

#include <memory>
#include <optional>
#include <string>

#include "results/node_json.hpp"
#include "watch/sample.hpp"

namespace nodegauge::watch {

/// The files that a job was seen to have open for reading.
struct DataFiles {
  int seen = 0;
  std::optional<double> median_bytes;
  Mount mount;  ///< Of most of them. Its `directory` is the deepest that holds all of those.

  static void fields(auto& self, auto&& field) {
    field("seen", self.seen);
    field("median_bytes", self.median_bytes);
    field("mount", self.mount);
  }
};

/// The kernel counts a process's reads but not its files, so this catches some while they are open.
/// It asks for their sizes and never opens one. A thread does that, in case the mount hangs.
class FileSpotter {
 public:
  FileSpotter();

  /// Looks at some of the processes that read, without waiting.
  void look(const HostSample& host);
  /// Forgets what was seen.
  void reset();
  DataFiles found() const;

 private:
  struct Sightings;
  std::shared_ptr<Sightings> sightings_;
  std::size_t turn_ = 0;
};

}  // namespace nodegauge::watch
