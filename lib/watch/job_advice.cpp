#include "watch/job_advice.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <cmath>

#include "report/screen.hpp"
#include "watch/situation.hpp"
#include "watch/summary.hpp"

namespace nodegauge::watch {

JobAdvice advise(const std::vector<Task>& tasks) {
  const Explanation explained = explain(tasks);
  const Situation situation(explained);
  const auto gpus_of = [](const Task& task) {
    return static_cast<int>(std::ranges::count_if(task.tally.gpus, was_at_work));
  };
  JobAdvice advice{.scope = scope_of(explained),
                   .busy = situation.limiting.busy,
                   .answer = headline_of(explained.answer)};
  for (const Task& task : tasks) advice.gpus += gpus_of(task);
  if (advice.gpus == 0) return advice;
  advice.cpus_per_gpu =
      situation.limiting.host->cores.or_zero() / std::max(1, gpus_of(*situation.limiting.task));
  const bool lacks_cpus =
      situation.is_held_by(Limit::cpu) && !situation.holdup->is(holdup::host_code);
  if (situation.holdup && !lacks_cpus) return advice;
  // Its use grows with its speed. A fifth more leaves room for uneven batches.
  const double needed = 1.2 * advice.cpus_per_gpu / std::max(advice.busy, 0.1);
  advice.ask_for = static_cast<int>(std::clamp(std::ceil(needed), 1.0, 4096.0));
  return advice;
}

std::string advice_text(const std::vector<JobAdvice>& jobs) {
  std::string text;
  for (const JobAdvice& job : jobs) {
    text += report::wrapped("", job.scope + ".") + report::wrapped("  ", job.answer);
    if (job.gpus == 0) continue;
    text += report::wrapped("  ",
                            fmt::format("It used {:.1f} CPUs per GPU to keep it {:.0f}% busy: {}.",
                                        job.cpus_per_gpu, 100 * job.busy,
                                        job.ask_for ? fmt::format("ask for {}", *job.ask_for)
                                                    : "more would not help, as it is written"));
  }
  return text;
}

Value to_value(const JobAdvice& job) {
  const bool worked = job.gpus > 0;
  return Facts{{"job", job.scope},
               {"answer", job.answer},
               {"gpus", job.gpus},
               {"busy", worked ? Value(job.busy) : Value()},
               {"cpus_per_gpu", worked ? Value(job.cpus_per_gpu) : Value()},
               {"request", job.ask_for}};
}

}  // namespace nodegauge::watch
