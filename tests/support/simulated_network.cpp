#include "support/simulated_network.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <set>
#include <stdexcept>

#include "base/pattern_word.hpp"
#include "support/simulated_node.hpp"

namespace nodegauge::test {
namespace {

int node_number(const std::string& name) { return std::stoi(name.substr(3)); }

double share_of(std::uint64_t word) { return static_cast<double>(word >> 11U) * 0x1p-53; }

}  // namespace

void slow_down(fleet::NodeCase& entry, double factor) { entry.result.work *= factor; }

void fail_case(fleet::NodeCase& entry, Status status, const char* error) {
  entry.result = {.status = status, .error = error, .reason = "it was made to"};
}

analysis::Comparison SimulatedNetwork::run() {
  std::mt19937_64 random = seeded(seed);
  if (results.empty()) {
    results.assign(nodes, results::start_result(word::network));
    for (int i = 0; i < nodes; ++i) results[i].node.name = fmt::format("gpu{}", i + 1);
  }
  const auto measure = [&](const std::vector<fleet::Pair>& round) {
    std::vector<fleet::NodeCase> cases;
    std::set<std::string> busy;
    const auto add = [&](const std::string& node, const std::string& peer, const CaseId& id) {
      cases.push_back(
          {node,
           id,
           {.unit = Unit::bytes, .work = 4e10 * random_factor(spread, random), .seconds = {1}}});
      if (edit) edit(cases.back(), node_number(node), node_number(peer));
    };
    for (const auto& [first, second] : round) {
      if (!busy.insert(first).second || !busy.insert(second).second)
        throw std::logic_error("a node is in two pairs of one round");
      for (int port = 0; port < ports; ++port) {
        const std::string name = fmt::format("mlx5_{}", port);
        add(first, second, CaseId(family::pair_write, {name, usual_write_bytes, second}));
        add(second, first, CaseId(family::pair_write, {name, usual_write_bytes, first}));
      }
      add(first, second, CaseId(family::nodes_all_reduce, {16, 1 << 29, second}));
      ++pairs;
    }
    return cases;
  };
  fleet::PairRounds survey(results, [](const results::Result&) {});
  pairs = 0;
  rounds = survey.run(all_pairs, measure);
  results.clear();
  for (const auto& [name, result] : survey.results()) results.push_back(result);
  return survey.judge();
}

void NetworkRates::add(int nodes, double bad_share, double bad_paths, std::uint64_t seed) {
  std::uint64_t draws = 0;
  const auto draw = [&] { return share_of(pattern_word(seed, draws++)); };
  std::map<int, std::pair<double, double>> faults;  // The kind, and the speed that is left.
  while (std::ssize(faults) < std::max(1, static_cast<int>(bad_share * nodes)))
    faults[1 + static_cast<int>(draw() * nodes)] = {draw(), 0.1 + 0.6 * draw()};
  std::map<std::pair<int, int>, int> meetings;
  const auto edit = [&](fleet::NodeCase& entry, int node, int peer) {
    const std::pair<int, int> ends = std::minmax(node, peer);
    const std::uint64_t path = pattern_word(~seed, ends.first * 10'000 + ends.second);
    // The all-reduce is a meeting's last case.
    const int meeting = entry.id[id_key::port] ? meetings[ends] : meetings[ends]++;
    if (share_of(path) < bad_paths || share_of(pattern_word(path, meeting)) < bad_paths)
      slow_down(entry, 0.5);
    for (const int end : {node, peer}) {
      if (!faults.contains(end)) continue;
      const auto [kind, left] = faults[end];
      if (kind < 0.15) return fail_case(entry);
      if (kind < 0.3) return fail_case(entry, Status::timed_out, "no_progress");
      if (kind < 0.65 || entry.id[id_key::port] != "mlx5_0") slow_down(entry, left);
    }
  };
  SimulatedNetwork network{.nodes = nodes, .ports = 2, .edit = edit, .seed = seed};
  std::set<int> named;
  const Verdict verdict = network.run().verdict;
  for (const Finding& finding : verdict.findings) {
    if (finding.peer.empty()) named.insert(node_number(finding.node));
  }
  for (const int node : named) ++(faults.contains(node) ? bad_named : good_named);
  bad += static_cast<int>(faults.size());
  good += nodes - static_cast<int>(faults.size());
  most_rounds = std::max(most_rounds, network.rounds);
}

}  // namespace nodegauge::test
