#include "watch/recorder.hpp"

#include <fmt/format.h>
#include <poll.h>
#include <sys/socket.h>
#include <unistd.h>

#include <algorithm>
#include <csignal>

#include "base/activity.hpp"
#include "base/errors.hpp"
#include "base/json.hpp"
#include "base/random.hpp"
#include "results/output_file.hpp"
#include "watch/live.hpp"
#include "watch/page.hpp"
#include "watch/recording.hpp"
#include "watch/summary.hpp"
#include "watch/task_file.hpp"
#include "watch/wrapper.hpp"

namespace nodegauge::watch {
namespace {

constexpr Seconds usual_interval{1};
/// The first samples come faster, so that a short job gets a verdict too. So do those after its
/// GPUs first work.
constexpr Seconds early_interval{0.25};
constexpr int early_samples = 12;
/// The share of one core that sampling may take when no interval is given. With starting and
/// saving, that keeps the whole under 0.5%.
constexpr double cost_allowed = 0.003;
/// How long the driver gets to tell the GPUs' state. The job's exit status waits for it.
constexpr Seconds state_patience{1.5};
/// SIGKILL follows SIGTERM, so the summary does not wait long for a job that takes its time.
constexpr Seconds grace{3};
/// A job that is killed outright still leaves most of its timeline.
constexpr Seconds save_every{300};

/// The job's own output, if `file` is that. It must be added to and never replaced.
std::optional<int> stream_behind(const std::filesystem::path& file) {
  for (const int stream : {STDOUT_FILENO, STDERR_FILENO}) {
    std::error_code ignored;
    if (std::filesystem::equivalent(file, fmt::format("/proc/self/fd/{}", stream), ignored)) {
      return stream;
    }
  }
  return std::nullopt;
}

/// The job may have written a file of that name since it was checked.
void step_aside(std::filesystem::path& out) {
  if (results::is_replaceable(out, results::Output::timeline)) return;
  const std::string taken = out;
  out.replace_filename(
      fmt::format("{}-{}{}", out.stem().string(), random_hex(6), out.extension().string()));
  say({fmt::format("{} is now another's file, so the timeline goes to {}", taken, out.string())});
}

void save(const Explanation& explained, double cpu_seconds, std::filesystem::path& out) {
  if (out.empty()) return;
  const auto stream = stream_behind(out);
  if (!explained.tasks.at(0).task->complete && (stream || std::filesystem::is_other(out))) return;
  const std::string text = out.extension() == ".html" || out.extension() == ".htm"
                               ? page_of(explained)
                               : to_json(document_of(explained, cpu_seconds), Layout::one_line);
  if (!stream) {
    step_aside(out);
    replace_file(out, text);
  } else if (!write_all(*stream, text)) {
    throw system_failure("cannot write " + out.string());
  }
}

enum class Woken { on_time, job_ended, job_never_started, must_stop };

/// Sleeps between samples, and knows when the recording is over.
class Alarm {
 public:
  explicit Alarm(const Options& options)
      : socket_(options.target.wrapper ? wrapper_socket : -1),
        end_(options.duration ? after(*options.duration) : Instant::max()) {}

  Woken sleep_until(Instant time) {
    while (true) {
      if (interruption() != 0) end_ = std::min(end_, after(socket_ < 0 ? Seconds(0) : grace));
      if (Clock::now() >= end_) return Woken::must_stop;
      if (Clock::now() >= time) return Woken::on_time;
      const double left = std::clamp(-since(std::min(time, end_)).count(), 0.0, 1.0);
      pollfd wrapper{.fd = socket_, .events = POLLIN};
      if (poll(&wrapper, 1, 1 + static_cast<int>(left * 1e3)) != 1) continue;
      if (auto told = read_all(socket_); told && !told->empty()) failure = std::move(told);
      return failure == never_started ? Woken::job_never_started : Woken::job_ended;
    }
  }

  std::optional<std::string> failure;  ///< Of the job.

 private:
  int socket_;
  Instant end_;
};

/// False if the job never started.
bool sample_to_end(Recording& recording, Alarm& alarm, const Options& options,
                   std::filesystem::path& out) {
  const bool wrapped = options.target.wrapper;
  LiveView view(getpgid(wrapped ? options.target.process : 0));
  Instant saved = Clock::now();
  Seconds cost{0};  // Of a sample, smoothed.
  double counted = 0;
  int hurried = early_samples;
  for (Instant last = Clock::now();; hurried = std::max(0, hurried - 1)) {
    // A large job takes long to start, and so has no need of early samples.
    const bool early = hurried > 0 && cost / cost_allowed < usual_interval;
    const Seconds interval = options.interval.value_or(
        early ? early_interval : std::max(usual_interval, cost / cost_allowed));
    const Woken woken = alarm.sleep_until(after(interval, last));
    if (woken == Woken::job_never_started) return false;
    last = Clock::now();
    const Seconds patience = std::min(interval / 2, usual_interval);
    const bool starting = !recording.tally().any_gpu_worked();
    const Sample sample =
        recording.take(woken == Woken::job_ended ? std::nullopt : std::optional(patience));
    if (woken != Woken::on_time || !recording.tree().alive()) return true;
    if (starting && recording.tally().any_gpu_worked()) hurried = early_samples;
    // The first samples pay for the driver's start. A file's spotter works on between samples.
    const double spent = std::exchange(counted, recording.cpu_seconds());
    if (recording.tally().samples > 3) cost += (Seconds(counted - spent) - cost) / 4;
    if (options.live) view.show(live_lines(sample, recording.gpus()));
    if (out.empty() || since(saved) < save_every) continue;
    saved = Clock::now();
    recording.read_state(state_patience);
    try {
      const std::vector tasks{recording.task(false)};
      save(explain(tasks), recording.cpu_seconds(), out);
      counted = recording.cpu_seconds();
    } catch (const std::runtime_error&) {
      continue;  // The last attempt reports it, if the cause is still there.
    }
  }
}

}  // namespace

std::filesystem::path file_in(const std::filesystem::path& folder) {
  const std::string job = job_id_of(getpid());
  const auto rank = rank_variables_of(getpid()).rank;
  std::string name = fmt::format("{}{}{}-{}.json", node_name(), job.empty() ? "" : "-job" + job,
                                 rank ? fmt::format("-task{}", *rank) : "", random_hex(6));
  std::ranges::replace(name, '/', '_');
  return folder / name;
}

void record(const Options& options) {
  const Target& target = options.target;
  catch_interruptions(!target.wrapper);
  if (target.wrapper) {
    block_all_signals();
    sigset_t term;
    sigemptyset(&term);
    sigaddset(&term, SIGTERM);
    sigprocmask(SIG_UNBLOCK, &term, nullptr);
  }
  Recording recording(options);
  if (!recording.tree().alive()) {
    throw UsageError(target.job.empty()
                         ? fmt::format("there is no process {} on this node", target.process)
                         : fmt::format("job {} has no process on this node", target.job));
  }
  if (target.wrapper) send(wrapper_socket, "r", 1, MSG_NOSIGNAL);
  Alarm alarm(options);
  std::filesystem::path out = options.out;
  if (!sample_to_end(recording, alarm, options, out)) return;
  recording.read_state(state_patience);
  std::vector tasks{recording.task(true)};
  tasks[0].failure = alarm.failure;
  const Explanation explained = explain(tasks);
  say(summary_lines(explained));
  save(explained, recording.cpu_seconds(), out);
  if (const auto stuck = recording.stop_probe()) {
    say({fmt::format("process {} is stuck in the GPU driver and cannot be ended", *stuck)});
  }
}

}  // namespace nodegauge::watch
