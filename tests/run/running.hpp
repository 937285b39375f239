#pragma once

#include <gtest/gtest.h>
#include <sys/prctl.h>
#include <sys/wait.h>

#include "support/standin.hpp"
#include "support/waiting.hpp"

namespace nodegauge::test {

using Arguments = std::vector<std::string>;

inline Arguments operator+(Arguments first, const Arguments& second) {
  first.insert(first.end(), second.begin(), second.end());
  return first;
}

/// The cases whose id holds `part`, counted by their error, or under "ok".
inline std::map<std::string, int> outcomes(const results::Result& result,
                                           const std::string& part = "") {
  std::map<std::string, int> counts;
  for (const results::CaseRecord& entry : result.cases) {
    if (has(entry.id, part)) ++counts[entry.status == Status::ok ? "ok" : entry.error];
  }
  return counts;
}

inline testing::AssertionResult all_end(const results::Result& result, const std::string& part,
                                        const std::string& outcome) {
  const auto counts = outcomes(result, part);
  if (counts.size() == 1 && counts.contains(outcome)) return testing::AssertionSuccess();
  auto failure = testing::AssertionFailure() << testing::PrintToString(counts);
  for (const results::CaseRecord& entry : result.cases) {
    if (has(entry.id, part) && entry.error != outcome && entry.status != Status::ok)
      failure << "\n" << entry.id << ": " << entry.reason;
  }
  return failure;
}

/// Runs shipped programs in a folder of their own, and checks that they leave no process behind.
class Running : public testing::Test {
 protected:
  void SetUp() override { prctl(PR_SET_CHILD_SUBREAPER, 1); }
  void TearDown() override {
    EXPECT_TRUE(no_process_is_left());
    prctl(PR_SET_CHILD_SUBREAPER, 0);
  }

  static bool no_process_is_left() {
    return eventually([] { return waitpid(-1, nullptr, WNOHANG) < 0; });
  }

  StandIn& node() { return node_ ? *node_ : node_.emplace(spec); }
  Output start(const Arguments& arguments) {
    return run_program(arguments, node().environment(), folder.path());
  }
  /// `nodegauge run`, which is expected to leave its file whatever it meets.
  results::Result run(const Arguments& flags) {
    output = start(Arguments{"nodegauge", "run", "--out", "result.json"} + flags);
    EXPECT_EQ(contents(folder.path()), std::set<std::string>{"result.json"});
    results::Result result = load_result(folder / "result.json");
    EXPECT_EQ(output.status, result.rows.empty() ? 2 : 0) << output.err;
    return result;
  }

  NodeSpec spec = healthy_node(2);
  TempDir folder;
  Output output{};

 private:
  std::optional<StandIn> node_;
};

class RunningOnGpus : public Running {
 protected:
  void SetUp() override {
    if (!standin_built()) GTEST_SKIP() << "built without CUDA";
    Running::SetUp();
  }
};

}  // namespace nodegauge::test
