#include "watch/recording.hpp"

#include <sys/utsname.h>
#include <unistd.h>

#include "base/text.hpp"
#include "watch/ranks.hpp"

namespace nodegauge::watch {

std::string node_name() {
  utsname system{};
  uname(&system);
  return environment("SLURMD_NODENAME").value_or(system.nodename);
}

Recording::Recording(const Options& options)
    : options_(options),
      tree_(options.target),
      job_(options.target.job.empty() ? job_id_of(options.target.process) : options.target.job),
      kin_(options.target.process),
      probe_(options.probe) {}

Sample Recording::take(std::optional<Seconds> patience) {
  Sample sample;
  if (patience) sample.gpus = probe_.read(*patience);
  sample.host = tree_.sample();
  const Instant now = Clock::now();
  sample.seconds = Seconds(now - std::exchange(last_, now)).count();
  sample.host.foreign_cpus = neighbours_.measure(sample, tree_, kin_);
  for (const node::LinkTraffic& traffic : links_.lap()) {
    sample.links.push_back({traffic.link.name, static_cast<double>(traffic.received),
                            static_cast<double>(traffic.sent)});
  }
  if (gpus_.size() != probe_.gpus().size()) adopt_gpus();
  if (sample.host.processes == 0) sample.gpus.clear();
  for (std::size_t i = 0; i < sample.gpus.size(); ++i) {
    owners_[i].decide(sample.gpus[i], tree_, sample.host.cpus, kin_);
  }
  sample.ranks = find_ranks(sample);
  const bool starting = !tally_.any_gpu_worked();
  tally_.add(sample, gpus_);
  timeline_.add(sample, gpus_);
  if (starting && tally_.any_gpu_worked()) files_.reset();
  files_.look(sample.host);
  return sample;
}

void Recording::adopt_gpus() {
  gpus_ = probe_.gpus();
  owners_.assign(gpus_.size(), Ownership(has_host_numbering()));
  // From outside a job there is no telling which of the GPUs in sight it was given.
  const Target& target = options_.target;
  if (target.wrapper || (!target.job.empty() && in_job(getpid(), target.job))) return;
  for (WatchedGpu& gpu : gpus_) gpu.offered = false;
}

Task Recording::task(bool complete) const {
  Task task{.node = node_name(),
            .job = job_,
            .started = begun_.started,
            .complete = complete,
            .command = options_.command,
            .gpus = gpus_,
            .gpu_trouble = probe_.trouble(),
            .tally = tally_,
            .checked = options_.check.has_value(),
            .timeline = timeline_.to_facts()};
  task.tally.files = files_.found();
  task.tally.busiest_neighbour = neighbours_.busiest();
  results::Result seen = options_.check.value_or(begun_);
  if (!options_.check) seen.node = probe_.node();
  seen.health.merge(probe_.health());
  task.result = result_of(task, std::move(seen));
  return task;
}

}  // namespace nodegauge::watch
