// What is done to a job, or denied to it, is never laid to its node.

#include <fmt/format.h>
#include <gtest/gtest.h>

#include <csignal>
#include <thread>

#include "base/files.hpp"
#include "base/job_limits.hpp"
#include "base/json.hpp"
#include "run/running.hpp"
#include "watch/processes.hpp"

namespace nodegauge::test {
namespace {

const Arguments reads_and_copies{"--profile=quick", "--suite=storage", "--suite=memcpy"};

class ConfinedJob : public Running {
 protected:
  Command run_command(const Arguments& flags) {
    return shipped(Arguments{"nodegauge", "run", "--out", "result.json"} + flags,
                   node().environment(), folder.path());
  }

  /// `nodegauge run` after some lines of shell.
  void run_after(const std::string& lines, const Arguments& flags) {
    Command command = run_command(flags);
    command.arguments =
        Arguments{"bash", "-c", lines + R"(; "$@" | cat; exit ${PIPESTATUS[0]})", "bash"} +
        command.arguments;
    const Captured done = capture(command, Seconds(300));
    output = {done.exit->code, done.out, done.err};
  }

  /// Those of the result file, as "warn not_measured".
  std::set<std::string> findings() {
    std::set<std::string> found;
    const Value verdict =
        parse_json(start({"nodegauge", "compare", "result.json", "--format=json"}).out);
    for (const Value& finding : verdict["findings"].list())
      found.insert(*finding["severity"].text() + " " + *finding["cause"].text());
    return found;
  }

  /// Waits for the child of `run` that reads files, and until it has begun to.
  pid_t reading_child(pid_t run) {
    pid_t child = 0;
    EXPECT_TRUE(eventually([&] {
      for (const pid_t process : watch::all_processes()) {
        const auto stat = watch::read_stat(process);
        const auto line = stat && stat->parent == run
                              ? read_file(fmt::format("/proc/{}/cmdline", process))
                              : std::nullopt;
        if (has(line.value_or(""), "nodegauge-storage")) child = process;
      }
      return child != 0 && contents(folder.path()).size() > 3;
    }));
    return child;
  }
};

TEST_F(ConfinedJob, FewDescriptorsAreNamedAndNoFault) {
  run_after("ulimit -n 14", reads_and_copies);
  EXPECT_TRUE(has(output.out, "`ulimit -n` is 14")) << output.out << output.err;
  EXPECT_TRUE(findings().contains("warn not_measured")) << output.out;
  EXPECT_FALSE(has(output.out, "FAIL")) << output.out;
}

TEST(JobLimits, OneThatAChildNamedIsNoCrash) {
  const Error error = allowing_for_limits(
      {errors::crashed, "it exited: the job's `ulimit -u` is 4: cannot start a thread"});
  EXPECT_EQ(error.code(), "job_limit");
  EXPECT_STREQ(error.what(), "the job's `ulimit -u` is 4: cannot start a thread");
  EXPECT_EQ(allowing_for_limits({errors::system, errno_text(EAGAIN)}).status(), Status::skipped);
  EXPECT_EQ(allowing_for_limits({errors::io_error, errno_text(EIO)}).status(), Status::failed);
}

TEST_F(ConfinedJob, ASoftLimitOnDescriptorsIsRaised) {
  run_after("ulimit -Sn 14", {"--profile=quick", "--suite=storage"});
  EXPECT_TRUE(all_end(load_result(folder / "result.json"), "storage/", "ok"));
}

TEST_F(ConfinedJob, ASmallLimitOnFilesIsNamed) {
  run_after("ulimit -f 4", reads_and_copies);
  EXPECT_EQ(output.status, 2);
  EXPECT_TRUE(has(output.err, "`ulimit -f` is 4")) << output.err;
  EXPECT_EQ(contents(folder.path()).size(), 0U);
}

TEST_F(ConfinedJob, ReadsThatALimitOnFilesStoppedAreNotMeasured) {
  run_after("ulimit -f 1000", {"--profile=quick", "--suite=storage"});
  EXPECT_TRUE(findings().contains("warn not_measured")) << output.out;
  EXPECT_TRUE(has(output.out, "Raise that limit")) << output.out;
}

TEST_F(ConfinedJob, LittleAddressSpaceIsNamedAndNoFault) {
  run_after("ulimit -v 200000", {"--version"});
  if (!has(output.err, "--version")) GTEST_SKIP() << "a sanitizer or an emulator needs more";
  run_after("ulimit -v 200000", reads_and_copies + Arguments{"--suite=host", "--readers=64"});
  EXPECT_TRUE(has(output.out + output.err, "`ulimit -v` is 200000")) << output.out << output.err;
  EXPECT_FALSE(has(output.out, "FAIL")) << output.out;
}

TEST_F(ConfinedJob, AFolderWhoseNameIsNotUtf8IsMeasured) {
  const std::string odd = folder / "caf\xe9";
  folder.write("caf\xe9/\xff.bin", std::string(1 << 20, 'x'));
  for (const Arguments& flags : {Arguments{}, Arguments{"--dataset", odd}}) {
    output = run_program(Arguments{"nodegauge", "run", "--profile=quick", "--suite=storage",
                                   "--out=../result.json"} +
                             flags,
                         node().environment(), odd);
    EXPECT_TRUE(all_end(load_result(folder / "result.json"), "storage/", "ok")) << output.err;
  }
}

TEST_F(ConfinedJob, ASuspendedCaseIsMeasuredAgain) {
  Process process(run_command(
      {"--profile=quick", "--suite=storage", "--read-seconds=1", "--patience=4", "--quiet"}));
  const pid_t child = reading_child(process.id());
  ASSERT_NE(child, 0);
  for (const pid_t each : {child, process.id()}) kill(each, SIGSTOP);
  std::this_thread::sleep_for(Seconds(6));
  for (const pid_t each : {process.id(), child}) kill(each, SIGCONT);
  ASSERT_TRUE(process.wait_until(after(Seconds(200))).value().ok());
  const results::Result result = load_result(folder / "result.json");
  EXPECT_TRUE(all_end(result, "storage/", "ok"));
  for (const results::CaseRecord& entry : result.cases)
    EXPECT_LT(number(entry.evidence, "read_seconds"), 6) << entry.id;
  EXPECT_EQ(contents(folder.path()), std::set<std::string>{"result.json"});
}

TEST_F(ConfinedJob, AChildThatOthersKillIsNoFault) {
  Process process(
      run_command({"--profile=quick", "--suite=storage", "--read-seconds=1", "--quiet"}));
  const pid_t child = reading_child(process.id());
  ASSERT_NE(child, 0);
  kill(child, SIGKILL);
  ASSERT_TRUE(process.wait_until(after(Seconds(200))).value().ok());
  EXPECT_EQ(outcomes(load_result(folder / "result.json"))["job_limit"], 1);
  EXPECT_TRUE(findings().contains("warn not_measured"));
  EXPECT_FALSE(findings().contains("fail unfinished"));
}

TEST_F(ConfinedJob, ARunWithoutAFigureSaysSoInItsStatus) {
  std::filesystem::create_directory(folder / "data");
  run_after("true", {"--profile=quick", "--suite=storage", "--dataset=data"});
  EXPECT_EQ(output.status, 2);
  EXPECT_TRUE(has(output.err, "data is empty, as when a mount is missing")) << output.err;
  EXPECT_EQ(findings(), std::set<std::string>{"warn not_measured"});
}

}  // namespace
}  // namespace nodegauge::test
