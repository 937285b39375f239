#pragma once

#include <functional>

#include "fleet/folder.hpp"
#include "fleet/launcher.hpp"

namespace nodegauge::fleet {

struct Progress {
  std::size_t ended = 0;
  std::size_t running = 0;
  std::size_t pending = 0;
  std::size_t waiting = 0;  ///< Not submitted yet.
  std::size_t left_out = 0;

  friend bool operator==(const Progress&, const Progress&) = default;
};

struct Pace {
  std::size_t max_parallel = 8;  ///< Jobs in the queue at once, pending or running.
  Seconds wait{600};             ///< For a busy node.
  Seconds glance{0.5};           ///< Between looks at the queue; ten times that when nothing moves.
  Seconds file_delay{60};        ///< A file server may show a new file to this machine so late.
  Seconds outage{120};           ///< For a scheduler that does not answer.
  Seconds doubt{
      20};  ///< For a job to show in the queue, where sbatch did not say that it is there.
  std::function<void(const Progress&)> on_progress;
};

/// The nodes that were not measured through no fault of their own.
struct LeftOut {
  std::map<std::string, std::string> reasons;
  Names refused;  ///< Those whose job Slurm would not take.
};

/// Runs a job on each of `nodes`, idle ones first, and sees out any that an earlier call left.
/// If a signal is caught it cancels its jobs and throws `Error` "interrupted".
LeftOut run_round(Launcher& launcher, Folder& folder, const Names& nodes, const Pace& pace);

}  // namespace nodegauge::fleet
