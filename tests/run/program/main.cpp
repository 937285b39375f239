// A user's own suite, with a benchmark for each way to go wrong.

#include <benchmark/benchmark.h>
#include <unistd.h>

#include <csignal>

#include <nodegauge/benchmark.hpp>

namespace {

void adds(benchmark::State& state) {
  for ([[maybe_unused]] auto iteration : state) benchmark::ClobberMemory();
  state.SetItemsProcessed(state.iterations());
}

void hangs(benchmark::State& /*state*/) { pause(); }
void crashes(benchmark::State& /*state*/) { _exit(3); }
void gives_up(benchmark::State& state) { state.SkipWithError("no licence"); }

BENCHMARK(crashes);
BENCHMARK(hangs);
BENCHMARK(gives_up);
BENCHMARK(adds)->Name("adds(a+b)")->Arg(8)->Iterations(1000);

}  // namespace

int main(int argc, char** argv) { return nodegauge::benchmark_main(argc, argv, {"host"}); }
