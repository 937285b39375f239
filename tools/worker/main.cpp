// The program that the library spawns for work that needs a process of its own.

#include <string>
#include <vector>

#include "base/errors.hpp"
#include "measure/scaling/protocol.hpp"
#include "measure/wake/cold_start.hpp"
#include "run/facts.hpp"

int main(int argc, char** argv) {
  using namespace nodegauge;
  return guarded_main("nodegauge-worker", [&] {
    const std::string role = argc > 1 ? argv[1] : "";
    if (role == "facts") return run::serve_facts({argv + 2, argv + argc});
    if (role == "cold-start") return measure::serve_cold_start({argv + 2, argv + argc});
    if (role == "scaling") return measure::scaling::serve_scaling();
    throw UsageError("this program is started by the nodegauge library; try `nodegauge --help`");
  });
}
