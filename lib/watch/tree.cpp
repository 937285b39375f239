#include "watch/tree.hpp"

#include <unistd.h>

#include <algorithm>
#include <utility>

namespace nodegauge::watch {
namespace {

/// A larger job has a different subset of its threads looked at each time.
constexpr std::size_t threads_per_sample = 128;

/// A scheduler's new process shows its job only once it has started its program.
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
/// its parent's, so they are taken off.
void ProcessTree::drop_ended(Counters& used) {
  std::vector<pid_t> ended;
  for (auto& [process, member] : members_) {
    const auto stat = read_stat(process);
    if (stat && stat->started == member.stat.started) {
      member.stat = *stat;
    } else {
      ended.push_back(process);
    }
  }
  const auto has_heir = [&](pid_t process) {
    for (std::size_t step = 0; step < ended.size(); ++step) {
      const auto parent = members_.find(members_.at(process).stat.parent);
      if (parent == members_.end() || parent->second.stat.ignores_children) return false;
      process = parent->first;
      if (!std::ranges::binary_search(ended, process)) return true;
    }
    return false;
  };
  for (const pid_t process : ended) {
    if (has_heir(process)) used.add(members_.at(process).totals, -1);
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

void ProcessTree::count(Counters& used) {
  for (auto& [process, member] : members_) {
    Counters totals = member.totals;
    totals.cpu_seconds = member.stat.own_seconds + member.stat.children_seconds;
    member.readable = read_bytes(process, totals);
    member.worked = totals.cpu_seconds - member.totals.cpu_seconds;
    used.add(totals);
    used.add(member.totals, -1);
    member.totals = totals;
  }
  // A parent that was read just before its child ended shows the child's totals one sample late.
  for (double Counters::* field : {&Counters::cpu_seconds, &Counters::read_bytes,
                                   &Counters::storage_bytes, &Counters::written_bytes}) {
    const double owed = std::exchange(owed_.*field, std::min(used.*field, 0.0));
    used.*field = std::max(used.*field + owed, 0.0);
  }
}

void ProcessTree::look_at_threads(HostSample& sample) {
  std::size_t threads = 0;
  for (const auto& entry : members_) threads += entry.second.stat.threads - 1;
  const std::size_t stride = 1 + threads / threads_per_sample;
  std::size_t place = turn_++;
  const auto note = [&](pid_t thread, char state, std::size_t weight) {
    if (state == 'D') sample.blocked += static_cast<double>(weight);
    if (state != 'R') return;
    sample.runnable += static_cast<double>(weight);
    sample.cpus.merge(affinity_of(thread));
  };
  for (const auto& [process, member] : members_) {
    if (is_wrapper(process)) continue;
    note(process, member.stat.state, 1);
    if (member.stat.threads <= 1) continue;
    for (const pid_t thread : threads_of(process)) {
      if (thread == process || place++ % stride != 0) continue;
      if (const auto stat = read_stat(process, thread)) note(thread, stat->state, stride);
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
    if (member.worked > 0) sample.cpus.merge(affinity_of(process));
    if (member.worked >= most) {
      most = member.worked;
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
  drop_ended(sample.used);
  admit_new();
  count(sample.used);
  look_at_threads(sample);
  look_at_limits(sample);
  return sample;
}

}  // namespace nodegauge::watch
