#include <gtest/gtest.h>
#include <sys/inotify.h>

#include <array>

#include "base/json.hpp"
#include "storage/reading.hpp"
#include "support/waiting.hpp"

namespace nodegauge::test {
namespace {

TEST(Checkpoint, IsWrittenUnderAnotherNameWithinTheCapAndThenRemoved) {
  const TempDir folder;
  if (!on_plain_disk(folder)) GTEST_SKIP() << "needs a disk";
  {
    Session session;
    const StorageRequest reads = brief(folder);
    ASSERT_TRUE(measure_storage(session, reads).ok());
    const FileDescriptor events(inotify_init1(IN_NONBLOCK | IN_CLOEXEC));
    const std::filesystem::path scratch = *std::filesystem::directory_iterator(folder.path());
    inotify_add_watch(events.get(), scratch.c_str(), IN_MOVED_TO);

    const Measurement saved =
        measure_checkpoint(session, {.files = reads.files, .writers = 2, .duration = Seconds(0.3)});
    ASSERT_TRUE(saved.ok()) << saved.reason;
    EXPECT_GT(saved.rate(), 0);
    EXPECT_EQ(number(saved.evidence, "files"), 2);
    EXPECT_LE(number(saved.evidence, "file_bytes"), reads.files.scratch_bytes);
    EXPECT_NEAR(number(saved.evidence, "file_bytes") / number(saved.evidence, "durable_seconds"),
                *saved.rate(), 0.01 * *saved.rate());
    std::array<char, 4096> room{};
    EXPECT_GT(read(events.get(), room.data(), room.size()), 0);
    EXPECT_TRUE(has({room.data(), room.size()}, "shard-1"));

    const Measurement again = measure_storage(session, reads);
    EXPECT_TRUE(again.ok()) << again.reason;
  }
  EXPECT_EQ(contents(folder.path()), std::set<std::string>{});
}

TEST(Checkpoint, NeverGoesIntoADataSetAndIsNoFigureInMemory) {
  const TempDir folder;
  Session session;
  EXPECT_THROW(measure_checkpoint(session, {.files = {folder.path(), true}}), UsageError);
  EXPECT_THROW(measure_checkpoint(session, {.files = {folder.path()}, .writers = 9}), UsageError);
  EXPECT_EQ(measure_checkpoint(session, {.files = {"/dev/shm"}}).error, "unsupported");
  const Output listed = run_program(
      {"nodegauge-storage", "--dataset", folder.path(), "--writers=1", "--benchmark_list_tests"});
  EXPECT_TRUE(has(listed.out, "storage/scan") && !has(listed.out, "checkpoint")) << listed.out;
}

TEST(Checkpoint, AdviceScalesItsTimeToTheSizeGiven) {
  const TempDir folder;
  if (!on_plain_disk(folder)) GTEST_SKIP() << "needs a disk";
  run_program({"nodegauge-storage", "--profile=quick", "--writers=1", "--path", folder.path(),
               "--benchmark_filter=checkpoint", "--benchmark_out=" + folder / "node.json"});
  const Value rate =
      parse_json(*read_file(folder / "node.json"))["benchmarks"].list().at(0)["bytes_per_second"];
  const Output advice = run_program(
      {"nodegauge", "advise", folder / "node.json", "--checkpoint=40G", "--format=json"});
  const Value time = parse_json(advice.out)["types"].list().at(0)["checkpoints"].list().at(0);
  EXPECT_NEAR(*time["seconds"].number() * *rate.number() / (40.0 * (1 << 30)), 1, 0.01);
}

}  // namespace
}  // namespace nodegauge::test
