#include "watch/wrapper.hpp"

#include <fcntl.h>
#include <fmt/format.h>
#include <poll.h>
#include <sys/prctl.h>
#include <sys/resource.h>
#include <sys/socket.h>
#include <sys/wait.h>
#include <unistd.h>

#include <array>
#include <csignal>

#include "base/errors.hpp"
#include "base/process.hpp"
#include "base/text.hpp"

namespace nodegauge::watch {
namespace {

/// How long the recorder may keep the job from starting, and its exit status from being returned.
constexpr int start_patience_ms = 2000;
constexpr Seconds end_patience{15};

/// Blocks every signal, for `sigwaitinfo`, and remembers how things were.
struct SignalSettings {
  sigset_t all{};
  sigset_t earlier_mask{};
  struct sigaction earlier_child{};

  SignalSettings() {
    sigfillset(&all);
    sigprocmask(SIG_BLOCK, &all, &earlier_mask);
    const struct sigaction standard{};  // With SIGCHLD ignored there would be no exit status.
    sigaction(SIGCHLD, &standard, &earlier_child);
  }
  void restore() const {
    sigaction(SIGCHLD, &earlier_child, nullptr);
    sigprocmask(SIG_SETMASK, &earlier_mask, nullptr);
  }
};

/// Lets a blocked signal do to this process what it does.
void suffer(int number) {
  sigset_t one;
  sigemptyset(&one);
  sigaddset(&one, number);
  raise(number);
  sigprocmask(SIG_UNBLOCK, &one, nullptr);
  sigprocmask(SIG_BLOCK, &one, nullptr);
}

class Recorder {
 public:
  Recorder(const std::vector<std::string>& command, std::string_view note) {
    try {
      std::array<int, 2> ends{};
      if (socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, ends.data()) != 0) {
        throw system_failure("cannot start the sampler");
      }
      socket_ = FileDescriptor(ends[0]);
      const FileDescriptor theirs(ends[1]);
      const FileDescriptor told = memory_file(note);
      process_.emplace(
          Command{.arguments = command,
                  .descriptors = {{wrapper_socket, theirs.get()}, {wrapper_note, told.get()}},
                  .own_group = true});
    } catch (const Error& error) {
      say({fmt::format("{}; the job runs unwatched", error.what())});
      return;
    }
    pollfd ready{.fd = socket_.get(), .events = POLLIN};
    poll(&ready, 1, start_patience_ms);
  }

  /// Takes note of a child that has ended. False if it is not the recorder.
  bool collect(pid_t child) {
    if (!process_ || process_->id() != child) return false;
    finish_process();
    return true;
  }

  void signal(int number) {
    if (process_) kill(process_->id(), number);
  }

  void finish(const std::string& failure) {
    if (!failure.empty()) send(socket_.get(), failure.data(), failure.size(), MSG_NOSIGNAL);
    shutdown(socket_.get(), SHUT_WR);
    if (process_) finish_process();
  }

 private:
  void finish_process() {
    const auto exit = process_->wait_until(after(end_patience));
    if (!exit) {
      say({fmt::format(
          "the sampler is stuck, so there is no summary{}",
          process_->kill() ? "" : fmt::format("; it stays as process {}", process_->id()))});
    } else if (exit->signal != 0) {
      say({fmt::format("the sampler {}; the job is not affected", exit->describe())});
    }
    process_.reset();
  }

  FileDescriptor socket_;
  std::optional<Process> process_;
};

/// Forked, where `Process` would spawn: only so does the job get our signal mask, and only execvp
/// runs a script without a "#!" line as a shell does. Returns -1 with errno set.
pid_t start(std::vector<std::string> job, const SignalSettings& signals) {
  std::vector<char*> arguments(job.size() + 1);
  for (std::size_t i = 0; i < job.size(); ++i) arguments[i] = job[i].data();
  std::array<int, 2> ends{};
  if (pipe2(ends.data(), O_CLOEXEC) != 0) return -1;
  const FileDescriptor reader(ends[0]);
  FileDescriptor writer(ends[1]);
  const pid_t child = fork();
  if (child == 0) {
    signals.restore();
    execvp(arguments[0], arguments.data());
    write_all(writer.get(), std::to_string(errno));
    _exit(1);
  }
  if (child < 0) return -1;
  writer = FileDescriptor();
  const auto failure = parse_number<int>(read_all(reader.get()).value_or(""));
  if (!failure) return child;
  waitpid(child, nullptr, 0);
  errno = *failure;
  return -1;
}

/// The terminal signals its whole process group, so the job has those already. Only a hang-up goes
/// to the session's leader alone.
bool meant_for_job(const siginfo_t& signal, pid_t job) {
  if (signal.si_code != SI_KERNEL) return signal.si_pid != job && signal.si_pid != getpid();
  if (signal.si_signo == SIGHUP || signal.si_signo == SIGCONT) return getsid(0) == getpid();
  return signal.si_signo == SIGALRM || signal.si_signo == SIGVTALRM || signal.si_signo == SIGPROF;
}

/// Passes on signals and collects orphans until the job ends. Returns its wait status.
int supervise(pid_t job, Recorder& recorder, const SignalSettings& signals) {
  while (true) {
    siginfo_t signal{};
    const int number = sigwaitinfo(&signals.all, &signal);
    if (number > 0 && number != SIGCHLD) {
      if (meant_for_job(signal, job)) kill(job, number);
      if (number == SIGTERM) recorder.signal(SIGTERM);
      if (number == SIGTSTP || number == SIGTTIN || number == SIGTTOU) suffer(number);
    }
    for (siginfo_t ended{};
         waitid(P_ALL, 0, &ended, WEXITED | WNOHANG | WNOWAIT) == 0 && ended.si_pid != 0;
         ended = {}) {
      if (recorder.collect(ended.si_pid)) continue;
      int status = 0;
      if (waitpid(ended.si_pid, &status, 0) == job) return status;
    }
  }
}

}  // namespace

void say(const std::vector<std::string>& lines) {
  std::string text;
  for (const std::string& line : lines) text += "nodegauge watch: " + printable(line) + "\n";
  write_all(STDERR_FILENO, text);
}

int run_wrapped(const std::vector<std::string>& job, const std::vector<std::string>& recorder,
                std::string_view note) {
  const SignalSettings signals;
  // Workers that outlive their parent become our children, and so stay in sight.
  prctl(PR_SET_CHILD_SUBREAPER, 1);
  Recorder beside(recorder, note);
  const pid_t child = start(job, signals);
  if (child < 0) {
    const int cause = errno;
    beside.finish(std::string(never_started));
    say({fmt::format("cannot start {}: {}", job.front(), errno_text(cause))});
    return cause == ENOENT ? 127 : 126;  // What a shell gives.
  }
  const int status = supervise(child, beside, signals);
  const Exit exit =
      WIFEXITED(status) ? Exit{.code = WEXITSTATUS(status)} : Exit{.signal = WTERMSIG(status)};
  beside.finish(exit.ok() ? "" : exit.describe());
  if (WIFEXITED(status)) return WEXITSTATUS(status);

  const rlimit no_core{};  // Ours would overwrite the job's.
  setrlimit(RLIMIT_CORE, &no_core);
  prctl(PR_SET_DUMPABLE, 0);
  std::signal(WTERMSIG(status), SIG_DFL);
  suffer(WTERMSIG(status));
  return 128 + WTERMSIG(status);
}

}  // namespace nodegauge::watch
