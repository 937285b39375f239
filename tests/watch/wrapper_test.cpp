#include <fcntl.h>
#include <sys/ioctl.h>

#include <csignal>

#include "base/text.hpp"
#include "watch/processes.hpp"
#include "watching.hpp"

namespace nodegauge::test {
namespace {

using Wrapper = Watching;

constexpr Seconds deadline{60};

std::vector<pid_t> children_of(pid_t parent) {
  std::vector<pid_t> children = watch::all_processes();
  std::erase_if(children, [&](pid_t process) {
    const auto stat = watch::read_stat(process);
    return !stat || stat->parent != parent;
  });
  return children;
}

pid_t recorder_of(pid_t wrapper) {
  for (const pid_t child : children_of(wrapper)) {
    if (watch::read_stat(child)->name == "nodegauge") return child;
  }
  throw std::runtime_error("there is no recorder");
}

TEST_F(Wrapper, PassesOnStreamsArgumentsAndStatus) {
  const auto nodegauge = find_program("nodegauge")->string();
  const auto [exit, out, err] = capture(
      {{"sh", "-c", "echo in | \"$@\"", "sh", nodegauge, "watch", "--", "sh", "-c",
        "cat; printf '%s|' \"$@\"; echo err >&2; exit 7", "sh", "--help", "--", "", "[a,b]"}},
      deadline);
  EXPECT_EQ(exit->code, 7);
  EXPECT_EQ(out, "in\n--help|--||[a,b]|");
  EXPECT_TRUE(err.starts_with("err\nnodegauge watch: ")) << err;
}

TEST_F(Wrapper, TheJobCannotTellTheDifference) {
  const std::string look = dir.write(
      "look", "grep -E '^(Sig[BI]|Cpus_allowed:|NSpgid)' /proc/self/status; ls /proc/self/fd; env");
  std::filesystem::permissions(look, std::filesystem::perms::owner_all);  // It has no "#!" line.
  const auto seen = [&](const std::vector<std::string>& prefix) {
    Command command{{"env", "--ignore-signal=HUP,PIPE", "--block-signal=USR2"}};
    command.arguments.insert(command.arguments.end(), prefix.begin(), prefix.end());
    command.arguments.push_back(look);
    return capture(command, deadline).out;
  };
  const std::string alone = seen({});
  EXPECT_TRUE(has(alone, "SigIgn"));
  EXPECT_EQ(seen({*find_program("nodegauge"), "watch", "--"}), alone);
}

TEST_F(Wrapper, EndsByTheSignalThatEndedTheJob) {
  Process process = start({"--", "sh", "-c", "kill -USR1 $$"});
  EXPECT_EQ(process.wait_until(after(deadline))->signal, SIGUSR1);
}

TEST_F(Wrapper, PassesOnSignalsAndSummarisesOnSigterm) {
  Process process = start({"--", "bash", "-c",
                           "trap 'echo >usr1' USR1; trap 'echo >int' INT; trap 'exit 5' TERM;"
                           "echo >up; while :; do sleep 0.02; done"});
  ASSERT_TRUE(appears("up"));
  kill(process.id(), SIGUSR1);
  EXPECT_TRUE(appears("usr1"));
  kill(process.id(), SIGTERM);
  EXPECT_EQ(process.wait_until(after(deadline))->code, 5);
  EXPECT_TRUE(has(file("log"), "of CPU time")) << file("log");
  EXPECT_EQ(saved()["complete"].flag(), true);
}

TEST_F(Wrapper, SummarisesBeforeSigkillIfTheJobIgnoresSigterm) {
  Process process = start({"--", "sh", "-c", "trap '' TERM; echo >up; exec sleep 100"});
  ASSERT_TRUE(appears("up"));
  kill(recorder_of(process.id()), SIGUSR1);  // A scheduler signals every process of a job.
  kill(process.id(), SIGTERM);
  EXPECT_TRUE(appears("out.json"));
  EXPECT_TRUE(has(file("log"), "of CPU time"));
  EXPECT_FALSE(process.wait_until(Clock::now()));
}

TEST_F(Wrapper, ADeadSamplerLeavesTheJobAlone) {
  Process process =
      start({"--", "sh", "-c", "echo >up; until [ -e go ]; do sleep 0.02; done; exit 3"});
  ASSERT_TRUE(appears("up"));
  kill(recorder_of(process.id()), SIGKILL);
  EXPECT_TRUE(eventually([&] { return has(file("log"), "the job is not affected"); }));
  dir.write("go", "");
  EXPECT_EQ(process.wait_until(after(deadline))->code, 3);
}

TEST_F(Wrapper, AnOutputThatFailsLateDoesNotChangeTheStatus) {
  const Output output = watch("mkdir out.json");
  EXPECT_EQ(output.status, 0);
  EXPECT_TRUE(has(output.err, "of CPU time") && has(output.err, "cannot write")) << output.err;
}

TEST_F(Wrapper, TheTimelineNeverReplacesTheJobsOwnOutput) {
  capture({.arguments = {"sh", "-c", "\"$0\" watch --out /dev/stdout -- echo precious >log",
                         *find_program("nodegauge")},
           .directory = dir.path()},
          deadline);
  EXPECT_TRUE(file("log").starts_with("precious\n{\"format\":1,")) << file("log");
}

TEST_F(Wrapper, AMissingProgramGetsOneLineAndTheShellsStatus) {
  const Output output = run_program(arguments({"--", "no-such-program"}));
  EXPECT_EQ(output.status, 127);
  EXPECT_EQ(output.err,
            "nodegauge watch: cannot start no-such-program: No such file or directory\n");
  EXPECT_FALSE(std::filesystem::exists(dir / "out.json"));
}

TEST_F(Wrapper, RefusesBadInputBeforeTheJobStarts) {
  const std::vector<std::pair<std::vector<std::string>, std::string>> cases{
      {{}, "exactly one"},
      {{"--"}, "exactly one"},
      {{"touch", "ran"}, "put --"},
      {{"--pid=1", "--", "touch", "ran"}, "exactly one"},
      {{"--pid=2147483647"}, "no process 2147483647"},
      {{"--job=no-such"}, "job no-such has no process"},
      {{"--interval=0", "--", "touch", "ran"}, "--interval"},
      {{"--out=missing/x.json", "--", "touch", "ran"}, "missing/x.json"},
      {{"--check", "--pid=1"}, "before a job"},
      {{"--dataset=.", "--", "touch", "ran"}, "need --check"},
      {{"--check", "--dataset=missing", "--", "touch", "ran"}, "missing"}};
  for (auto [words, cause] : cases) {
    words.insert(words.begin(), {"nodegauge", "watch"});
    const Output output = run_program(words, {}, dir.path());
    EXPECT_EQ(output.status, 2) << cause;
    EXPECT_TRUE(has(output.err, cause)) << output.err;
    EXPECT_EQ(split(output.err, '\n').size(), 2U) << output.err;
  }
  EXPECT_TRUE(std::filesystem::is_empty(dir.path()));
}

TEST_F(Wrapper, LiveLinesKeepToTheirOwnRowsAndCtrlCArrivesOnce) {
  const FileDescriptor terminal(posix_openpt(O_RDWR | O_NOCTTY | O_CLOEXEC | O_NONBLOCK));
  ASSERT_TRUE(terminal && unlockpt(terminal.get()) == 0);
  const winsize size{.ws_row = 24, .ws_col = 80};
  ioctl(terminal.get(), TIOCSWINSZ, &size);
  const FileDescriptor far_end(open(ptsname(terminal.get()), O_RDWR | O_NOCTTY | O_CLOEXEC));
  Command command =
      shipped(arguments({"--live", "--", "bash", "-c",
                         "trap 'echo >>int' INT; until [ -e go ]; do sleep 0.02; done; sleep 0.2"}),
              {{"TERM", "xterm"}}, dir.path());
  command.arguments.insert(command.arguments.begin(),
                           {"env", "--default-signal=INT", "setsid", "--ctty"});
  command.descriptors = {{0, far_end.get()}, {1, far_end.get()}, {2, far_end.get()}};
  Process process(command);
  std::string screen;
  const auto shows = [&](const std::string& part) {
    return eventually([&] {
      for (char c = 0; read(terminal.get(), &c, 1) == 1;) screen += c;
      return has(screen, part);
    });
  };
  ASSERT_TRUE(shows("\033[24;1H\033[2Kjob"));
  screen.clear();
  ASSERT_TRUE(shows("\033[24;1H\033[2Kjob"));
  write_all(terminal.get(), "\003");
  ASSERT_TRUE(appears("int"));
  dir.write("go", "");
  ASSERT_TRUE(shows("of CPU time"));
  EXPECT_LT(screen.rfind("\033[r"), screen.find("of CPU time"));
  EXPECT_TRUE(process.wait_until(after(deadline))->ok());
  EXPECT_EQ(file("int"), "\n");
}

TEST_F(Wrapper, ThePageKeepsTheCommandAsText) {
  const Output output = run_program({"nodegauge", "watch", "--out", dir / "job.html",
                                     "--interval=0.05", "--", "sh", "-c", "sleep 0.3 # <script>"});
  EXPECT_EQ(output.status, 0);
  const std::string page = file("job.html");
  EXPECT_TRUE(has(page, "<polyline") && has(page, "&lt;script&gt;"));
  EXPECT_FALSE(has(page, "<script"));
}

}  // namespace
}  // namespace nodegauge::test
