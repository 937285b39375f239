#include <fcntl.h>
#include <grp.h>
#include <gtest/gtest.h>
#include <linux/filter.h>
#include <linux/seccomp.h>
#include <sys/prctl.h>
#include <sys/resource.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <unistd.h>

#include <nodegauge/benchmark.hpp>

#include "base/units.hpp"
#include "storage/reading.hpp"

namespace nodegauge::test {
namespace {

namespace fs = std::filesystem;

constexpr uid_t nobody = 65534;
constexpr unsigned io_uring_setup_call = 425;  // The same on every architecture.

struct Confinement {
  std::vector<unsigned> refused_calls;
  rlim_t file_bytes = 4 * mib;  ///< It keeps the scratch files small.
};

bool confine(const Confinement& confinement) {
  const rlimit locked{64 * kib, 64 * kib};
  const rlimit file{confinement.file_bytes, confinement.file_bytes};
  if (setrlimit(RLIMIT_MEMLOCK, &locked) != 0 || setrlimit(RLIMIT_FSIZE, &file) != 0) return false;
  if (getuid() == 0 && (setgroups(0, nullptr) != 0 || setgid(nobody) != 0 || setuid(nobody) != 0)) {
    return false;
  }
  std::vector<sock_filter> rules{BPF_STMT(BPF_LD | BPF_W | BPF_ABS, offsetof(seccomp_data, nr))};
  for (const unsigned call : confinement.refused_calls) {
    rules.push_back(BPF_JUMP(BPF_JMP | BPF_JEQ | BPF_K, call, 0, 1));
    rules.push_back(BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_ERRNO | EPERM));
  }
  rules.push_back(BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_ALLOW));
  const sock_fprog filter{static_cast<unsigned short>(rules.size()), rules.data()};
  return prctl(PR_SET_DUMPABLE, 1) == 0 && prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0) == 0 &&
         prctl(PR_SET_SECCOMP, SECCOMP_MODE_FILTER, &filter) == 0;
}

/// Runs the whole `main` of a suite's program as an ordinary user who may lock 64 KiB. It is called
/// in a fork, because that user may not be able to reach the build tree.
results::Result run_confined(const std::string& suite, std::vector<std::string> arguments,
                             const Confinement& confinement = {}) {
  const TempDir out;
  fs::permissions(out.path(), fs::perms::all);
  arguments.insert(arguments.begin(),
                   {"nodegauge-" + suite, "--read-seconds=0.03", "--benchmark_out=" + out / "r"});
  std::vector<char*> pointers;
  pointers.reserve(arguments.size() + 1);
  for (std::string& argument : arguments) pointers.push_back(argument.data());
  pointers.push_back(nullptr);
  const pid_t child = fork();
  if (child == 0) {
    _exit(confine(confinement)
              ? benchmark_main(static_cast<int>(arguments.size()), pointers.data(), {suite})
              : 99);
  }
  int status = 0;
  waitpid(child, &status, 0);
  EXPECT_EQ(status, 0);
  return load_result(out / "r");
}

class Confined : public testing::Test {
 protected:
  void SetUp() override { fs::permissions(folder.path(), fs::perms::all); }
  void TearDown() override { fs::permissions(folder.path(), fs::perms::all); }
  std::string path() const { return "--path=disk=" + folder.path().string(); }

  void expect_cold_figures(const results::Result& result, std::size_t count) const {
    EXPECT_EQ(result.rows.size(), count);
    for (const results::CaseRecord& entry : result.cases) {
      if (entry.id.starts_with("feed/pipeline")) continue;
      ASSERT_EQ(entry.status, Status::ok) << entry.id << ": " << entry.reason;
      if (entry.id.starts_with("storage/scan") || entry.id.starts_with("storage/checkpoint") ||
          !on_plain_disk(folder))
        continue;
      EXPECT_EQ(text(entry.evidence, "cache"), "cold") << entry.id;
    }
    EXPECT_TRUE(fs::is_empty(folder.path()));
  }

  TempDir folder;
};

TEST_F(Confined, TheSuiteRunsWith64KiBOfLockedMemoryAndSaysWhatWasRefused) {
  const auto result = run_confined("storage", {path(), "--readers=1,4"});
  expect_cold_figures(result, 11);
  const Facts& evidence = result.find("storage/sequential/path:disk/readers:4")->evidence;
  EXPECT_NE(evidence["registered_buffers"].flag(), true);
  const std::string refused =
      text(evidence, "engine") == "pread" ? "io_uring" : "locking the buffers";
  EXPECT_TRUE(text(evidence, "fallback").starts_with(refused)) << text(evidence, "fallback");
}

TEST_F(Confined, TheSuitesRunInAContainerThatRefusesIoUringAndNumaCalls) {
  const Confinement container{{io_uring_setup_call, SYS_mbind, SYS_move_pages}};
  const auto result = run_confined("storage", {path(), "--readers=1,4"}, container);
  expect_cold_figures(result, 11);
  for (const std::string workload : {"sequential", "random", "small_files"}) {
    const Facts& evidence = result.find("storage/" + workload + "/path:disk/readers:4")->evidence;
    EXPECT_EQ(text(evidence, "engine"), "pread");
    EXPECT_EQ(text(evidence, "fallback"), "io_uring was refused: Operation not permitted");
  }
  // The same reads are in flight as with a ring, so the figure compares with other nodes'.
  EXPECT_EQ(result.find("storage/sequential/path:disk/readers:4")->params,
            (Facts{{"block_bytes", mib}, {"queue_depth", 4}, {"direct", true}}));
  const ScopedEnvironment no_gpu(Environment{{"CUDA_VISIBLE_DEVICES", ""}});
  expect_cold_figures(run_confined("feed", {path(), "--feed-cores=1"}, container), 1);
}

TEST_F(Confined, NoRoomOrNoPermissionToWriteIsASkip) {
  const auto expect_skipped = [&](const results::Result& result, const char* error) {
    EXPECT_EQ(result.cases.size(), 3U);
    for (const results::CaseRecord& entry : result.cases) {
      EXPECT_EQ(entry.status, Status::skipped);
      EXPECT_EQ(entry.error, error) << entry.reason;
    }
    EXPECT_TRUE(fs::is_empty(folder.path()));
  };
  expect_skipped(run_confined("storage", {path(), "--profile=quick"}, {.file_bytes = 64 * kib}),
                 "no_space");
  fs::permissions(folder.path(), fs::perms(0555));
  expect_skipped(run_confined("storage", {path(), "--profile=quick"}), "read_only");
}

TEST_F(Confined, ADatasetIsMeasuredAroundWhatMayNotBeRead) {
  fs::permissions(folder.write("open", std::string(mib, 'x')), fs::perms(0444));
  fs::permissions(folder.write("closed", std::string(2 * mib, 'x')), fs::perms::none);
  folder.write("locked/inside", "x");
  fs::permissions(folder / "locked", fs::perms::none);
  fs::permissions(folder.path(), fs::perms(0555));
  const auto result =
      run_confined("storage", {"--dataset=d=" + folder.path().string(), "--readers=2"});
  fs::permissions(folder / "locked", fs::perms::owner_all);

  ASSERT_EQ(result.rows.size(), 4U);
  EXPECT_EQ(number(result.find("storage/scan/path:d/readers:2")->evidence, "entries"), 3);
  EXPECT_EQ(number(result.find("storage/small_files/path:d/readers:2")->evidence, "file_bytes"),
            mib);
}

}  // namespace
}  // namespace nodegauge::test
