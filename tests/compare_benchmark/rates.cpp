// Prints how often the verdict is wrong on seeded, simulated fleets of eight-GPU nodes.

#include <fmt/format.h>

#include <algorithm>

#include "support/simulated_node.hpp"

int main() {
  using nodegauge::test::Rates;
  using nodegauge::test::simulated_trial;
  constexpr double spread = 0.02;
  constexpr int sick_every = 10;
  const auto share = [](int part, int whole) {
    return fmt::format("{:.2f}% of {}", 100.0 * part / whole, whole);
  };

  fmt::print("| Nodes | Healthy that fail | Healthy warned | Halved found | 20% losses found |\n");
  fmt::print("|---:|---:|---:|---:|---:|\n");
  std::uint64_t seed = 0;
  for (const int nodes : {2, 3, 4, 8, 16, 64, 1000, 10000}) {
    Rates healthy;
    Rates halved;
    Rates fifth;
    for (int fleet = 0; fleet < std::clamp(4000 / nodes, 1, 300); ++fleet) {
      healthy.add(simulated_trial(nodes, spread, sick_every, 1, ++seed));
      halved.add(simulated_trial(nodes, spread, sick_every, 0.5, ++seed));
      fifth.add(simulated_trial(nodes, spread, sick_every, 0.8, ++seed));
    }
    fmt::print("| {} | {} | {} | {} | {} |\n", nodes,
               share(healthy.healthy_failed, healthy.healthy),
               share(healthy.healthy_warned, healthy.healthy),
               share(halved.slowed_found, halved.slowed), share(fifth.slowed_found, fifth.slowed));
    std::fflush(stdout);
  }
}
