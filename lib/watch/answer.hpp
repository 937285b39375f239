#pragma once

#include <string>
#include <vector>

#include "watch/node_evidence.hpp"
#include "watch/verdict.hpp"

// "Is it the node or my job?"

namespace nodegauge::watch {

enum class Culprit { node, job, other_users, unknown };

struct Answer {
  Culprit culprit = Culprit::unknown;
  std::string cause;    ///< For programs: a finding's cause, a holdup, or one of docs/watch.md.
  std::string summary;  ///< A clause, which for `unknown` follows "because".
  std::vector<std::string> evidence;
  std::string next_step;
  std::string node;               ///< The one to blame, or on which the cause lies.
  std::vector<int> ranks;         ///< Those that the others wait for.
  std::vector<std::string> also;  ///< What is wrong besides, and is not the limit.
  std::vector<std::string> unchecked;
};

struct JudgedTask {
  const Task* task;
  NodeEvidence node;
  std::vector<Remark> remarks;
};

/// It points into its tasks, and into itself.
struct Explanation {
  Explanation() = default;
  Explanation(Explanation&&) = default;

  std::vector<JudgedTask> tasks;
  std::vector<Worker> workers;
  std::optional<Lag> lag;
  Answer answer;

  const JudgedTask& task_of(const Worker& worker) const;
};

/// `tasks` are at least one, all of one job. `results` is of result files, or null.
Explanation explain(const std::vector<Task>& tasks, const analysis::Comparison* results = nullptr);

}  // namespace nodegauge::watch
