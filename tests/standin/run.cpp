// standin-run: runs a command against a healthy stand-in node.

#include <csignal>

#include "base/command_line.hpp"
#include "base/errors.hpp"
#include "support/standin.hpp"

int main(int argc, char** argv) {
  using namespace nodegauge;
  return guarded_main("standin-run", [&] {
    CommandLine flags(
        "standin-run", "Runs a command on a made-up node. No figure is a measurement.",
        "build/libexec/standin-run --gpus 8 -- build/bin/nodegauge run --profile quick");
    int gpus = 8;
    std::vector<std::string> arguments;
    flags.option("--gpus", "N", "How many GPUs it has (default: 8)", [&](const std::string& text) {
      gpus = integer_argument(text, 0, standin::most_gpus);
    });
    flags.operands("COMMAND", arguments, "what to run");
    if (!flags.parse({argv + 1, argv + argc})) return 0;
    if (arguments.empty()) throw UsageError("no command was given");

    const test::StandIn node(test::healthy_node(gpus));
    Process command({.arguments = arguments, .environment = node.environment()});
    std::signal(SIGINT, SIG_IGN);
    const Exit exit = command.wait_until(Instant::max()).value();
    if (!node.violations().empty())
      throw Error("standin", "the driver was misused: " + node.violations());
    return exit.signal != 0 ? 128 + exit.signal : exit.code;
  });
}
