#include "run/runner.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <map>
#include <utility>

#include "measure/attempt.hpp"
#include "run/facts.hpp"
#include "run/own_programs.hpp"
#include "run/suspects.hpp"
#include "schema/errors.hpp"

namespace nodegauge::run {
namespace {

using EventKind = results::Event::Kind;

bool holds(const Task& task, const std::string& id) {
  return std::ranges::find(task.ids, id) != task.ids.end();
}

class Runner {
 public:
  Runner(const Request& request, const RunCallbacks& callbacks)
      : request_(request),
        callbacks_(callbacks),
        result_(results::start_result(to_string(request.options.profile))),
        limits_{.patience = request.patience, .cancelled = callbacks.cancelled} {
    if (!request.time_limit) return;
    // The last part of the time is for stopping a child, clearing up after it, and saving.
    last_moment_ = after(*request.time_limit * 0.97);
    limits_.end = after(*request.time_limit - std::min(*request.time_limit * 0.2, Seconds(2)));
  }

  results::Result run() {
    const bool known = read_place();
    if (callbacks_.prepare) callbacks_.prepare(result_);
    if (known) {
      run_before_driver();
      auto tasks = read_gpus_and_plan();
      saving_ = true;
      save();
      total_ = total_estimate(tasks);
      run_tasks(tasks);
      make_up_for_health();
      remeasure_suspects(tasks);
      make_up_for_health();
      if (!cancelled()) read_ports_after(result_, limits_);
    }
    result_.complete = known && !cancelled();
    saving_ = true;
    save();
    return result_;
  }

  Forecast forecast() {
    std::vector<Task> tasks;
    if (read_place()) tasks = read_gpus_and_plan();
    Seconds left = time_left();
    Forecast forecast;
    if (!result_.node.gpus.empty()) forecast.start_up = {1, 0, driver_start_};
    // As in a run, these go first unless time is short.
    if (!request_.time_limit) std::ranges::stable_partition(tasks, &Task::before_driver);
    for (const Task& task : tasks) {
      const StartUp cost =
          start_up(task, forecast.tasks.empty() || !follows(task, forecast.tasks.back()));
      if (!admit(task, cost, left)) continue;
      forecast.tasks.push_back(task);
      forecast.start_up += cost;
    }
    forecast.result = result_;
    return forecast;
  }

 private:
  bool cancelled() const { return callbacks_.cancelled && callbacks_.cancelled(); }

  void save() const {
    if (saving_ && callbacks_.save) callbacks_.save(result_);
  }

  /// `to_come` is the part of `spent_` that the case under way has yet to use.
  void show(const std::string& what, Seconds to_come = {}) {
    // Second tries add to the total, and a restarted child begins its case again.
    if (total_.count() > 0) shown_ = std::clamp((spent_ - to_come) / total_, shown_, 1.0);
    if (callbacks_.progress) callbacks_.progress(shown_, what);
  }

  Seconds time_left() const { return limits_.end - Clock::now(); }

  std::vector<Task> plan() const {
    std::vector<Task> tasks = plan_tasks(request_.suites, result_.node, request_.options);
    tasks.insert(tasks.end(), own_tasks_.begin(), own_tasks_.end());
    if (request_.time_limit) std::ranges::stable_sort(tasks, {}, &Task::rank);
    return tasks;
  }

  /// Whether `task` can run in the child of `earlier`.
  bool follows(const Task& task, const Task& earlier) const {
    return share_a_child(task, earlier) && (!request_.time_limit || task.rank == earlier.rank);
  }

  StartUp start_up(const Task& task, bool new_child) const {
    return start_up_of(task, new_child, selected_gpus(result_.node, request_.options).size(),
                       driver_start_);
  }

  bool read_place() {
    show("reading the node's facts");
    const bool known = read_host(result_, limits_);
    result_.node.type = request_.options.node_type;
    if (known && std::ranges::any_of(request_.suites, &suites::Suite::uses_paths)) {
      show(std::string(opening_paths));
      read_mounts(result_, measured_paths(request_.options.storage), limits_);
    }
    if (known) own_tasks_ = plan_programs(request_.programs, limits_, result_);
    return known;
  }

  /// These are planned for every installed GPU, since only the driver knows which are the job's.
  /// Under a tight time limit they wait for their turn instead.
  void run_before_driver() {
    std::vector<Task> tasks = plan();
    if (2 * total_estimate(tasks) > time_left()) return;
    std::erase_if(tasks, [](const Task& task) { return !task.before_driver; });
    run_tasks(std::move(tasks));
    spent_ = {};
  }

  std::vector<Task> read_gpus_and_plan() {
    show("starting the NVIDIA driver");
    if (request_.with_gpus) driver_start_ = timed([&] { read_gpus(result_, limits_); });
    check_gpu_selection(result_.node, request_.options);
    std::vector<Task> tasks = plan();
    std::erase_if(result_.cases, [&](const results::CaseRecord& entry) {
      const bool planned = std::ranges::any_of(tasks, [&](auto& t) { return holds(t, entry.id); });
      return entry.id.find('/') != std::string::npos && entry.status != Status::ok && !planned;
    });
    for (const suites::Suite* suite : request_.suites) {
      if (!suite->needs_gpu || !result_.node.gpus.empty()) continue;
      const auto& [error, reason] = result_.node.no_gpus;
      result_.record({suite->name, Status::skipped, {}, error, reason});
    }
    return tasks;
  }

  /// Takes the task's time out of `left`, or records why it will not run.
  bool admit(const Task& task, const StartUp& cost, Seconds& left) {
    const std::string hung = hangs_.against(task);
    if (hung.empty() && task.estimate + cost.time <= left) {
      left -= task.estimate + cost.time;
      return true;
    }
    std::string reason = "left out to keep within the time limit";
    if (task.estimate <= left) {
      reason += fmt::format(", as start-up would take {:.1f} s", cost.time.count());
    }
    for (const std::string& id : task.ids) {
      result_.record({id,
                      Status::skipped,
                      {},
                      hung.empty() ? errors::time_limit : errors::gave_up,
                      hung.empty() ? reason : hung});
    }
    spent_ += task.estimate;
    return false;
  }

  void leave_out_sick_gpus(const Task& task) {
    if (!task.suite->needs_gpu || task.ids.size() < 2) return;
    for (const std::string& id : task.ids) {
      const std::string reason = hangs_.against_sharing(id);
      if (!reason.empty() && result_.find(id) == nullptr) {
        result_.record({id, Status::skipped, {}, errors::gave_up, reason});
      }
    }
  }

  void run_tasks(std::vector<Task> tasks) {
    while (!cancelled()) {
      for (Task& task : tasks) {
        leave_out_sick_gpus(task);
        std::erase_if(task.ids, [&](const std::string& id) { return result_.find(id) != nullptr; });
      }
      std::erase_if(tasks, [](const Task& task) { return task.ids.empty(); });
      if (tasks.empty()) return;

      // One child takes as many of the tasks at the front as it can.
      std::vector<Task> batch;
      Seconds left = time_left();
      for (const Task& task : tasks) {
        if (!follows(task, tasks.front())) break;
        if (admit(task, start_up(task, batch.empty()), left)) batch.push_back(task);
      }
      if (!batch.empty()) run_child(batch);
      save();
    }
  }

  /// A child reads the GPUs' state as it ends. One that hung or died has not.
  void make_up_for_health() {
    if (std::exchange(health_is_unread_, false) && !cancelled())
      read_health_after(result_, limits_);
  }

  /// The second try fills a result of its own, so the file keeps the first until both are known.
  void remeasure_suspects(const std::vector<Task>& planned) {
    if (request_.criteria == nullptr || cancelled()) return;
    Suspects suspects = find_suspects(result_, *request_.criteria, planned);
    if (suspects.ids.empty()) return;
    results::Result first = std::exchange(result_, {.node = result_.node});
    saving_ = false;
    again_ = true;
    total_ += total_estimate(suspects.tasks);
    run_tasks(std::move(suspects.tasks));
    settle_suspects(first, result_, suspects.ids);
    first.merge({.health = result_.health});
    result_ = std::move(first);
  }

  std::vector<std::string> command_for(const Task& task) const {
    if (!task.program.empty()) return {task.program, "--supervised"};
    const suites::Suite& suite = *task.suite;
    std::vector<std::string> command{fmt::format("nodegauge-{}", suite.name)};
    if (suite.needs_gpu) command = {"nodegauge-worker", "gpu-suites"};
    command.emplace_back("--supervised");
    command.insert(command.end(), request_.arguments.begin(), request_.arguments.end());
    return command;
  }

  /// Records at least one case of `batch`, or counts a suspension, so the run always moves on.
  void run_child(const std::vector<Task>& batch) {
    const suites::Suite& suite = *batch.front().suite;
    results::Assignment assignment{.node = result_.node};
    for (const Task& task : batch) {
      assignment.ids.insert(assignment.ids.end(), task.ids.begin(), task.ids.end());
      if (!task.program.empty()) assignment.benchmarks.push_back(task.benchmark);
    }

    const Task* current = nullptr;
    std::vector<const Task*> struck;
    const auto strike = [&](const Task& task, const std::string& reason) {
      if (std::ranges::find(struck, &task) != struck.end()) return;
      struck.push_back(&task);
      hangs_.add(task, reason);
    };
    const auto on_event = [&](const results::Event& event) {
      if (event.kind == EventKind::notice && callbacks_.notice) callbacks_.notice(event.text);
      if (event.kind == EventKind::begin) {
        current = &*std::ranges::find_if(batch, [&](auto& t) { return holds(t, event.ids.at(0)); });
        show((again_ ? "again: " : "") + event.ids.front());
        spent_ += current->estimate;
      }
      if (event.done > Seconds(0) && current != nullptr) {
        show((again_ ? "again: " : "") + event.text,
             std::max(current->estimate - event.done, Seconds(0)));
      }
      if (event.kind != EventKind::result && event.kind != EventKind::health) return;
      const results::Result part = event.part();
      for (const results::CaseRecord& entry : part.cases) {
        if (entry.status == Status::timed_out && current) strike(*current, entry.reason);
        const Measurement ended{.status = entry.status, .error = entry.error};
        if (current && entry.status == Status::failed && measure::poisons_process(ended)) {
          hangs_.add_fatal(*current, entry.reason);
        }
      }
      result_.merge(part);
      save();
    };
    Ending ending = supervise(command_for(batch.front()), assignment, limits_, on_event);
    if (suite.needs_gpu) health_is_unread_ = ending.kind != Ending::Kind::finished;
    if (ending.kind == Ending::Kind::suspended &&
        ++suspensions_[current != nullptr ? current->ids.front() : ""] < most_tries) {
      if (current != nullptr) spent_ -= current->estimate;
      return clean_up_after(batch.front());
    }
    if (ending.kind == Ending::Kind::finished) {
      // The exit status proves nothing: where SIGCHLD is ignored, even a crash leaves none.
      const auto recorded = [&](const std::string& id) { return result_.find(id) != nullptr; };
      if (current != nullptr && std::ranges::any_of(current->ids, recorded)) return;
      ending.kind = Ending::Kind::crashed;
      if (current == nullptr) ending.reason = command_for(batch.front()).front() + " ran no case";
    }

    // A child that never began a case would do the same again, so all of its cases share its fate.
    bool blamed = false;
    for (const std::string& id : current != nullptr ? current->ids : assignment.ids) {
      if (result_.find(id) != nullptr) continue;
      result_.record(ending.record(id));
      blamed = true;
    }
    const bool faulty = ending.kind == Ending::Kind::hung || ending.kind == Ending::Kind::crashed;
    if (faulty && !blamed) {
      result_.record(ending.record(current != nullptr ? current->suite->name : suite.name));
    }
    if (ending.kind == Ending::Kind::hung && current != nullptr) strike(*current, ending.reason);
    if (ending.kind == Ending::Kind::crashed && current != nullptr) {
      hangs_.add_fatal(*current, ending.reason);
    }
    save();
    clean_up_after(batch.front());
  }

  void clean_up_after(const Task& task) {
    if (task.suite->clean_up == nullptr) return;
    const Limits limits{
        .patience = std::min(limits_.patience, Seconds(5)), .end = last_moment_, .cancelled = {}};
    const Ending ending = supervise(command_for(task), {result_.node, {}, true}, limits,
                                    [](const results::Event&) {});
    if (ending.kind != Ending::Kind::finished && ending.kind != Ending::Kind::limited &&
        callbacks_.notice) {
      callbacks_.notice(fmt::format(
          "Scratch files may be left, which the next run here will remove: {}", ending.reason));
    }
  }

  const Request& request_;
  const RunCallbacks& callbacks_;
  results::Result result_;
  Limits limits_;
  Instant last_moment_ = Instant::max();
  std::vector<Task> own_tasks_;
  HangTracker hangs_;
  std::map<std::string, int> suspensions_;  ///< By the case that was under way.
  bool saving_ = false;  ///< Not before the flags are known to be good: a file may be replaced.
  bool again_ = false;
  bool health_is_unread_ = false;
  Seconds driver_start_{0};
  Seconds total_{0};
  Seconds spent_{0};
  double shown_ = 0;
};

}  // namespace

results::Result run_suites(const Request& request, const RunCallbacks& callbacks) {
  return Runner(request, callbacks).run();
}

Forecast forecast(const Request& request) { return Runner(request, {}).forecast(); }

}  // namespace nodegauge::run
