#include "fleet/network_run.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <atomic>
#include <future>

#include <nodegauge/result.hpp>

#include "base/activity.hpp"
#include "base/json.hpp"
#include "base/text.hpp"
#include "fleet/allocation.hpp"
#include "fleet/pair_rounds.hpp"
#include "fleet/slurm.hpp"
#include "measure/worker_program.hpp"
#include "report/exclusion.hpp"
#include "report/overview.hpp"

namespace nodegauge::fleet {
namespace {

/// Each takes an srun here, with its threads and ports.
constexpr std::size_t most_pairs_at_once = 128;

/// Nodes of one type that can be held together.
struct Pool {
  Names nodes;
  NodeState state;
};

class NetworkRun {
 public:
  const Plan& plan;
  const NetworkPlan& network;
  Folder& folder;
  const Pace& pace;
  FleetRun& run;
  const std::function<void(const std::string&)>& announce;

  std::vector<Pool> pools_of(Launcher& launcher, const Names& nodes) const {
    const auto states = settled_states(launcher, nodes);
    std::vector<Pool> pools;
    for (const Group& type : run.comparison->verdict.groups) {
      std::map<std::pair<std::string, int>, Pool> alike;
      for (const std::string& node : type.nodes) {
        if (!nodes.contains(node) || !states.contains(node)) continue;
        const NodeState& state = states.at(node);
        // Waiting for all of a partition's nodes would keep each idle until the last is free.
        const bool worth_a_wait = state.kind == NodeState::Kind::busy && !plan.nodes.empty();
        if (folder.complete_runs(node) == 0) {
          run.not_paired[node] = "its own run did not end";
        } else if (state.kind != NodeState::Kind::idle && !worth_a_wait) {
          run.not_paired[node] =
              state.words + (state.kind == NodeState::Kind::busy ? "; --nodes waits for it" : "");
        } else {
          Pool& pool = alike[{state.partition, state.gpus}];
          pool.nodes.insert(node);
          pool.state = state;
        }
      }
      for (auto& [key, pool] : alike) {
        if (pool.nodes.size() > 1) {
          pools.push_back(std::move(pool));
        } else {
          run.not_paired[*pool.nodes.begin()] = "no other node of its type was at hand";
        }
      }
    }
    return pools;
  }

  void measure(const Pool& pool) {
    PairRounds rounds(earlier_results(pool.nodes), [&](const results::Result& result) {
      replace_file(folder.network_file(result.node.name, result.run_id),
                   to_json(results::to_value(result)));
    });
    int number = 0;
    const int count = rounds.run(network.all_pairs, [&](const std::vector<Pair>& round) {
      hold(pool);
      announce(
          fmt::format("Network, round {}: {}", ++number, report::counted(round.size(), "pair")));
      return measure_round(round);
    });
    if (count > 0 || !has_whole(rounds)) measure_whole(pool, rounds);
    rounds.finish();
    Names untested = pool.nodes;
    const analysis::Comparison comparison = rounds.judge();
    for (const analysis::NodePair& pair : comparison.pairs) {
      untested.erase(pair.first);
      untested.erase(pair.second);
    }
    for (const std::string& node : untested)
      run.not_paired[node] = "every test of its pairs was skipped";
    allocation.reset();
  }

  std::optional<Allocation> allocation;
  std::map<std::string, int> held_gpus;

 private:
  /// Our own jobs may still be clearing up.
  static std::map<std::string, NodeState> settled_states(Launcher& launcher, const Names& nodes) {
    const auto is_completing = [&](const auto& node) {
      return nodes.contains(node.first) && node.second.words.starts_with("completing");
    };
    for (const Instant end = after(clearing_up);; sleep_until(after(Seconds(0.5)))) {
      auto states = launcher.nodes();
      if (Clock::now() > end || std::ranges::none_of(states, is_completing)) return states;
    }
  }

  /// All share one start, by which a later test of any of them is known to outdate this one.
  std::vector<results::Result> earlier_results(const Names& nodes) const {
    results::Result fresh = results::start_result(word::network);
    std::map<std::string, results::Result> kept;
    for (const std::filesystem::path& file : folder.network_files()) {
      results::Result result = results::result_from(load_result(file).document);
      fresh.run_id = result.run_id;
      fresh.started = result.started;
      kept[result.node.name] = std::move(result);
    }
    std::vector<results::Result> all;
    for (const std::string& node : nodes) {
      all.push_back(kept.contains(node) ? std::move(kept[node]) : fresh);
      all.back().node.name = node;
    }
    return all;
  }

  void hold(const Pool& pool) {
    if (network.in_allocation || allocation) return;
    Plan longer = plan;
    const auto nodes = static_cast<int>(pool.nodes.size());
    const int waves = 1 + nodes / 2 / static_cast<int>(most_pairs_at_once + 1);
    longer.minutes = 2 * waves * (most_rounds + 2 + (network.all_pairs ? nodes : 0));
    announce(
        fmt::format("Asking for {} at once: {}", report::counted(nodes, "node"), fold(pool.nodes)));
    allocation.emplace(allocation_command(longer, pool.nodes, pool.state, pace.wait));
    held_gpus = gpus_held_by(allocation->id());
  }

  void require_nodes() const {
    require_running(allocation ? allocation->id() : environment("SLURM_JOB_ID").value_or(""));
  }

  Command step_on(const Names& nodes) const {
    Plan step = plan;
    if (allocation) {
      step.extra = {"--jobid=" + allocation->id()};
      step.gpus = held_gpus;
    }
    return rank_command(std::move(step), nodes);
  }

  std::vector<NodeCase> measure_round(const std::vector<Pair>& round) const {
    std::vector<std::vector<NodeCase>> of_pairs(round.size());
    std::atomic<std::size_t> next = 0;
    const auto work = [&] {
      for (std::size_t i = next++; i < round.size(); i = next++) {
        const auto& [first, second] = round[i];
        of_pairs[i] = test_pair(step_on({first, second}), first, second, network.options);
      }
    };
    std::vector<std::future<void>> workers;
    while (workers.size() < std::min(round.size(), most_pairs_at_once))
      workers.push_back(std::async(std::launch::async | std::launch::deferred, work));
    for (auto& worker : workers) worker.get();
    // Without the nodes every pair would fail, through no fault of theirs.
    require_nodes();
    std::vector<NodeCase> cases;
    for (auto& own : of_pairs) std::ranges::move(own, std::back_inserter(cases));
    return cases;
  }

  static bool has_whole(const PairRounds& rounds) {
    return std::ranges::any_of(rounds.results(), [](const auto& node) {
      return std::ranges::any_of(node.second.cases, [](const results::CaseRecord& entry) {
        return CaseId(entry.id)[id_key::nodes].has_value();
      });
    });
  }

  /// Over the nodes that have summed in a pair, less those that the exclusion list has.
  void measure_whole(const Pool& pool, PairRounds& rounds) {
    Names passed;
    bool rdma = true;
    for (const auto& [node, result] : rounds.results()) {
      for (const results::CaseRecord& entry : result.cases) {
        const CaseId id(entry.id);
        const std::string peer(id[id_key::peer].value_or(""));
        if (id.family() != family::nodes_all_reduce || entry.status != Status::ok ||
            !pool.nodes.contains(peer))
          continue;
        passed.insert({node, peer});
        rdma &= evidence::rdma_works.in(entry.evidence) == true;
      }
    }
    Verdict verdict = rounds.judge().verdict;
    std::ranges::copy(run.comparison->verdict.findings, std::back_inserter(verdict.findings));
    const report::Exclusion exclusion = report::exclusion_for(verdict);
    for (const auto* list : {&exclusion.failed, &exclusion.for_paths}) {
      for (const std::string& node : *list) passed.erase(node);
    }
    if (passed.size() < 2) return;
    hold(pool);
    announce(fmt::format("Network: all-reduce over the {} nodes that passed", passed.size()));
    Command step = step_on(passed);
    // NCCL takes longer to connect many.
    step.environment["NODEGAUGE_STALL_SECONDS"] =
        environment("NODEGAUGE_STALL_SECONDS").value_or(std::to_string(10 + passed.size() / 8));
    const NodeCase whole =
        test_together(std::move(step), {passed.begin(), passed.end()}, rdma, network.options);
    require_nodes();
    rounds.replace_whole(whole);
  }
};

}  // namespace

Command rank_command(Plan plan, const Names& nodes) {
  plan.extra.emplace_back("--input=all");
  return step_command(plan, nodes, {measure::worker_program(), "network"});
}

void network_run(const Plan& plan, const NetworkPlan& network, Launcher& launcher, Folder& folder,
                 const Names& nodes, const Pace& pace, FleetRun& run,
                 const std::function<void(const std::string&)>& announce) {
  NetworkRun tests{plan, network, folder, pace, run, announce};
  for (const Pool& pool : tests.pools_of(launcher, nodes)) {
    try {
      tests.measure(pool);
    } catch (const Error& error) {
      if (error.code() != errors::slurm) throw;
      tests.allocation.reset();
      for (const std::string& node : pool.nodes) run.not_paired[node] = error.what();
    }
  }
}

}  // namespace nodegauge::fleet
