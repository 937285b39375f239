// The program that the library spawns for work that needs a process of its own.

#include <string>
#include <vector>

#include <nodegauge/benchmark.hpp>

#include "base/errors.hpp"
#include "measure/network/protocol.hpp"
#include "measure/scaling/protocol.hpp"
#include "measure/wake/cold_start.hpp"
#include "run/facts.hpp"
#include "selftest/selftest.hpp"
#include "suites/catalogue.hpp"
#include "suites/suite.hpp"

namespace {

int serve_gpu_suites(int argc, char** argv) {
  std::vector<std::string> names;
  for (const auto* suite : nodegauge::suites::all_suites()) {
    if (suite->needs_gpu) names.emplace_back(suite->name);
  }
  argv[1] = argv[0];
  return nodegauge::benchmark_main(argc - 1, argv + 1, names);
}

}  // namespace

int main(int argc, char** argv) {
  using namespace nodegauge;
  return guarded_main("nodegauge-worker", [&] {
    const std::string role = argc > 1 ? argv[1] : "";
    if (role == "facts") return run::serve_facts({argv + 2, argv + argc});
    if (role == "cold-start") return measure::serve_cold_start({argv + 2, argv + argc});
    if (role == "scaling") return measure::scaling::serve_scaling();
    if (role == "network") return measure::network::serve_rank();
    if (role == "gpu-suites") return serve_gpu_suites(argc, argv);
    if (role == "selftest") return selftest::serve_checks({argv + 2, argv + argc});
    throw UsageError("this program is started by the nodegauge library; try `nodegauge --help`");
  });
}
