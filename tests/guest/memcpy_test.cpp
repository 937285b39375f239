#include <fmt/format.h>
#include <gtest/gtest.h>

#include <algorithm>

#include "base/number_list.hpp"
#include "base/text.hpp"
#include "base/units.hpp"
#include "guest/harness/observed.hpp"
#include "support/standin.hpp"

// The GPUs are stand-ins, and the kernel that binds threads and places pages is real.

namespace nodegauge::test {
namespace {

// How numa_maps tells the host's buffer from the stand-in's device memory.
constexpr const char* pinned = "/dev/zero";
constexpr const char* pageable = "bind:";

std::string id_of(int gpu, std::string_view memory, std::string_view numa) {
  return fmt::format("memcpy/h2d/gpu:{}/memory:{}/numa:{}/bytes:67108864", gpu, memory, numa);
}

/// A line of a script, which watches one case as `name`.
std::string watch(std::string_view name, const std::string& id, std::string_view launcher = "") {
  return fmt::format(
      "observe {} {} nodegauge-memcpy --profile standard --benchmark_filter={}/iterations\n", name,
      launcher, id);
}

class MemcpyInGuest : public testing::Test {
 protected:
  /// GPU 0 is on NUMA node 0 and GPU 1 on node 1. They are large enough for unshrunk buffers.
  static NodeSpec spec() {
    NodeSpec spec = healthy_node(2);
    spec.numa = {{0, "0-1"}, {1, "2-3"}};
    spec.gpu(0).memory_bytes = spec.gpu(1).memory_bytes = gib;
    return spec;
  }

  void SetUp() override {
    if (!standin_built()) GTEST_SKIP() << "this build has no stand-in driver";
    if (const auto reason = guest_missing({})) GTEST_SKIP() << *reason;
  }

  void boot(const std::string& script) {
    GuestOptions options{
        .script = observing_functions + script + "cp $NODEGAUGE_STANDIN/violations .",
        .programs = {"nodegauge-memcpy", "as-container"},
        .environment = node_.environment()};
    // The topology only adds GPUs to the guest's own: binding and the job's share are real.
    options.environment["HWLOC_THISSYSTEM"] = "1";
    options.environment["HWLOC_THISSYSTEM_ALLOWED_RESOURCES"] = "1";
    options.environment.erase("NODEGAUGE_SYSROOT");
    options.files = {node_.folder().path()};
    for (const std::string_view folder : split(*options.environment["LD_LIBRARY_PATH"], ':')) {
      if (folder.find("/standin/") != std::string_view::npos) options.files.emplace_back(folder);
    }
    guest_.emplace(options);
    ASSERT_EQ(guest_->status(), 0) << guest_->console();
    EXPECT_EQ(guest_->text("violations"), "");
  }

  /// Returns the case's evidence.
  Facts expect_placed(const std::string& name, const std::string& id, const char* mark,
                      const std::string& cpus, int numa) const {
    SCOPED_TRACE(name);
    const Observed seen = observed(*guest_, name, mark);
    const CpuSet near = parse_number_list(cpus).value();
    EXPECT_FALSE(seen.cpus.empty());
    EXPECT_TRUE(std::ranges::includes(near, seen.cpus)) << format_number_list(seen.cpus);
    EXPECT_EQ(seen.nodes, std::set{numa}) << guest_->text(name + ".looks");
    const results::CaseRecord record = case_in(*guest_, name, id);
    EXPECT_EQ(record.status, Status::ok) << record.reason;
    EXPECT_EQ(record.evidence["numa_node"].integer(), numa);
    EXPECT_EQ(record.evidence["placement"].text(), "verified");
    EXPECT_TRUE(near.contains(static_cast<int>(record.evidence["cpu"].integer().value_or(-1))));
    return record.evidence;
  }

  const Guest& guest() const { return *guest_; }

 private:
  StandIn node_{spec()};
  std::optional<Guest> guest_;
};

TEST_F(MemcpyInGuest, ThreadsAndPagesLandWhereTheIdSays) {
  const std::string local = id_of(1, "pinned", "local");
  const std::string remote = id_of(1, "pinned", "remote");
  const std::string staged = id_of(0, "pageable", "remote");
  ASSERT_NO_FATAL_FAILURE(boot(watch("local", local) + watch("remote", remote) +
                               watch("staged", staged) + watch("refused", remote, "as-container")));

  // The copying thread goes where the memory is, as in a job that was started on that node.
  expect_placed("local", local, pinned, "2-3", 1);
  expect_placed("remote", remote, pinned, "0-1", 0);
  expect_placed("staged", staged, pageable, "2-3", 1);
  expect_placed("refused", remote, pinned, "0-1", 0);
}

TEST_F(MemcpyInGuest, AJobOnTheFarNodeNeverCallsFarMemoryLocal) {
  const std::string local = id_of(0, "pinned", "local");
  ASSERT_NO_FATAL_FAILURE(boot(
      "(confined cpuset.cpus=2-3\n" + watch("far", local) + watch("stuck", local, "as-container") +
      ")\n" + "(confined cpuset.cpus=2-3 cpuset.mems=1\n" + watch("barred", local) + ")\n"));

  EXPECT_EQ(expect_placed("far", local, pinned, "2-3", 0)["cpus_local"].flag(), false);
  EXPECT_EQ(case_in(guest(), "stuck", local).error, "misplaced");
  EXPECT_EQ(case_in(guest(), "barred", local).error, "numa_not_allowed");
}

}  // namespace
}  // namespace nodegauge::test
