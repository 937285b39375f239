#pragma once

#include <string>
#include <string_view>
#include <vector>

namespace nodegauge::watch {

/// The descriptor on which a recorder finds its socket to the wrapper. The recorder sends a byte
/// when it is ready for the job to start. The wrapper closes its end when the job is over, after
/// sending `never_started`, or how the job failed.
inline constexpr int wrapper_socket = 3;
inline constexpr std::string_view never_started = "never started";
/// And the one on which it finds what the wrapper has to tell it.
inline constexpr int wrapper_note = 4;

/// Runs `job` as if this process were not there: with its streams, environment, process group and
/// signal settings, and with the signals that are sent to it. Beside it runs `recorder`, on which
/// nothing depends. Returns the job's exit status, or ends this process by the job's signal.
int run_wrapped(const std::vector<std::string>& job, const std::vector<std::string>& recorder,
                std::string_view note);

/// Writes "nodegauge watch: <line>" for each line on standard error, in one piece, so that the
/// tasks of a parallel job do not mix theirs.
void say(const std::vector<std::string>& lines);

}  // namespace nodegauge::watch
