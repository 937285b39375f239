#include "run/child.hpp"

#include <fcntl.h>
#include <fmt/format.h>
#include <poll.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <csignal>

#include "base/activity.hpp"
#include "base/errors.hpp"
#include "base/process.hpp"
#include "base/text.hpp"

namespace nodegauge::run {
namespace {

using Kind = Ending::Kind;

/// How long an interrupted child gets to remove its files.
constexpr Seconds time_to_tidy{3};
/// A step that has overrun by this much when the time limit comes was stuck, not unlucky.
constexpr Seconds clearly_stuck{5};

/// Google Benchmark takes its settings from the environment too, and a run must not vary with them.
void clear_benchmark_variables(Command& command) {
  for (char** entry = environ; *entry != nullptr; ++entry) {
    const std::string name(split(*entry, '=').front());
    if (name.starts_with("BENCHMARK_")) command.environment[name] = std::nullopt;
  }
}

class Child {
 public:
  Child(Command command, const std::string& input, const Limits& limits,
        const EventHandler& handler)
      : limits_(limits), handler_(handler), output_(memory_file()) {
    std::array<int, 2> ends{};
    if (pipe2(ends.data(), O_CLOEXEC) != 0) throw system_failure("cannot make a pipe");
    events_ = FileDescriptor(ends[0]);
    const FileDescriptor writing_end(ends[1]);
    const FileDescriptor in = memory_file(input);
    command.descriptors = {{0, in.get()},
                           {1, output_.get()},
                           {2, output_.get()},
                           {results::event_descriptor, writing_end.get()}};
    command.own_group = true;
    clear_benchmark_variables(command);
    name_ = std::filesystem::path(command.arguments[0]).filename();
    step_ = {.text = "starting " + name_};
    process_.emplace(command);
  }

  Ending watch() {
    while (true) {
      if (const auto exit = listen(Seconds(0.02))) {
        if (exit->ok()) return {};
        if (!interrupted()) return {Kind::crashed, crash_reason(*exit)};
      }
      const Seconds overrun = since(step_began_) - step_.busy;
      const bool late = Clock::now() >= limits_.end;
      if (interrupted()) return stop(Kind::interrupted, "the run was interrupted");
      if (overrun > (late ? std::min(clearly_stuck, limits_.patience) : limits_.patience) *
                        (step_.slow ? 3 : 1)) {
        return stop(Kind::hung,
                    fmt::format("no progress for {:.0f} s {}", overrun.count(), step_.text));
      }
      if (late) return stop(Kind::out_of_time, "the time limit came while " + step_.text);
    }
  }

 private:
  bool interrupted() const { return limits_.interruptible && interruption() != 0; }

  /// Handles what the child has said, waiting up to `wait`. Returns its exit once all is heard.
  std::optional<Exit> listen(Seconds wait) {
    if (!events_) return process_->wait_until(after(wait));
    pollfd waiting{.fd = events_.get(), .events = POLLIN};
    if (poll(&waiting, 1, static_cast<int>(wait.count() * 1000)) <= 0) return std::nullopt;
    std::array<char, 16384> block;
    const ssize_t count = read(events_.get(), block.data(), block.size());
    if (count == 0) events_ = {};
    if (count > 0) pending_.append(block.data(), count);
    for (auto end = pending_.find('\n'); end != std::string::npos; end = pending_.find('\n')) {
      results::Event event = results::parse_event(std::string_view(pending_).substr(0, end));
      pending_.erase(0, end + 1);
      handle(std::move(event));
    }
    return std::nullopt;
  }

  void handle(results::Event event) {
    using enum results::Event::Kind;
    if (event.kind == refusal) throw UsageError(event.text);
    handler_(event);
    if (event.kind == notice) return;
    step_began_ = Clock::now();
    if (event.kind == step) {
      step_ = std::move(event);
    } else {
      step_ = {.text = event.kind == begin ? "starting the case" : "moving on to the next case"};
    }
  }

  Ending stop(Kind kind, std::string reason) {
    if (kind == Kind::interrupted) {
      process_->signal(SIGTERM);
      const Instant end = after(time_to_tidy);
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
  FileDescriptor output_;
  FileDescriptor events_;
  std::optional<Process> process_;
  std::string pending_;
  results::Event step_;
  Instant step_began_ = Clock::now();
};

}  // namespace

results::CaseRecord Ending::record(std::string id) const {
  switch (kind) {
    case Kind::hung:
      return {std::move(id), Status::timed_out, {}, "no_progress", reason};
    case Kind::out_of_time:
      return {std::move(id), Status::skipped, {}, "time_limit", reason};
    case Kind::interrupted:
      return {std::move(id), Status::skipped, {}, "interrupted", reason};
    default:
      return {std::move(id), Status::failed, {}, "crashed", reason};
  }
}

Ending supervise(std::vector<std::string> arguments, const std::string& input, const Limits& limits,
                 const EventHandler& on_event) {
  const auto program = find_program(arguments.at(0));
  if (!program) {
    throw Error("no_worker", fmt::format("the program {} was not found beside nodegauge or on PATH",
                                         arguments[0]));
  }
  arguments[0] = *program;
  return Child({.arguments = std::move(arguments)}, input, limits, on_event).watch();
}

}  // namespace nodegauge::run
