#pragma once

#include <algorithm>

#include <nodegauge/verdict.hpp>

#include "analysis/comparison.hpp"
#include "run/running.hpp"
#include "support/machines.hpp"

namespace nodegauge::test {

/// `nodegauge run` on the stand-in, and then the verdict on what it wrote.
class Judging : public RunningOnGpus {
 protected:
  void measure(const Arguments& flags) {
    result = run(flags);
    findings = analysis::compare(results::runs_from(result)).verdict.findings;
    EXPECT_EQ(node().violations(), "");
  }

  const Finding* found(std::string_view cause) const {
    const auto finding = std::ranges::find(findings, cause, &Finding::cause);
    return finding == findings.end() ? nullptr : &*finding;
  }

  /// The causes above info. The machine that runs the tests may really be contended.
  std::set<std::string> alarms() const {
    std::set<std::string> causes;
    for (const Finding& finding : findings) {
      if (finding.severity > Severity::info) causes.insert(finding.cause);
    }
    causes.erase("node_contended");
    return causes;
  }

  /// Whether a GPU's case was measured again, which takes a further process.
  bool remeasured() const {
    return std::ranges::any_of(result.cases, [](const results::CaseRecord& entry) {
      return has(entry.id, "gpu") && entry.evidence["remeasured"].known();
    });
  }

  results::Result result;
  std::vector<Finding> findings;
};

/// A test's name for a machine or a fault.
template <class Entry>
std::string name_of(const testing::TestParamInfo<Entry>& info) {
  std::string name(info.param.name);
  std::ranges::replace(name, '-', '_');
  return name;
}

class OnMachine : public Judging, public testing::WithParamInterface<Machine> {
 protected:
  void expect_no_alarm(const char* profile) {
    spec = GetParam().spec();
    measure({"--profile", profile, "--no-scratch"});
    EXPECT_EQ(alarms(), std::set<std::string>{}) << output.out;
    auto counts = outcomes(result);
    counts.erase("unsupported");  // Huge pages may be off.
    counts.erase("no_nccl");
    counts.erase("no_port");
    EXPECT_EQ(counts.size(), 1) << output.out;
    EXPECT_GT(counts["ok"], 8);
  }
};

}  // namespace nodegauge::test
