#pragma once

#include <gtest/gtest.h>

#include <nodegauge/session.hpp>

#include "support/standin.hpp"
#include "support/waiting.hpp"

// A loaded machine only ever makes the stand-in slower than its model. So these tests bound rates
// closely from above, and loosely from below.

namespace nodegauge::test {

inline const GpuIndex gpu0(0);
inline const GpuIndex gpu1(1);

inline testing::AssertionResult gave_figure(const Measurement& result) {
  if (result.ok() && !result.seconds.empty()) return testing::AssertionSuccess();
  return testing::AssertionFailure() << result.error << ": " << result.reason;
}

inline testing::AssertionResult ended(const Measurement& result, Status status,
                                      const std::string& error) {
  if (result.status == status && result.error == error && result.seconds.empty() &&
      !result.reason.empty()) {
    return testing::AssertionSuccess();
  }
  return testing::AssertionFailure() << "status " << static_cast<int>(result.status) << ", "
                                     << result.error << ": " << result.reason;
}

/// Puts the test's own process on the node `spec`, at the first use of `session()`.
class OnStandIn : public testing::Test {
 protected:
  void SetUp() override {
    if (!standin_built()) GTEST_SKIP() << "built without CUDA";
  }
  void TearDown() override {
    session_.reset();
    if (node_) {
      EXPECT_EQ(node_->violations(), "");
    }
  }

  StandIn& node() {
    if (!node_) node_.emplace(spec).enter();
    return *node_;
  }
  Session& session() {
    node();
    if (!session_) session_.emplace();
    return *session_;
  }
  standin::GpuModel& live(int gpu) { return node().live().model.gpus.at(gpu); }

  NodeSpec spec = healthy_node(2);

 private:
  std::optional<StandIn> node_;
  std::optional<Session> session_;
};

}  // namespace nodegauge::test
