#include "watch/ranks.hpp"

#include <algorithm>
#include <map>
#include <set>

namespace nodegauge::watch {
namespace {

using Members = std::map<pid_t, const ProcessSample*>;
using Leaders = std::map<pid_t, RankSample>;

/// The nearest of `process` and its ancestors that leads a rank, or null.
RankSample* leader_over(pid_t process, const Members& members, Leaders& leaders) {
  for (std::size_t step = 0; step < members.size() && members.contains(process); ++step) {
    if (const auto found = leaders.find(process); found != leaders.end()) return &found->second;
    process = members.at(process)->parent;
  }
  return nullptr;
}

/// A process often has a context on other GPUs too. Its own is where it holds the most.
Leaders on_gpus(const Sample& sample, const Members& members) {
  Leaders leaders;
  std::map<pid_t, std::uint64_t> most;
  for (std::size_t place = 0; place < sample.gpus.size(); ++place) {
    if (!sample.gpus[place].processes) continue;
    for (const auto& [process, bytes] : *sample.gpus[place].processes) {
      if (!members.contains(process) || (most.contains(process) && bytes <= most[process]))
        continue;
      most[process] = bytes.value_or(0);
      leaders[process] = {.process = process, .gpu = place};
    }
  }
  // A loader may use its rank's GPU as well.
  for (const auto& [process, bytes] : most) {
    const RankSample* above = leader_over(members.at(process)->parent, members, leaders);
    if (above != nullptr && above->gpu == leaders[process].gpu &&
        members.at(above->process)->rank.rank == members.at(process)->rank.rank)
      leaders.erase(process);
  }
  return leaders;
}

/// Each number's topmost process that has done any work, as a shell around it has not.
Leaders by_variables(const Members& members, int launcher) {
  constexpr double some_work = 0.1;  // Seconds.
  Leaders leaders;
  for (const auto& [process, member] : members) {
    if (launcher > 0 && member->rank.launcher == launcher && member->lifetime_seconds >= some_work)
      leaders[process] = {.process = process};
  }
  for (const auto& [process, member] : members) {
    const RankSample* above = leader_over(member->parent, members, leaders);
    if (above != nullptr && members.at(above->process)->rank.rank == member->rank.rank)
      leaders.erase(process);
  }
  return leaders;
}

void add_process(Occupation& occupation, const ProcessSample& process, double seconds) {
  occupation.queued += process.main_thread.queued / seconds;
  occupation.running += process.wait == Wait::cpu ? 1 : 0;
  occupation.in_io += process.wait == Wait::storage ? 1 : 0;
  occupation.on_timer += process.wait == Wait::timer ? 1 : 0;
}

double wanted_seconds(const ProcessSample& process) {
  const double wanted = process.main_thread.ran + process.main_thread.queued;
  return wanted > 0 ? wanted : process.own_seconds;
}

/// Shells only wait for their children. Loggers, and the loaders of a data set that is not in use,
/// do far less than the rank's busiest child.
bool is_loader(const ProcessSample& process, double busiest) {
  constexpr double least_share = 0.1;
  if (process.wait == Wait::cpu || process.wait == Wait::storage) return true;
  const double own = wanted_seconds(process);
  return process.wait != Wait::children && own >= least_share * busiest &&
         (own > 0 || process.wait == Wait::timer);
}

}  // namespace

std::vector<RankSample> find_ranks(const Sample& sample) {
  Members members;
  int launcher = 0;
  for (const ProcessSample& process : sample.host.members) {
    members[process.id] = &process;
    launcher = std::max(launcher, process.rank.launcher);
  }
  Leaders leaders = on_gpus(sample, members);
  if (leaders.empty()) leaders = by_variables(members, launcher);

  std::map<const RankSample*, double> busiest;
  for (const ProcessSample& process : sample.host.members) {
    double& most = busiest[leader_over(process.id, members, leaders)];
    if (!leaders.contains(process.id)) most = std::max(most, wanted_seconds(process));
  }
  for (const ProcessSample& process : sample.host.members) {
    RankSample* rank = leader_over(process.id, members, leaders);
    if (rank == nullptr) continue;
    rank->used.add(process.used);
    rank->loaders.cpus += process.used.cpu_seconds / sample.seconds;
    if (rank->process == process.id) {
      rank->trainer.cpus = process.own_seconds / sample.seconds;
      rank->loaders.cpus -= rank->trainer.cpus;
      add_process(rank->trainer, process, sample.seconds);
    } else if (is_loader(process, busiest[rank])) {
      ++rank->loader_count;
      add_process(rank->loaders, process, sample.seconds);
    }
  }

  // Processes that one rank spawns all inherit its number, which then names none of them.
  std::multiset<std::optional<int>> numbers;
  for (const auto& [process, rank] : leaders) numbers.insert(members.at(process)->rank.rank);
  std::vector<RankSample> ranks;
  for (auto& [process, rank] : leaders) {
    const RankVariables& given = members.at(process)->rank;
    if (given.launcher == launcher && numbers.count(given.rank) == 1) {
      rank.number = given.rank;
      rank.world_size = given.world_size;
    }
    if (rank.number || rank.gpu) ranks.push_back(rank);
  }
  return ranks;
}

}  // namespace nodegauge::watch
