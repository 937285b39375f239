#include <gtest/gtest.h>
#include <sys/stat.h>

#include "base/units.hpp"
#include "storage/reading.hpp"
#include "support/waiting.hpp"

namespace nodegauge::test {
namespace {

namespace fs = std::filesystem;

constexpr std::array engines{ReadEngine::io_uring, ReadEngine::pread, ReadEngine::mmap};

StorageRequest over(const TempDir& folder, Workload workload,
                    ReadAccess access = ReadAccess::direct,
                    ReadEngine engine = ReadEngine::io_uring) {
  StorageRequest request = brief(folder, workload);
  request.files.dataset = true;
  request.access = access;
  request.engine = engine;
  // These go over the files once, and end when that is done.
  if (access == ReadAccess::buffered || workload == Workload::scan) request.duration = Seconds(60);
  return request;
}

/// All that a reader could change, but for the times at which this very listing reads folders.
std::map<std::string, std::vector<long>> state_of(const TempDir& folder) {
  std::map<std::string, std::vector<long>> state;
  std::set<std::string> names = contents(folder.path());
  names.insert(".");
  for (const std::string& name : names) {
    struct stat status{};
    lstat((folder / name).c_str(), &status);
    state[name] = {status.st_size, status.st_mtim.tv_nsec, status.st_ctim.tv_nsec,
                   S_ISREG(status.st_mode) ? status.st_atim.tv_nsec : 0};
  }
  return state;
}

TEST(Dataset, OddFilesAreReadOnceToTheLastByteAndNothingChanges) {
  const TempDir folder;
  const std::vector<std::size_t> sizes{1, 4095, 4097, mib + 13, 3 * mib - 1};
  for (const std::size_t size : sizes)
    folder.write("a b/" + std::to_string(size), std::string(size, 'x'));
  folder.write("empty", "");
  mkfifo((folder / "pipe").c_str(), 0600);
  fs::create_symlink("loop", folder / "loop");
  fs::create_symlink("..", folder / "a b/up");
  fs::create_symlink("nowhere", folder / "dangling");
  fs::create_symlink("a b/4097", folder / "twice");
  const auto before = state_of(folder);

  Session session;
  EXPECT_EQ(number(measure_storage(session, over(folder, Workload::scan)).evidence, "entries"), 12);
  for (const auto engine : engines) {
    const auto once = [&](Workload workload) {
      const auto result =
          measure_storage(session, over(folder, workload, ReadAccess::buffered, engine));
      EXPECT_TRUE(result.ok()) << result.reason;
      EXPECT_EQ(result.params["dataset"].flag(), true);
      return number(result.evidence, "bytes_read");
    };
    EXPECT_EQ(once(Workload::sequential), 4 * mib + 12);
    EXPECT_EQ(once(Workload::random), 4 * mib + 12);
    EXPECT_EQ(once(Workload::small_files), 4 * mib + 12 + 8193);
    for (const auto workload : {Workload::sequential, Workload::random, Workload::small_files}) {
      const auto result =
          measure_storage(session, over(folder, workload, ReadAccess::direct, engine));
      EXPECT_TRUE(result.ok()) << result.reason;
    }
  }
  EXPECT_EQ(state_of(folder), before);
}

TEST(Dataset, CachedAndSparseFilesNeverPassForStorage) {
  const TempDir cached;
  const TempDir sparse;
  if (!on_plain_disk(cached)) GTEST_SKIP() << "no plain disk";
  cached.write("data", std::string(4 * mib, 'x'));
  fs::resize_file(sparse.write("holes", ""), 64 * mib);
  Session session;
  const auto label = [&](const TempDir& folder, ReadAccess access) {
    return text(measure_storage(session, over(folder, Workload::sequential, access)).evidence,
                "cache");
  };
  EXPECT_EQ(label(cached, ReadAccess::buffered), "warm");
  EXPECT_EQ(label(cached, ReadAccess::direct), "cold");
  EXPECT_EQ(label(sparse, ReadAccess::direct), "warm");
  EXPECT_EQ(label(sparse, ReadAccess::buffered), "warm");
}

TEST(Dataset, FilesMayShrinkOrVanishAfterTheListing) {
  const TempDir folder;
  for (const char* name : {"stays", "shrinks", "goes"})
    folder.write(name, std::string(2 * mib, 'x'));
  Session session;
  ASSERT_TRUE(measure_storage(session, over(folder, Workload::sequential)).ok());
  fs::resize_file(folder / "shrinks", 5000);
  fs::remove(folder / "goes");
  for (const auto engine : engines) {
    for (const auto workload : {Workload::sequential, Workload::small_files}) {
      const auto result =
          measure_storage(session, over(folder, workload, ReadAccess::buffered, engine));
      ASSERT_TRUE(result.ok()) << result.reason;
      EXPECT_NEAR(number(result.evidence, "bytes_read"), 2 * mib + 5000, 4096);
      EXPECT_EQ(number(result.evidence, "failed_opens"), 1);
      EXPECT_TRUE(
          measure_storage(session, over(folder, workload, ReadAccess::direct, engine)).ok());
    }
  }
  fs::remove(folder / "shrinks");
  fs::remove(folder / "stays");
  for (const auto workload : {Workload::sequential, Workload::small_files, Workload::scan}) {
    EXPECT_EQ(measure_storage(session, over(folder, workload)).error, "no_files");
  }
}

TEST(Dataset, AWideAndDeepTreeIsScannedOnceByAnyNumberOfReaders) {
  const TempDir folder;
  std::string deep;
  for (int level = 0; level < 100; ++level) folder.write((deep += "d/") + "f", "");
  for (int i = 0; i < 1000; ++i) folder.write("flat/" + std::to_string(i), "");
  Session session;
  for (const int readers : {1, 7}) {
    StorageRequest request = over(folder, Workload::scan);
    request.readers = readers;
    EXPECT_EQ(number(measure_storage(session, request).evidence, "entries"), 1201);
  }
  const Measurement nothing = measure_storage(session, over(folder, Workload::sequential));
  EXPECT_EQ(nothing.status, Status::skipped);
  EXPECT_EQ(nothing.error, "no_files");
}

TEST(Dataset, LinkedFoldersAreReadOnce) {
  const TempDir folder;
  folder.write("real/a", std::string(mib, 'x'));
  folder.write("other/b", std::string(mib, 'x'));
  fs::create_directory(folder / "set");
  for (const char* name : {"set/train", "set/again"}) fs::create_symlink("../real", folder / name);
  fs::create_symlink("..", folder / "set/above");
  StorageRequest request = over(folder, Workload::sequential, ReadAccess::buffered);
  request.files.directory = folder / "set";
  Session session;
  EXPECT_EQ(number(measure_storage(session, request).evidence, "bytes_read"), mib);
}

TEST(Dataset, OfLinksToAnotherFileSystemIsMeasuredThere) {
  const TempDir folder;
  const fs::path links = "/dev/shm" / folder.path().filename();
  if (!on_plain_disk(folder) || !fs::create_directory(links)) GTEST_SKIP() << "no two file systems";
  folder.write("a", std::string(mib, 'x'));
  fs::create_symlink(folder.path(), links / "train");
  StorageRequest request = over(folder, Workload::sequential);
  request.files.directory = links;
  Session session;
  const Measurement result = measure_storage(session, request);
  fs::remove_all(links);
  EXPECT_EQ(text(result.evidence, "cache"), "cold") << result.reason;
}

TEST(Dataset, WithoutFilesSaysWhy) {
  const TempDir folder;
  const auto reason = [&] {
    Session session;
    return measure_storage(session, over(folder, Workload::small_files)).reason;
  };
  EXPECT_TRUE(has(reason(), " is empty, as when a mount is missing"));
  folder.write("a/empty", "");
  EXPECT_TRUE(has(reason(), " holds only folders and empty files"));
  fs::create_symlink("/nowhere", folder / "train");
  EXPECT_TRUE(has(reason(), "train is a link to nothing"));
  folder.write("README", "Notes.\n");
  EXPECT_TRUE(has(reason(), "found only 7 B to read") && has(reason(), "train is a link"));
  if (getuid() != 0) {
    fs::permissions(folder.write("secret", "x"), fs::perms::none);
    EXPECT_TRUE(has(reason(), "you may not read "));
  }
  fs::remove(folder / "README");
  fs::resize_file(folder.write("shard", ""), 17 * mib);
  EXPECT_TRUE(has(reason(), "no file of 16 MiB or less"));
}

}  // namespace
}  // namespace nodegauge::test
