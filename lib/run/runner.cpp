#include "run/runner.hpp"

#include <fmt/format.h>

#include <algorithm>

#include "base/activity.hpp"
#include "run/facts.hpp"

namespace nodegauge::run {
namespace {

using EventKind = results::Event::Kind;

bool holds(const Task& task, const std::string& id) {
  return std::ranges::find(task.ids, id) != task.ids.end();
}

class Runner {
 public:
  Runner(const Request& request, const Audience& audience)
      : request_(request),
        audience_(audience),
        result_(results::start_result(to_string(request.options.profile))),
        limits_{.patience = request.patience} {
    if (!request.time_limit) return;
    // The last part of the time is for stopping a child, clearing up after it, and saving.
    last_moment_ = after(*request.time_limit * 0.97);
    limits_.end = after(*request.time_limit - std::min(*request.time_limit * 0.2, Seconds(2)));
  }

  results::Result run() {
    const bool known = read_place();
    if (audience_.prepare) audience_.prepare(result_);
    if (known) {
      run_before_driver();
      auto tasks = read_gpus_and_plan();
      saving_ = true;
      save();
      total_ = total_estimate(tasks);
      run_tasks(std::move(tasks));
    }
    result_.complete = known && interruption() == 0;
    saving_ = true;
    save();
    return result_;
  }

  Forecast forecast() {
    std::vector<Task> tasks;
    if (read_place()) tasks = read_gpus_and_plan();
    Seconds left = time_left();
    std::erase_if(tasks, [&](const Task& task) { return !admit(task, left); });
    return {result_, tasks};
  }

 private:
  void save() const {
    if (saving_ && audience_.save) audience_.save(result_);
  }

  void show(const std::string& what) const {
    if (audience_.progress) audience_.progress(total_.count() > 0 ? spent_ / total_ : 0, what);
  }

  Seconds time_left() const { return limits_.end - Clock::now(); }

  std::vector<Task> plan() const {
    return plan_tasks(request_.suites, result_.node, request_.options,
                      request_.time_limit.has_value());
  }

  bool read_place() {
    show("reading the node's facts");
    const bool known = read_host(result_, limits_);
    result_.node.type = request_.options.node_type;
    if (known && std::ranges::any_of(request_.suites, &suites::Suite::uses_paths)) {
      read_mounts(result_, measured_paths(request_.options.storage), limits_);
    }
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
    if (request_.with_gpus) read_gpus(result_, limits_);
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
  bool admit(const Task& task, Seconds& left) {
    const std::string hung = strikes_.against(task);
    if (hung.empty() && task.estimate <= left) {
      left -= task.estimate;
      return true;
    }
    for (const std::string& id : task.ids) {
      result_.record({id,
                      Status::skipped,
                      {},
                      hung.empty() ? "time_limit" : "gave_up",
                      hung.empty() ? "left out to keep within the time limit" : hung});
    }
    spent_ += task.estimate;
    return false;
  }

  void run_tasks(std::vector<Task> tasks) {
    while (interruption() == 0) {
      for (Task& task : tasks) {
        std::erase_if(task.ids, [&](const std::string& id) { return result_.find(id) != nullptr; });
      }
      std::erase_if(tasks, [](const Task& task) { return task.ids.empty(); });
      if (tasks.empty()) return;

      // One child takes the tasks at the front that are of one suite.
      std::vector<Task> batch;
      Seconds left = time_left();
      for (const Task& task : tasks) {
        const bool same_rank = !request_.time_limit || task.rank == tasks.front().rank;
        if (task.suite != tasks.front().suite || !same_rank) break;
        if (admit(task, left)) batch.push_back(task);
      }
      if (!batch.empty()) run_child(batch);
      save();
    }
  }

  std::vector<std::string> command_for(const suites::Suite& suite) const {
    std::vector<std::string> command{fmt::format("nodegauge-{}", suite.name), "--supervised"};
    command.insert(command.end(), request_.arguments.begin(), request_.arguments.end());
    return command;
  }

  /// Records at least one case of `batch`, so the run always moves on.
  void run_child(const std::vector<Task>& batch) {
    const suites::Suite& suite = *batch.front().suite;
    results::Assignment assignment{.node = result_.node};
    for (const Task& task : batch) {
      assignment.ids.insert(assignment.ids.end(), task.ids.begin(), task.ids.end());
    }

    const Task* current = nullptr;
    std::vector<const Task*> struck;
    const auto strike = [&](const Task& task, const std::string& reason) {
      if (std::ranges::find(struck, &task) != struck.end()) return;
      struck.push_back(&task);
      strikes_.add(task, reason);
    };
    const auto on_event = [&](const results::Event& event) {
      if (event.kind == EventKind::notice && audience_.notice) audience_.notice(event.text);
      if (event.kind == EventKind::begin) {
        current = &*std::ranges::find_if(batch, [&](auto& t) { return holds(t, event.ids.at(0)); });
        show(event.ids.front());
        spent_ += current->estimate;
      }
      if (event.kind != EventKind::result) return;
      for (const results::CaseRecord& entry : event.result.cases) {
        if (entry.status == Status::timed_out && current) strike(*current, entry.reason);
      }
      result_.merge(event.result);
      save();
    };
    Ending ending = supervise(command_for(suite), to_json(assignment), limits_, on_event);
    if (ending.kind == Ending::Kind::finished) {
      if (current != nullptr) return;
      ending = {Ending::Kind::crashed, fmt::format("nodegauge-{} ran no case", suite.name)};
    }

    // A child that never began a case would do the same again, so all of its cases share its fate.
    bool blamed = false;
    for (const std::string& id : current != nullptr ? current->ids : assignment.ids) {
      if (result_.find(id) != nullptr) continue;
      result_.record(ending.record(id));
      blamed = true;
    }
    const bool faulty = ending.kind == Ending::Kind::hung || ending.kind == Ending::Kind::crashed;
    if (faulty && !blamed) result_.record(ending.record(suite.name));
    if (ending.kind == Ending::Kind::hung && current != nullptr) strike(*current, ending.reason);
    save();
    clean_up_after(suite);
  }

  void clean_up_after(const suites::Suite& suite) {
    if (suite.clean_up == nullptr) return;
    const Limits limits{.patience = std::min(limits_.patience, Seconds(5)),
                        .end = last_moment_,
                        .interruptible = false};
    const Ending ending =
        supervise(command_for(suite), to_json(results::Assignment{result_.node, {}, true}), limits,
                  [](const results::Event&) {});
    if (ending.kind != Ending::Kind::finished && audience_.notice) {
      audience_.notice(fmt::format(
          "Scratch files may be left, which the next run here will remove: {}", ending.reason));
    }
  }

  const Request& request_;
  const Audience& audience_;
  results::Result result_;
  Limits limits_;
  Instant last_moment_ = Instant::max();
  Strikes strikes_;
  bool saving_ = false;  ///< Not before the flags are known to be good: a file may be replaced.
  Seconds total_{0};
  Seconds spent_{0};
};

}  // namespace

results::Result run_suites(const Request& request, const Audience& audience) {
  return Runner(request, audience).run();
}

Forecast forecast(const Request& request) { return Runner(request, {}).forecast(); }

}  // namespace nodegauge::run
