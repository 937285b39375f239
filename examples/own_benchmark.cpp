// Two of nodegauge's suites and a case of your own in one Google Benchmark program. Run it on each
// node with --benchmark_out=results/NODE.json, and then `nodegauge compare results/`. Or give it
// to `nodegauge run` or `nodegauge fleet` as --program.

#include <benchmark/benchmark.h>

#include <algorithm>
#include <numeric>
#include <random>
#include <vector>

#include <nodegauge/benchmark.hpp>

namespace {

void shuffle_index(benchmark::State& state) {
  std::vector<int> index(1'000'000);
  std::iota(index.begin(), index.end(), 0);
  std::mt19937 random(std::random_device{}());
  for ([[maybe_unused]] auto iteration : state) {
    std::ranges::shuffle(index, random);
    benchmark::DoNotOptimize(index.data());
  }
  state.SetItemsProcessed(state.iterations() * std::ssize(index));
}
BENCHMARK(shuffle_index);

}  // namespace

int main(int argc, char** argv) {
  return nodegauge::benchmark_main(argc, argv, {"memcpy", "host"});
}
