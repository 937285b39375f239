#include "run/child.hpp"

#include <fmt/format.h>
#include <unistd.h>

#include <algorithm>
#include <csignal>

#include "base/activity.hpp"
#include "base/errors.hpp"
#include "base/job_limits.hpp"
#include "base/process.hpp"
#include "base/text.hpp"

namespace nodegauge::run {
namespace {

using Kind = Ending::Kind;

/// How long an interrupted child gets to remove its files.
constexpr Seconds time_to_tidy{3};
/// How long a load that meets the time limit gets to hand in what it has seen.
constexpr Seconds time_to_report{1};
/// A step that has overrun by this much when the time limit comes was stuck, not unlucky. That does
/// not go for a slow step: eight healthy GPUs can take longer to start than a whole limit.
constexpr Seconds clearly_stuck{5};

/// A wait of 20 ms that takes this long shows that the whole job stood still.
constexpr Seconds standstill{1};

/// The ending of a child that did not start, or died.
Ending ending_after(const Error& cause) {
  const Error error = allowing_for_limits(cause);
  return {error.code() == errors::interrupted ? Kind::interrupted
          : error.code() == errors::job_limit ? Kind::limited
                                              : Kind::crashed,
          error.what()};
}

/// Google Benchmark takes its settings from the environment too, and a run must not vary with them.
void clear_benchmark_variables(Command& command) {
  for (char** entry = environ; *entry != nullptr; ++entry) {
    const std::string name(split(*entry, '=').front());
    if (name.starts_with("BENCHMARK_")) command.environment[name] = std::nullopt;
  }
}

class Child {
 public:
  Child(Command command, const results::Assignment& assignment, const Limits& limits,
        const EventHandler& handler)
      : limits_(limits), handler_(handler) {
    const FileDescriptor in = memory_file();
    command.descriptors = {{0, in.get()},
                           {1, output_.get()},
                           {2, output_.get()},
                           {channel_descriptor, far_end_.get()}};
    command.own_group = true;
    clear_benchmark_variables(command);
    name_ = std::filesystem::path(command.arguments[0]).filename();
    step_ = {.text = "starting " + name_, .slow = true};
    process_.emplace(command);
    far_end_ = {};
    // A child that does not take it is found out as dead or hung.
    channel_.send(assignment, std::min(limits.end, after(limits.patience)));
  }

  Ending watch() {
    while (true) {
      const auto exit = listen(Seconds(0.02));
      if (stood_still_) return stop(Kind::suspended, "the job was suspended while " + step_.text);
      if (exit) {
        if (exit->ok())
          return {Kind::finished, fmt::format("{} ended while {}", name_, step_.text)};
        if (!interrupted()) return ending_after(exit->error(errors::crashed, crash_reason(*exit)));
      }
      const Seconds overrun = since(step_began_) - step_.busy;
      const bool late = Clock::now() >= limits_.end;
      if (interrupted()) return stop(Kind::interrupted, "the run was interrupted");
      const Seconds allowed = step_.slow ? 3 * limits_.patience
                              : late     ? std::min(clearly_stuck, limits_.patience)
                                         : limits_.patience;
      if (overrun > allowed && process_->is_suspended())
        return stop(Kind::suspended, fmt::format("{} was suspended while {}", name_, step_.text));
      if (overrun > allowed) {
        return stop(Kind::hung,
                    fmt::format("no progress for {:.0f} s {}", overrun.count(), step_.text));
      }
      if (late) return stop(Kind::out_of_time, "the time limit came while " + step_.text);
    }
  }

 private:
  bool interrupted() const { return limits_.cancelled && limits_.cancelled(); }

  /// Handles what the child has said, waiting up to `wait`. Returns its exit once all is heard.
  std::optional<Exit> listen(Seconds wait) {
    const Instant end = after(wait);
    std::optional<Exit> exit;
    do {
      std::optional<results::Event> event;
      stood_still_ |= standstill < timed([&] {
                        if (channel_.closed()) exit = process_->wait_until(end);
                        event = channel_.receive(end);
                      });
      if (!event || stood_still_) break;
      handle(std::move(*event));
    } while (Clock::now() < end);
    return exit;
  }

  void handle(results::Event event) {
    using enum results::Event::Kind;
    if (event.kind == refusal) throw UsageError(event.text);
    handler_(event);
    if (event.kind == notice || event.kind == health) return;
    step_began_ = Clock::now();
    if (event.kind == step) {
      step_ = std::move(event);
    } else {
      step_ = {.text = event.kind == begin ? "starting the case" : "moving on to the next case"};
    }
  }

  Ending stop(Kind kind, std::string reason) {
    if (kind == Kind::interrupted || (kind == Kind::out_of_time && step_.done > Seconds(0))) {
      process_->signal(SIGTERM);
      const Instant end = after(kind == Kind::interrupted ? time_to_tidy : time_to_report);
      while (Clock::now() < end && !listen(Seconds(0.02))) continue;
    }
    if (!process_->kill()) {
      reason += fmt::format("; process {} ({}) cannot be killed and was left behind",
                            process_->id(), name_);
    }
    return {kind, std::move(reason)};
  }

  std::string crash_reason(const Exit& exit) const {
    lseek(output_.get(), 0, SEEK_SET);
    const std::string printed = read_all(output_.get()).value_or("");
    const std::string_view last = split(trim(printed), '\n').back().substr(0, 300);
    return fmt::format("{} {} while {}{}{}", name_, exit.describe(), step_.text,
                       last.empty() ? "" : ": ", last);
  }

  const Limits& limits_;
  const EventHandler& handler_;
  std::string name_;
  FileDescriptor output_ = memory_file();
  FileDescriptor far_end_;
  Channel<results::Assignment, results::Event> channel_{Frames::to_child(far_end_)};
  std::optional<Process> process_;

  results::Event step_;
  Instant step_began_ = Clock::now();
  bool stood_still_ = false;
};

}  // namespace

results::CaseRecord Ending::record(std::string id) const {
  switch (kind) {
    case Kind::hung:
      return {std::move(id), Status::timed_out, {}, errors::no_progress, reason};
    case Kind::out_of_time:
      return {std::move(id), Status::skipped, {}, errors::time_limit, reason};
    case Kind::interrupted:
      return {std::move(id), Status::skipped, {}, errors::interrupted, reason};
    case Kind::suspended:
      return {std::move(id), Status::skipped, {}, errors::suspended, reason};
    case Kind::limited:
      return {std::move(id), Status::skipped, {}, errors::job_limit, reason};
    default:
      return {std::move(id), Status::failed, {}, errors::crashed, reason};
  }
}

Ending supervise(std::vector<std::string> arguments, const results::Assignment& assignment,
                 const Limits& limits, const EventHandler& on_event) {
  const auto program = find_program(arguments.at(0));  // An absolute path stays as it is.
  if (!program) {
    throw Error(
        errors::no_worker,
        fmt::format("the program {} was not found beside nodegauge or on PATH", arguments[0]));
  }
  arguments[0] = *program;
  std::optional<Child> child;
  try {
    child.emplace(Command{.arguments = std::move(arguments)}, assignment, limits, on_event);
  } catch (const Error& error) {
    Ending ending = ending_after(error);
    if (ending.kind != Kind::limited) throw;
    return ending;
  }
  return child->watch();
}

}  // namespace nodegauge::run
