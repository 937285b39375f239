#include "watch/ranks.hpp"

#include <fcntl.h>

#include <csignal>

#include "watch/processes.hpp"
#include "watching.hpp"

namespace nodegauge::test {
namespace {

using namespace std::string_view_literals;
using watch::Wait;

TEST(RankVariables, TheInnermostLauncherCounts) {
  for (const std::string_view variables :
       {"SLURM_PROCID=5\0SLURM_LOCALID=1\0SLURM_STEP_NUM_TASKS=8\0"sv,
        "PMI_RANK=5\0MPI_LOCALRANKID=1\0PMI_SIZE=8\0"sv,
        "SLURM_PROCID=0\0OMPI_COMM_WORLD_RANK=5\0OMPI_COMM_WORLD_LOCAL_RANK=1\0"
        "OMPI_COMM_WORLD_SIZE=8\0"sv,
        "GROUP_RANK=1\0LOCAL_RANK=1\0RANK=5\0WORLD_SIZE=8\0SLURM_PROCID=1\0SLURM_LOCALID=0\0"sv}) {
    const watch::RankVariables found = watch::rank_variables_in(variables);
    EXPECT_EQ(std::tuple(found.rank, found.local_rank, found.world_size), std::tuple(5, 1, 8));
  }
  EXPECT_FALSE(watch::rank_variables_in("RANK=first\0NODE_RANK=1\0PMI_RANK=-1\0"sv).rank);
}

/// srun, then torchrun, then two ranks with a loader each. One of those has a shell around it.
watch::Sample launched() {
  const auto process = [](pid_t id, pid_t parent, std::string_view variables, Wait wait) {
    return watch::ProcessSample{.id = id,
                                .parent = parent,
                                .rank = watch::rank_variables_in(variables),
                                .lifetime_seconds = wait == Wait::children ? 0.0 : 5.0,
                                .wait = wait};
  };
  watch::Sample sample{.seconds = 1};
  sample.host.members = {
      process(10, 1, "SLURM_PROCID=0\0"sv, Wait::timer), process(11, 10, "RANK=0\0"sv, Wait::cpu),
      process(12, 11, "RANK=0\0"sv, Wait::storage),      process(13, 11, "RANK=0\0"sv, Wait::other),
      process(20, 10, "RANK=1\0"sv, Wait::children),     process(21, 20, "RANK=1\0"sv, Wait::cpu),
      process(22, 21, "RANK=1\0"sv, Wait::timer)};
  return sample;
}

TEST(Ranks, AreLedByTheirWorkingProcessAndHaveTheirOwnLoaders) {
  const std::vector<watch::RankSample> found = watch::find_ranks(launched());
  ASSERT_EQ(found.size(), 2U);
  EXPECT_EQ(std::tuple(found[0].number, found[0].process, found[0].loader_count),
            std::tuple(0, 11, 1));
  EXPECT_EQ(found[0].loaders.in_io, 1);
  EXPECT_EQ(std::tuple(found[1].number, found[1].process), std::tuple(1, 21));
  EXPECT_EQ(found[1].loaders.on_timer, 1);
}

TEST(Ranks, LoggersAndIdleWorkersAreNoLoaders) {
  watch::Sample sample = launched();
  std::vector<watch::ProcessSample>& members = sample.host.members;
  members[2].main_thread.ran = 0.9;
  members[3].main_thread.ran = 0.001;
  members.push_back({.id = 14, .parent = 11, .wait = Wait::timer});
  EXPECT_EQ(watch::find_ranks(sample).at(0).loader_count, 1);
}

TEST(Ranks, AStrayContextOnTheFirstGpuDoesNotMoveOne) {
  watch::Sample sample = launched();
  using Processes = std::vector<gpu::GpuProcess>;
  sample.gpus = {{.processes = Processes{{11, 9000}, {21, 400}}},
                 {.processes = Processes{{21, 9000}, {22, 400}}}};
  const std::vector<watch::RankSample> found = watch::find_ranks(sample);
  ASSERT_EQ(found.size(), 2U);
  EXPECT_EQ(found[0].gpu, 0U);
  EXPECT_EQ(found[1].gpu, 1U);
}

/// Whether a real process comes to wait so, in state 'S'.
bool comes_to_wait(const std::vector<std::string>& command, Wait wait) {
  const Process process({.arguments = command, .own_group = true});
  int in_a_row = 0;
  return eventually([&] {
    const char state = watch::read_stat(process.id())->state;
    const bool so = state == 'S' && watch::wait_of(process.id(), process.id(), state) == wait;
    in_a_row = so ? in_a_row + 1 : 0;
    return in_a_row == 5;
  });
}

TEST(Waits, AnInterruptibleSleepInAFileSystemIsIoAndOneOnAPipeIsNot) {
  const TempDir dir;
  // While this lease is held, the kernel keeps another's open() asleep, as a lock of Lustre's does.
  const std::string leased = dir.write("leased", "x");
  const FileDescriptor holder(open(leased.c_str(), O_RDONLY | O_CLOEXEC));
  fcntl(holder.get(), F_SETSIG, SIGURG);
  if (fcntl(holder.get(), F_SETLEASE, F_WRLCK) != 0) GTEST_SKIP() << "leases are refused here";
  EXPECT_TRUE(comes_to_wait({"cat", leased}, Wait::storage));
  EXPECT_TRUE(comes_to_wait({"sh", "-c", "mkfifo $0; exec cat <>$0", dir / "pipe"}, Wait::other));
  EXPECT_TRUE(comes_to_wait({"sleep", "100"}, Wait::timer));
  EXPECT_TRUE(comes_to_wait({"sh", "-c", "sleep 100; true"}, Wait::children));
}

TEST(Waits, LustresAreIo) {
  EXPECT_EQ(watch::wait_of(getpid(), getpid(), 'I'), Wait::storage);
  for (const char* function : {"ptlrpc_set_wait", "cl_sync_io_wait", "ldlm_completion_ast"})
    EXPECT_EQ(watch::wait_in_function(function), Wait::storage) << function;
  EXPECT_EQ(watch::wait_in_function("do_sys_poll"), std::nullopt);
}

}  // namespace
}  // namespace nodegauge::test
