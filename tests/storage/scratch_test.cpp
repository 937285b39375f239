#include <gtest/gtest.h>

#include <csignal>
#include <thread>

#include "measure/storage/scratch_folder.hpp"
#include "storage/reading.hpp"

namespace nodegauge::test {
namespace {

namespace fs = std::filesystem;
using measure::storage::clear_stale_scratch;
using measure::storage::ScratchFolder;

/// A program that reads in `folder` until it is stopped.
class Reading {
 public:
  Reading(std::vector<std::string> command, const TempDir& folder)
      : process_(quiet(std::move(command), folder)) {
    for (const Instant end = after(Seconds(60)); Clock::now() < end;) {
      for (const auto& entry : fs::directory_iterator(folder.path())) {
        if (fs::exists(entry.path() / "shard-7")) return;
      }
      std::this_thread::sleep_for(std::chrono::milliseconds(5));
    }
    throw std::runtime_error("no scratch files appeared: " + *read_file(log()));
  }

  /// Returns the signal that it ended by.
  int stop(int signal) {
    process_.signal(signal);
    return process_.wait_until(after(Seconds(60))).value().signal;
  }

 private:
  std::string log() const { return "/proc/self/fd/" + std::to_string(log_.get()); }
  Command quiet(std::vector<std::string> arguments, const TempDir& folder) const {
    arguments.insert(arguments.end(),
                     {"--profile=quick", "--read-seconds=600", "--path", folder.path()});
    Command command = shipped(std::move(arguments));
    command.descriptors = {{1, log_.get()}, {2, log_.get()}};
    command.own_group = true;
    return command;
  }

  FileDescriptor log_ = memory_file();
  Process process_;
};

Output short_run(const TempDir& folder) {
  return run_program({"nodegauge-storage", "--profile=quick", "--read-seconds=0.02", "--path",
                      folder.path(), "--benchmark_filter=small_files"});
}

TEST(Scratch, GoesAfterCtrlCOrTermination) {
  for (const int signal : {SIGINT, SIGTERM}) {
    const TempDir folder;
    const TempDir out;
    EXPECT_EQ(Reading({"nodegauge-storage"}, folder).stop(signal), signal);
    EXPECT_EQ(contents(folder.path()), std::set<std::string>{});

    Reading({"nodegauge", "run", "--suite=storage", "--out", out / "node.json"}, folder)
        .stop(signal);
    EXPECT_EQ(contents(folder.path()), std::set<std::string>{});
    EXPECT_FALSE(load_result(out / "node.json").complete);
  }
}

TEST(Scratch, OfAKilledRunIsClearedByTheNextAndThatOfALiveOneIsNot) {
  const TempDir folder;
  folder.write("mine", "keep");
  Reading other({"nodegauge-storage"}, folder);
  const Output beside = short_run(folder);
  EXPECT_EQ(beside.status, 0) << beside.err;
  EXPECT_NE(beside.err.find("writing up to 240 MiB of scratch files under"), std::string::npos);
  ASSERT_EQ(other.stop(SIGKILL), SIGKILL);
  EXPECT_GE(contents(folder.path()).size(), 4U);

  EXPECT_EQ(short_run(folder).status, 0);
  EXPECT_EQ(contents(folder.path()), std::set<std::string>{"mine"});
}

TEST(Scratch, TwoRunsInOneFolderBothFinishWithTheirOwnFile) {
  const TempDir folder;
  const auto run = [&] {
    const Output output = run_program(
        {"nodegauge", "run", "--profile=quick", "--suite=storage", "--read-seconds=0.1", "--out=."},
        {}, folder.path());
    EXPECT_EQ(output.status, 0) << output.err;
  };
  std::thread other(run);
  run();
  other.join();
  ASSERT_EQ(contents(folder.path()).size(), 2U);
  for (const std::string& name : contents(folder.path())) {
    EXPECT_EQ(load_result(folder / name).rows.size(), 3U);
  }
}

TEST(Scratch, AnotherNodesGoesOnlyWhenLongIdleAndNothingElseEver) {
  const TempDir folder;
  const TempDir elsewhere;
  const std::string name = ".nodegauge-scratch-otherone-1-0123456789a";
  const auto leave = [&](const std::string& scratch, int idle_hours) {
    folder.write(scratch + "/shard-0", "x");
    folder.write(scratch + "/branch-0/leaf-0", "x");
    fs::last_write_time(folder.write(scratch + "/owner", "x"),
                        fs::file_time_type::clock::now() - std::chrono::hours(idle_hours));
  };
  leave(name + "0", 0);
  leave(".nodegauge-scratch-mine", 2);
  folder.write(name + "1/notes.txt", "a user's");
  elsewhere.write("leaf-0", "x");
  elsewhere.write("shard-0", "x");
  fs::create_symlink(elsewhere.path(), folder / (name + "1/branch-1"));
  fs::create_symlink(elsewhere.path(), folder / (name + "2"));
  const ScratchFolder live(folder.path());
  const auto kept = contents(folder.path());

  leave(name + "1", 2);
  leave(name + "3", 2);
  clear_stale_scratch(folder.path());
  EXPECT_EQ(contents(folder.path()), kept);
  EXPECT_EQ(contents(elsewhere.path()).size(), 2U);
}

}  // namespace
}  // namespace nodegauge::test
