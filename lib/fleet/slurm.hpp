#pragma once

#include <optional>
#include <string_view>

#include <nodegauge/error.hpp>

#include "fleet/launcher.hpp"

// Calling Slurm's programs, and reading what they print.

namespace nodegauge::fleet {

/// Runs one of Slurm's programs and returns its output. Throws `Error` with its complaint.
/// A signal ends the wait for a question at once, for a submission soon, and never for a
/// cancellation.
std::string ask_slurm(Command command);

/// Such as "RUNNING". Throws `Error`.
std::string state_of_job(const std::string& job);

/// How to take what sbatch said when it gave no id: see `Launcher::start`.
Status status_of_refusal(std::string_view complaint);

/// Whether a job is pending for a limit on what a user or an account may run at once.
bool is_a_limit(std::string_view reason);

/// The id in sbatch's answer, among any lines of the site's own.
std::optional<std::uint64_t> parse_job_id(std::string_view answer);

/// Reads the GPUs on each node from `scontrol --details show job`.
std::map<std::string, int> parse_held_gpus(std::string_view details);

/// The same for a job, or nothing if Slurm does not say.
std::map<std::string, int> gpus_held_by(const std::string& job);

/// The command as one would type it.
std::string shell_line(const std::vector<std::string>& arguments);

/// The first of `arguments` that is one of `flags`, with or without a value attached.
std::optional<std::string> find_flag(const std::vector<std::string>& arguments,
                                     std::string_view flags);

inline constexpr std::string_view gpu_flags =
    "--gres --gpus -G --gpus-per-node --gpus-per-task --gpus-per-socket";

/// The GPUs in a list such as "gpu:a100:4(S:0-1),mps:400".
int count_gpus(std::string_view resources);

inline constexpr const char* node_format = "--format=%N|%P|%T|%G";

/// Reads `sinfo --Node`. A node in several partitions goes with the default one, or else the first.
/// With `default_only`, nodes outside the default partition are left out.
std::map<std::string, NodeState> parse_nodes(std::string_view listing, bool default_only,
                                             bool power_up = false);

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
