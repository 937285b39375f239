#include "base/process.hpp"

#include <dlfcn.h>
#include <fcntl.h>
#include <fmt/format.h>
#include <spawn.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/wait.h>
#include <unistd.h>

#include <algorithm>
#include <csignal>
#include <cstring>
#include <thread>

#include "base/activity.hpp"
#include "base/errors.hpp"
#include "base/text.hpp"

namespace nodegauge {
namespace {

std::vector<char*> pointers_to(std::vector<std::string>& texts) {
  std::vector<char*> pointers;
  pointers.reserve(texts.size() + 1);
  for (std::string& text : texts) pointers.push_back(text.data());
  pointers.push_back(nullptr);
  return pointers;
}

std::vector<std::string> environment_of(const Command& command) {
  std::vector<std::string> variables;
  for (char** entry = environ; *entry != nullptr; ++entry) {
    const std::string name(split(*entry, '=').front());
    if (!command.environment.contains(name)) variables.emplace_back(*entry);
  }
  for (const auto& [name, value] : command.environment) {
    if (value) variables.push_back(name + "=" + *value);
  }
  return variables;
}

/// The settings of one posix_spawn call.
struct SpawnSettings {
  posix_spawn_file_actions_t actions{};
  posix_spawnattr_t attributes{};
  std::vector<FileDescriptor> copies;

  SpawnSettings() {
    posix_spawn_file_actions_init(&actions);
    posix_spawnattr_init(&attributes);
  }
  SpawnSettings(const SpawnSettings&) = delete;
  ~SpawnSettings() {
    posix_spawn_file_actions_destroy(&actions);
    posix_spawnattr_destroy(&attributes);
  }
};

}  // namespace

std::string Exit::describe() const {
  if (signal == 0) return fmt::format("exited with status {}", code);
  return fmt::format("was ended by signal {} ({})", signal, strsignal(signal));
}

Error Exit::error(const ErrorCode& otherwise, const std::string& reason) const {
  if (signal == SIGTERM || signal == SIGINT || signal == SIGHUP)
    return unavailable(errors::interrupted, reason);
  if (signal == SIGKILL)
    return unavailable(errors::job_limit, "the job was out of memory, or was ended: " + reason);
  return {otherwise, reason};
}

Process::Process(const Command& command) : own_group_(command.own_group) {
  const std::string what = "cannot start " + command.arguments.at(0);
  SpawnSettings settings;
  for (const auto& [theirs, ours] : command.descriptors) {
    // From a number above all targets, so that no dup2 overwrites the source of a later one.
    const auto& copy = settings.copies.emplace_back(
        fcntl(ours, F_DUPFD_CLOEXEC, command.descriptors.rbegin()->first + 1));
    if (!copy) throw system_failure(what);
    posix_spawn_file_actions_adddup2(&settings.actions, copy.get(), theirs);
  }
  sigset_t none;
  sigemptyset(&none);
  posix_spawnattr_setsigmask(&settings.attributes, &none);
  // An ignored SIGCHLD is inherited, and would hide how the child's own children end.
  sigset_t restored = none;
  sigaddset(&restored, SIGCHLD);
  posix_spawnattr_setsigdefault(&settings.attributes, &restored);
  posix_spawnattr_setflags(&settings.attributes, POSIX_SPAWN_SETSIGMASK | POSIX_SPAWN_SETSIGDEF |
                                                     (own_group_ ? POSIX_SPAWN_SETPGROUP : 0));

  std::vector<std::string> arguments = command.arguments;
  if (!command.directory.empty()) {  // glibc 2.28 has no spawn action for this.
    arguments.insert(arguments.begin(), {"/usr/bin/env", "-C", command.directory.string()});
  }
  std::vector<std::string> variables = environment_of(command);
  const int failure =
      posix_spawnp(&id_, arguments[0].c_str(), &settings.actions, &settings.attributes,
                   pointers_to(arguments).data(), pointers_to(variables).data());
  if (failure != 0) throw system_failure(what, failure);
}

Process::~Process() { kill(); }

void Process::signal(int number) {
  if (!exit_) ::kill(own_group_ ? -id_ : id_, number);
}

std::optional<Exit> Process::wait_until(Instant deadline) {
  for (Seconds pause{1e-4}; !exit_; pause = std::min(2 * pause, Seconds(0.01))) {
    siginfo_t info{};
    const int failure = waitid(P_PID, id_, &info, WEXITED | WNOHANG | WNOWAIT);
    if (failure != 0 && errno == ECHILD) {
      exit_ = Exit{};  // The program ignores SIGCHLD, so the kernel kept no status.
    } else if (info.si_pid == id_) {
      // Until it is reaped its number cannot be reused, so the group is surely still its own.
      if (own_group_) ::kill(-id_, SIGKILL);
      waitpid(id_, nullptr, 0);
      exit_ = info.si_code == CLD_EXITED ? Exit{.code = info.si_status}
                                         : Exit{.signal = info.si_status};
    } else if (Clock::now() >= deadline) {
      break;
    } else {
      std::this_thread::sleep_for(pause);
    }
  }
  return exit_;
}

bool Process::is_suspended() const {
  siginfo_t info{};
  return !exit_ && waitid(P_PID, id_, &info, WSTOPPED | WNOHANG | WNOWAIT) == 0 &&
         info.si_pid == id_;
}

bool Process::kill() {
  constexpr Seconds moment{2};
  if (given_up_) return false;
  signal(SIGKILL);
  given_up_ = !wait_until(after(moment));
  return !given_up_;
}

FileDescriptor memory_file(std::string_view content) {
  FileDescriptor file(memfd_create("nodegauge", MFD_CLOEXEC));
  if (!file || !write_all(file.get(), content) || lseek(file.get(), 0, SEEK_SET) != 0) {
    throw system_failure("cannot make a file in memory");
  }
  return file;
}

Captured capture(Command command, Seconds timeout, std::optional<Seconds> after_interruption) {
  const FileDescriptor in = memory_file();
  const FileDescriptor out = memory_file();
  const FileDescriptor err = memory_file();
  command.descriptors.insert({{0, in.get()}, {1, out.get()}, {2, err.get()}});
  Process process(command);
  std::optional<Exit> exit;
  for (Instant end = after(timeout); !exit && Clock::now() < end;) {
    if (after_interruption && interruption() != 0) end = std::min(end, after(*after_interruption));
    exit = process.wait_until(std::min(end, after(Seconds(0.1))));
  }
  process.kill();
  const auto content = [](const FileDescriptor& file) {
    lseek(file.get(), 0, SEEK_SET);
    return read_all(file.get()).value_or("");
  };
  return {exit, content(out), content(err)};
}

std::optional<std::filesystem::path> find_program(std::string_view name) {
  namespace fs = std::filesystem;
  std::error_code ignored;
  std::vector<fs::path> folders;
  if (Dl_info library{}; dladdr(reinterpret_cast<void*>(&pointers_to), &library) != 0) {
    folders.push_back(fs::canonical(library.dli_fname, ignored).parent_path().parent_path() /
                      "bin");
  }
  folders.push_back(fs::read_symlink("/proc/self/exe", ignored).parent_path());
  const std::string path = environment("PATH").value_or("");
  for (const std::string_view folder : split(path, ':')) folders.emplace_back(folder);
  for (const fs::path& folder : folders) {
    if (folder.is_absolute() && access((folder / name).c_str(), X_OK) == 0) return folder / name;
  }
  return std::nullopt;
}

void end_with_parent(int signal) { prctl(PR_SET_PDEATHSIG, signal); }

}  // namespace nodegauge
