// How many bad and good nodes `fleet --network` names on simulated fabrics.

#include <fmt/format.h>

#include "base/errors.hpp"
#include "support/simulated_network.hpp"

int main() {
  return nodegauge::guarded_main("compare-pairs", [] {
    fmt::print(
        "| Nodes | Bad paths | Bad nodes named | Good nodes named | Most rounds |\n"
        "|---:|---:|---:|---:|---:|\n");
    for (const int nodes : {8, 16, 63, 256, 1024}) {
      for (const double bad_paths : {0.0, 0.01}) {
        nodegauge::test::NetworkRates rates;
        for (int trial = 0; rates.good < 10'000; ++trial)
          rates.add(nodes, trial % 2 == 0 ? 0.05 : 0.02, bad_paths, trial + 1);
        fmt::print("| {} | {:.0f}% | {} of {} | {} of {} | {} |\n", nodes, 100 * bad_paths,
                   rates.bad_named, rates.bad, rates.good_named, rates.good, rates.most_rounds);
      }
    }
    return 0;
  });
}
