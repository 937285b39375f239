#include <nodegauge/result.hpp>

#include "run/running.hpp"

namespace nodegauge::test {
namespace {

using OwnProgram = Running;

TEST_F(OwnProgram, AHangOrACrashCostsOneOfItsBenchmarks) {
  const auto program =
      std::filesystem::read_symlink("/proc/self/exe").replace_filename("own-suite");
  const results::Result result =
      run({"--profile=quick", "--suite=host", "--patience=3", "--program", program});
  EXPECT_TRUE(all_end(result, "crashes", "crashed"));
  EXPECT_TRUE(all_end(result, "hangs", "no_progress"));
  ASSERT_TRUE(result.find("gives_up"));
  EXPECT_EQ(result.find("gives_up")->reason, "no licence");
  EXPECT_GT(nodegauge::load_result(folder / "result.json").figure("adds(a+b)/8"), 0);
  EXPECT_TRUE(all_end(result, "host/cores", "ok"));
}

TEST_F(OwnProgram, OneThatIsNoSuiteIsRefusedBeforeAnythingIsMeasured) {
  for (const auto& [program, why] :
       {std::pair{"./missing", "No such file"}, std::pair{"/bin/true", "benchmark_main"}}) {
    const Output refused = start({"nodegauge", "run", "--out=result.json", "--program", program});
    EXPECT_EQ(refused.status, 2);
    EXPECT_TRUE(has(refused.err, why)) << refused.err;
  }
  EXPECT_EQ(contents(folder.path()), std::set<std::string>{});
}

}  // namespace
}  // namespace nodegauge::test
