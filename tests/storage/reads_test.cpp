#include <fcntl.h>
#include <gtest/gtest.h>
#include <unistd.h>

#include <fstream>

#include "base/units.hpp"
#include "measure/storage/latencies.hpp"
#include "measure/storage/order.hpp"
#include "storage/reading.hpp"

namespace nodegauge::test {
namespace {

namespace fs = std::filesystem;
using measure::storage::Order;

TEST(Order, SharesHoldEveryNumberOnce) {
  for (const std::uint64_t count : {0, 1, 2, 7, 64, 1000, 4097}) {
    for (const std::size_t threads : {1, 3, 16}) {
      std::vector<int> seen(count);
      for (std::size_t thread = 0; thread < threads; ++thread) {
        Order order(count, {thread, threads, 12345});
        while (const auto number = order.next()) ++seen.at(*number);
      }
      EXPECT_EQ(seen, std::vector<int>(count, 1)) << count << " on " << threads;
    }
  }
}

TEST(Order, HasNoStrideToPrefetch) {
  Order order(4096, {.shuffle = 1});
  std::set<std::uint64_t> strides;
  std::uint64_t last = 0;
  while (const auto number = order.next()) {
    strides.insert((*number - last) % 4096);
    last = *number;
  }
  EXPECT_GT(strides.size(), 2000U);
}

TEST(Latencies, GivePercentilesWithinTwoPercentAndOnlyWithEnoughEntries) {
  measure::storage::Latencies latencies;
  EXPECT_FALSE(latencies.percentile(0.5));
  for (int i = 1; i <= 500; ++i) latencies.add(std::chrono::microseconds(i));
  EXPECT_NEAR(latencies.percentile(0.5).value(), 250e-6, 5e-6);
  EXPECT_NEAR(latencies.percentile(0.99).value(), 495e-6, 10e-6);
  EXPECT_FALSE(latencies.percentile(0.999));
}

TEST(Reads, EveryWorkloadEngineAndAccessIsLabelledRightly) {
  const TempDir folder;
  if (!on_plain_disk(folder)) GTEST_SKIP() << "no plain disk";
  {
    Session session;
    for (const auto workload : {Workload::sequential, Workload::random, Workload::small_files}) {
      for (const auto engine : {ReadEngine::io_uring, ReadEngine::pread, ReadEngine::mmap}) {
        for (const auto access : {ReadAccess::cached, ReadAccess::buffered, ReadAccess::direct}) {
          SCOPED_TRACE(testing::Message() << int(workload) << int(engine) << int(access));
          StorageRequest request = brief(folder, workload);
          request.engine = engine;
          request.access = access;
          const Measurement result = measure_storage(session, request);
          ASSERT_TRUE(result.ok()) << result.reason;
          EXPECT_EQ(text(result.evidence, "cache"), access == ReadAccess::cached ? "warm" : "cold");
          EXPECT_EQ(result.params["direct"].flag(),
                    access == ReadAccess::direct && engine != ReadEngine::mmap);
          EXPECT_EQ(result.unit, workload == Workload::small_files ? Unit::items : Unit::bytes);
          EXPECT_GT(number(result.evidence, "bytes_checked"), 0);
        }
      }
    }
    std::uintmax_t bytes = 0;
    for (const std::string& name : contents(folder.path())) {
      if (fs::is_regular_file(folder / name)) bytes += fs::file_size(folder / name);
    }
    EXPECT_LE(bytes, 20 * mib);
    EXPECT_LE(contents(folder.path()).size(), 40U);
  }
  EXPECT_TRUE(fs::is_empty(folder.path()));
}

TEST(Reads, TheFigureIsTheBytesThatTheKernelCountedOverTheTime) {
  const TempDir folder;
  if (!on_plain_disk(folder)) GTEST_SKIP() << "no plain disk";
  Session session;
  StorageRequest request = brief(folder);
  request.duration = Seconds(600);
  std::uint64_t seen = 0;
  request.progress = [&](std::uint64_t bytes) { return (seen = bytes) < 64 * mib; };
  const Measurement result = measure_storage(session, request);
  ASSERT_TRUE(result.ok()) << result.reason;
  EXPECT_EQ(result.seconds.size(), 1U);
  EXPECT_GE(number(result.evidence, "bytes_read"), static_cast<double>(seen));
  EXPECT_NEAR(number(result.evidence, "fetched_share"), 1, 0.02);
  EXPECT_NEAR(*result.rate() * number(result.evidence, "read_seconds"),
              number(result.evidence, "bytes_read"), 1);
  EXPECT_GT(number(result.evidence, "p50_seconds"), 0);
}

TEST(Reads, MemoryNeverPassesForStorage) {
  if (access("/dev/shm", W_OK) != 0) GTEST_SKIP() << "no /dev/shm";
  const TempDir unused;
  Session session;
  for (const auto workload : {Workload::sequential, Workload::small_files, Workload::scan}) {
    StorageRequest request = brief(unused, workload);
    request.files.directory = "/dev/shm";
    const Measurement result = measure_storage(session, request);
    ASSERT_TRUE(result.ok()) << result.reason;
    EXPECT_EQ(text(result.evidence, "cache"), "warm");
  }
}

TEST(Reads, WrongOrMissingBytesGiveNoFigure) {
  for (const bool cut : {false, true}) {
    const TempDir folder;
    Session session;
    ASSERT_TRUE(measure_storage(session, brief(folder)).ok());
    const fs::path scratch = fs::directory_iterator(folder.path())->path();
    for (const auto& entry : fs::directory_iterator(scratch)) {
      if (!entry.path().filename().string().starts_with("shard-")) continue;
      const auto bytes = entry.file_size();
      fs::resize_file(entry, 100);
      if (!cut) fs::resize_file(entry, bytes);
    }
    for (const auto engine : {ReadEngine::io_uring, ReadEngine::pread, ReadEngine::mmap}) {
      StorageRequest request = brief(folder);
      request.engine = engine;
      const Measurement result = measure_storage(session, request);
      EXPECT_EQ(result.status, Status::failed);
      EXPECT_EQ(result.error, "data_mismatch") << result.reason;
      EXPECT_TRUE(result.seconds.empty());
    }
  }
}

TEST(Reads, MalformedRequestsThrowBeforeAnythingIsWritten) {
  const TempDir folder;
  Session session;
  const std::vector<std::function<void(StorageRequest&)>> faults{
      [](auto& request) { request.readers = 0; },
      [](auto& request) { request.block_bytes = 1000; },
      [](auto& request) { request.queue_depth = 5000; },
      [](auto& request) { request.duration = Seconds(-1); },
      [](auto& request) { request.files.scratch_bytes = 1; },
      [](auto& request) { request.files.directory /= "absent"; }};
  for (const auto& fault : faults) {
    StorageRequest request = brief(folder);
    fault(request);
    EXPECT_THROW(measure_storage(session, request), UsageError);
  }
  EXPECT_TRUE(fs::is_empty(folder.path()));
}

}  // namespace
}  // namespace nodegauge::test
