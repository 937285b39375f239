#include "watch/tree.hpp"

#include <unistd.h>

#include <algorithm>
#include <utility>

namespace nodegauge::watch {
namespace {

/// A larger job has a different subset of its threads looked at each time.
constexpr std::size_t threads_per_sample = 64;

/// A new process shows its job and its rank only once it has started its program.
constexpr int looks_for_job = 3;

/// The GPU sampler is one. What it starts inherits our environment, and with that the job's id.
bool is_our_child(pid_t process) {
  const auto stat = read_stat(process);
  return stat && stat->parent == getpid();
}

}  // namespace

ProcessTree::ProcessTree(Target target) : target_(std::move(target)), shunned_{getpid()} {
  if (!target_.job.empty()) {
    // The shell that waits for us may be in the job, and would keep it alive for ever.
    for (auto stat = read_stat(getpid()); stat && shunned_.insert(stat->parent).second;) {
      stat = read_stat(stat->parent);
    }
  } else if (const auto stat = read_stat(target_.process)) {
    members_[target_.process].stat = *stat;
  }
  sample();
}

bool ProcessTree::alive() const {
  return std::ranges::any_of(members_, [](const auto& entry) { return entry.second.stat.alive(); });
}

/// Reads each member's `stat` again. The totals of one that has ended will show a second time in
/// its parent's, so they count as seen there.
void ProcessTree::drop_ended() {
  std::vector<pid_t> ended;
  for (auto& [process, member] : members_) {
    const auto stat = read_stat(process);
    if (stat && stat->started == member.stat.started) {
      member.stat = *stat;
    } else {
      ended.push_back(process);
    }
  }
  const auto heir_of = [&](pid_t process) -> Member* {
    for (std::size_t step = 0; step < ended.size(); ++step) {
      const auto parent = members_.find(members_.at(process).stat.parent);
      if (parent == members_.end() || parent->second.stat.ignores_children) return nullptr;
      process = parent->first;
      if (!std::ranges::binary_search(ended, process)) return &parent->second;
    }
    return nullptr;
  };
  for (const pid_t process : ended) {
    if (Member* heir = heir_of(process)) heir->totals.add(members_.at(process).totals);
  }
  for (const pid_t process : ended) members_.erase(process);
}

/// Only processes that are new on the node are read, so a crowded node costs little more.
void ProcessTree::admit_new() {
  const bool by_job = !target_.job.empty();
  std::unordered_map<pid_t, int> outsiders;
  outsiders.reserve(outsiders_.size());
  std::multimap<pid_t, std::pair<pid_t, ProcessStat>> by_parent;
  for (const pid_t process : all_processes()) {
    if (contains(process) || shunned_.contains(process)) continue;
    const auto known = outsiders_.find(process);
    const int looks = known == outsiders_.end() ? 0 : known->second;
    const bool settled = looks >= (by_job ? looks_for_job : 1);
    outsiders[process] = settled ? looks : looks + 1;
    const auto stat = settled ? std::nullopt : read_stat(process);
    if (!stat || stat->parent == getpid()) continue;
    if (by_job && in_job(process, target_.job) && !is_our_child(stat->parent)) {
      members_[process].stat = *stat;
    } else {
      by_parent.insert({stat->parent, {process, *stat}});
    }
  }
  std::vector<pid_t> parents;
  parents.reserve(members_.size());
  for (const auto& entry : members_) parents.push_back(entry.first);
  for (std::size_t i = 0; i < parents.size(); ++i) {
    outsiders.erase(parents[i]);
    for (auto [child, end] = by_parent.equal_range(parents[i]); child != end; ++child) {
      members_[child->second.first].stat = child->second.second;
      parents.push_back(child->second.first);
    }
  }
  outsiders_ = std::move(outsiders);
}

void ProcessTree::count(HostSample& sample) {
  Counters& used = sample.used;
  for (auto& [process, member] : members_) {
    const ProcessStat& stat = member.stat;
    Counters totals = member.totals;
    totals.cpu_seconds = stat.own_seconds + stat.children_seconds;
    member.readable = read_bytes(process, totals);
    const CpuTimes times = stat.alive() ? main_thread_times(process) : member.main_thread;
    const bool is_new = member.looks++ < looks_for_job || stat.name != member.latest.name;
    member.latest = {
        .id = process,
        .parent = stat.parent,
        .name = stat.name,
        .rank = is_new && stat.alive() ? rank_variables_of(process) : member.latest.rank,
        .used = totals,
        .own_seconds = stat.own_seconds - member.latest.lifetime_seconds,
        .lifetime_seconds = stat.own_seconds,
        .main_thread = {std::max(0.0, times.ran - member.main_thread.ran),
                        std::max(0.0, times.queued - member.main_thread.queued)},
        .wait = wait_of(process, process, stat.state)};
    member.latest.used.add(std::exchange(member.totals, totals), -1);
    member.main_thread = times;
    used.add(member.latest.used);
    if (is_wrapper(process)) continue;
    sample.main_threads.ran += member.latest.main_thread.ran;
    sample.main_threads.queued += member.latest.main_thread.queued;
    sample.members.push_back(member.latest);
  }
  // A parent that was read just before its child ended shows the child's totals one sample late.
  for (double Counters::* field :
       {&Counters::cpu_seconds, &Counters::read_bytes, &Counters::storage_bytes,
        &Counters::written_bytes, &Counters::read_calls}) {
    const double owed = std::exchange(owed_.*field, std::min(used.*field, 0.0));
    used.*field = std::max(used.*field + owed, 0.0);
  }
}

void ProcessTree::look_at_threads(HostSample& sample) {
  std::size_t threads = 0;
  for (const auto& entry : members_) threads += entry.second.stat.threads - 1;
  const std::size_t stride = 1 + threads / threads_per_sample;
  std::size_t place = turn_++;
  const auto note = [&](pid_t thread, Wait wait, std::size_t weight) {
    if (wait == Wait::storage) sample.blocked += static_cast<double>(weight);
    if (wait != Wait::cpu) return;
    sample.runnable += static_cast<double>(weight);
    sample.cpus.merge(affinity_of(thread));
  };
  for (const auto& [process, member] : members_) {
    if (is_wrapper(process)) continue;
    note(process, member.latest.wait, 1);
    if (member.stat.threads <= 1) continue;
    for (const pid_t thread : threads_of(process)) {
      if (thread == process || place++ % stride != 0) continue;
      if (const auto stat = read_stat(process, thread))
        note(thread, wait_of(process, thread, stat->state), stride);
    }
  }
}

/// The limits that count are those on the processes that work, not on a launcher that sleeps.
void ProcessTree::look_at_limits(HostSample& sample) {
  pid_t busiest = 0;
  double most = -1;
  sample.reads_known = false;
  for (const auto& [process, member] : members_) {
    sample.reads_known |= member.readable;
    if (is_wrapper(process) || !member.stat.alive()) continue;
    ++sample.processes;
    if (member.latest.used.cpu_seconds > 0) sample.cpus.merge(affinity_of(process));
    if (member.latest.used.cpu_seconds >= most) {
      most = member.latest.used.cpu_seconds;
      busiest = process;
    }
  }
  if (busiest == 0) return;
  if (sample.cpus.empty()) sample.cpus = affinity_of(busiest);

  sample.quota = node::cpu_quota(std::to_string(busiest));
  const auto periods = sample.quota ? node::cpu_periods(std::to_string(busiest)) : std::nullopt;
  if (periods && periods_ && quota_ == sample.quota && periods->elapsed > periods_->elapsed) {
    sample.throttled = std::clamp(
        (periods->throttled - periods_->throttled) / (periods->elapsed - periods_->elapsed), 0.0,
        1.0);
  }
  periods_ = periods;
  quota_ = sample.quota;
}

HostSample ProcessTree::sample() {
  HostSample sample;
  drop_ended();
  admit_new();
  count(sample);
  look_at_threads(sample);
  look_at_limits(sample);
  return sample;
}

}  // namespace nodegauge::watch
