#pragma once

#include <string_view>

#include "fleet/launcher.hpp"

// Calling Slurm's programs, and reading what they print.

namespace nodegauge::fleet {

/// Runs one of Slurm's programs and returns its output. Throws `Error` with its complaint.
std::string ask_slurm(Command command);

/// The command as one would type it.
std::string shell_line(const std::vector<std::string>& arguments);

/// The GPUs in a list such as "gpu:a100:4(S:0-1),mps:400".
int count_gpus(std::string_view resources);

inline constexpr const char* node_format = "--format=%N|%P|%T|%G";

/// Reads `sinfo --Node`. A node in several partitions goes with the default one, or else the first.
/// With `default_only`, nodes outside the default partition are left out.
std::map<std::string, NodeState> parse_nodes(std::string_view listing, bool default_only);

inline constexpr const char* job_format = "--format=%i|%n|%T|%r";

struct QueuedJob {
  std::uint64_t id = 0;
  std::string node;
  JobState state;
  bool clearing_up = false;  ///< It has ended, but its processes may still be there.
};

/// Reads `squeue`.
std::vector<QueuedJob> parse_jobs(std::string_view listing);

}  // namespace nodegauge::fleet
