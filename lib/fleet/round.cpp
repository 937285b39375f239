#include "fleet/round.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <cstdint>
#include <utility>

#include <nodegauge/error.hpp>

#include "base/activity.hpp"
#include "fleet/slurm.hpp"
#include "schema/errors.hpp"

namespace nodegauge::fleet {
namespace {

using Kind = NodeState::Kind;

class Round {
 public:
  Round(Launcher& launcher, Folder& folder, Names nodes, const Pace& pace)
      : launcher_(launcher), folder_(folder), waiting_(std::move(nodes)), pace_(pace) {}

  LeftOut run() {
    Seconds pause = pace_.glance;
    for (Instant answered = Clock::now();;) {
      try {
        follow(launcher_.jobs());
        submit();
        answered = Clock::now();
      } catch (const Error& error) {
        if (error.code() != errors::slurm || since(answered) >= pace_.outage) throw;
      }
      pause = report() ? pace_.glance : std::min(1.3 * pause, 10 * pace_.glance);
      if (waiting_.empty() && jobs_.empty()) return left_out_;
      sleep_until(after(pause));
      throw_if_interrupted();
    }
  }

  void cancel() {
    launcher_.cancel_all();
    folder_.refresh();
    for (const auto& [node, job] : jobs_) {
      if (folder_.complete_runs(node) == job.runs_before) folder_.set_aside(node, job.attempt);
    }
  }

 private:
  struct Job {
    int attempt = 0;
    int runs_before = 0;
    Instant submitted = Clock::now();
    bool on_idle_node = false;
    bool started = false;
    std::string pending_for;
    bool withdrawn = false;
    std::optional<Instant> ended;
    std::string doubt;  ///< What sbatch said in place of an id, until the job shows.
  };

  /// Takes over the jobs of a call that was killed, and any that shows after it was given up.
  void adopt(const std::map<std::string, JobState>& states) {
    for (const auto& [node, state] : states) {
      if (jobs_.contains(node)) continue;
      if (state.phase != Phase::pending && state.phase != Phase::running) continue;
      const int logs = folder_.attempts(node);
      jobs_[node] = {.attempt = state.phase == Phase::pending ? logs + 1 : std::max(logs, 1),
                     .runs_before = folder_.complete_runs(node)};
      waiting_.erase(node);
      left_out_.reasons.erase(node);
      left_out_.refused.erase(node);
    }
  }

  /// Puts a node back in line, unless it has had its tries.
  void try_again(const std::string& node, const std::string& reason) {
    constexpr int most_setbacks = 2;
    if (++setbacks_[node] > most_setbacks) return leave_out(node, reason);
    waiting_.insert(node);
  }

  /// Leaves out a node whose job ended without a result, if that was not the node's doing.
  bool excuse(const std::string& node, const Job& job, const JobState& state) {
    const auto complaint =
        state.phase == Phase::failed ? folder_.complaint(node, job.attempt) : std::nullopt;
    if (!complaint && state.phase != Phase::withdrawn && state.phase != Phase::preempted)
      return false;
    folder_.set_log_aside(node, job.attempt);
    if (state.phase == Phase::preempted) {
      try_again(node, state.words);
    } else {
      leave_out(node, complaint.value_or(state.words));
    }
    return true;
  }

  /// For a job that is not in the queue. True once nothing more is to come from it.
  bool settle_unlisted(const std::string& node, Job& job) {
    if (job.doubt.empty() || folder_.attempts(node) >= job.attempt)
      return settle(node, job, {Phase::withdrawn, "its job left the queue"});
    if (since(job.submitted) < pace_.doubt) return false;
    try_again(node, job.doubt);
    if (!waiting_.contains(node)) left_out_.refused.insert(node);
    return true;
  }

  /// True once nothing more is to come from the job.
  bool settle(const std::string& node, Job& job, const JobState& state) {
    if (state.phase == Phase::pending) {
      job.pending_for = state.words;
      // Under a cap on running jobs it waits for our own, which is no reason to give up.
      const bool behind_ours = is_a_limit(state.words) || job.on_idle_node;
      if (!job.withdrawn &&
          since(behind_ours ? std::max(job.submitted, moved_) : job.submitted) > pace_.wait) {
        launcher_.withdraw(node);
        job.withdrawn = true;
      }
      return false;
    }
    job.started |= state.phase != Phase::withdrawn || folder_.attempts(node) >= job.attempt;
    if (!job.started) {
      leave_out(node, job.withdrawn ? fmt::format("still pending ({})", job.pending_for)
                                    : "its job was cancelled before it started");
      return true;
    }
    moved_ = Clock::now();
    if (state.phase == Phase::running) return false;

    job.ended = job.ended.value_or(Clock::now());
    const bool reported = folder_.complete_runs(node) > job.runs_before;
    if (!reported && state.phase == Phase::succeeded && since(*job.ended) < pace_.file_delay) {
      return false;
    }
    if (!reported && excuse(node, job, state)) return true;
    if (!reported || folder_.attempts(node) < job.attempt) {
      folder_.note(node, job.attempt, state.words);
    }
    ++ended_;
    return true;
  }

  void follow(const std::map<std::string, JobState>& states) {
    folder_.refresh();
    adopt(states);
    for (auto job = jobs_.begin(); job != jobs_.end();) {
      const auto state = states.find(job->first);
      if (state != states.end()) job->second.doubt.clear();
      const bool over = state != states.end() ? settle(job->first, job->second, state->second)
                                              : settle_unlisted(job->first, job->second);
      job = over ? jobs_.erase(job) : std::next(job);
    }
  }

  void leave_out(const std::string& node, const std::string& reason) {
    left_out_.reasons[node] = reason;
    waiting_.erase(node);
  }

  /// A limit on submitted jobs lifts when one of ours ends, or one of the user's others.
  void note_refusal(const std::string& node, const Error& error) {
    if (error.status() == Status::skipped && (!jobs_.empty() || since(moved_) <= pace_.wait)) {
      allowed_ = jobs_.size();
      return;
    }
    leave_out(node, error.what());
    left_out_.refused.insert(node);
  }

  bool has_room() const { return jobs_.size() < std::min(pace_.max_parallel, allowed_); }

  void start(const std::string& node, const NodeState& state) {
    throw_if_interrupted();
    Job job{.attempt = folder_.attempts(node) + 1,
            .runs_before = folder_.complete_runs(node),
            .on_idle_node = state.kind == Kind::idle};
    try {
      launcher_.start(node, state, folder_.log(node, job.attempt));
    } catch (const UsageError&) {
      throw;
    } catch (const Error& error) {
      if (error.status() != Status::timed_out) return note_refusal(node, error);
      job.doubt = error.what();
    }
    allowed_ = SIZE_MAX;
    job.submitted = Clock::now();
    jobs_[node] = job;
    waiting_.erase(node);
    if (state.kind == Kind::idle) moved_ = Clock::now();
  }

  /// Busy nodes share one wait, or a full cluster would take that long for every few of them.
  void submit() {
    if (jobs_.empty()) allowed_ = SIZE_MAX;
    if (waiting_.empty() || !has_room()) return;
    const auto states = launcher_.nodes();
    const bool waited_enough = since(moved_) > pace_.wait;
    const NodeState removed{Kind::unavailable, "no longer in the partition"};
    for (const Kind turn : {Kind::unavailable, Kind::idle, Kind::busy}) {
      for (const std::string& node : Names(waiting_)) {
        const NodeState& state = states.contains(node) ? states.at(node) : removed;
        if (state.kind != turn) continue;
        if (turn == Kind::unavailable) {
          leave_out(node, state.words);
        } else if (turn == Kind::busy && waited_enough) {
          leave_out(node, "still busy");
        } else if (has_room()) {
          start(node, state);
        }
      }
    }
  }

  /// True if anything has changed.
  bool report() {
    Progress now{.ended = ended_, .waiting = waiting_.size(), .left_out = left_out_.reasons.size()};
    for (const auto& [node, job] : jobs_) ++(job.started ? now.running : now.pending);
    if (now == reported_) return false;
    reported_ = now;
    if (pace_.on_progress) pace_.on_progress(now);
    return true;
  }

  Launcher& launcher_;
  Folder& folder_;
  Names waiting_;
  const Pace& pace_;
  std::map<std::string, Job> jobs_;
  LeftOut left_out_;
  std::map<std::string, int> setbacks_;
  std::size_t allowed_ = SIZE_MAX;  ///< The jobs that were ours when Slurm would take no more.
  std::size_t ended_ = 0;
  Instant moved_ = Clock::now();  ///< When a job last ran, or could be expected to.
  Progress reported_;
};

}  // namespace

LeftOut run_round(Launcher& launcher, Folder& folder, const Names& nodes, const Pace& pace) {
  Round round(launcher, folder, nodes, pace);
  try {
    return round.run();
  } catch (const Error& error) {
    if (interruption() != 0) {
      try {
        round.cancel();
      } catch (const Error& refusal) {
        throw Error(errors::slurm,
                    fmt::format("{}; its jobs may remain, and `scancel --name={}` ends them",
                                refusal.what(), folder.job_name()));
      }
      throw_if_interrupted();
    }
    if (error.code() != errors::slurm) throw;
    throw Error(errors::slurm,
                fmt::format("{}; jobs already submitted go on, and the same command resumes",
                            error.what()));
  }
}

}  // namespace nodegauge::fleet
