// How often `nodegauge history` is right on seeded, simulated years of 200 nodes, and its time
// beside that of `compare` on one year's cached files, which it writes under /var/tmp.

#include <fmt/format.h>

#include <algorithm>
#include <map>

#include "base/clock.hpp"
#include "base/errors.hpp"
#include "base/statistics.hpp"
#include "support/programs.hpp"
#include "support/simulated_node.hpp"
#include "support/simulated_year.hpp"

namespace nodegauge::test {
namespace {

constexpr int fleet_size = 200;

void print_rates() {
  constexpr int years = 10;
  fmt::print(
      "| Noise between runs | Steps found | And dated right | Drifts found | Nodes with a false "
      "alarm |\n|---:|---:|---:|---:|---:|\n");
  std::uint64_t seed = 1000;
  for (const double noise : {0.005, 0.01, 0.015, 0.02, 0.03}) {
    HistoryRates rates;
    for (int year = 0; year < years; ++year) rates.add(SimulatedYear(fleet_size, noise, ++seed));
    fmt::print("| {}% | {} of {} | {} | {} of {} | {} of {} |\n", 100 * noise, rates.steps_found,
               rates.steps, rates.steps_dated, rates.drifts_found, rates.drifts, rates.false_alarms,
               rates.nodes);
    std::fflush(stdout);
  }
}

void print_times() {
  const TempDir folder;
  SimulatedYear year(fleet_size, 0.01, 1);
  SimulatedNode node("");
  for (const results::Run& run : year.runs.runs) {
    node.node.name = run.node.name;
    node.node.type = run.node.type;
    node.node.gpus = run.node.gpus;
    node.started = run.started;
    for (std::size_t i = 0; i < run.cases.size(); ++i) node.cases.at(i).value = run.cases[i].value;
    folder.write(fmt::format("{}-{}.json", run.node.name, week_of(run.started_seconds)),
                 node.json());
  }
  std::map<std::string, std::vector<double>> seconds;
  for (int turn = 0; turn < 5; ++turn) {
    for (const char* command : {"compare", "history"}) {
      Output output{};
      seconds[command].push_back(
          timed([&] { output = run_program({"nodegauge", command, folder.path()}); }).count());
      if (output.status > 1) throw Error(command, output.err);
    }
  }
  const double of_history = median(seconds["history"]);
  const double of_compare = median(seconds["compare"]);
  fmt::print("\n{} files of {} kB: history {:.2f} s, compare {:.2f} s, ratio {:.2f}\n",
             year.runs.runs.size(), node.json().size() / 1000, of_history, of_compare,
             of_history / of_compare);
}

}  // namespace
}  // namespace nodegauge::test

int main() {
  return nodegauge::guarded_main("compare-history", [] {
    nodegauge::test::print_rates();
    nodegauge::test::print_times();
    return 0;
  });
}
