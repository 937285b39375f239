// standin-run: runs a command against a stand-in node.

#include <fmt/format.h>

#include <algorithm>
#include <csignal>

#include "base/command_line.hpp"
#include "base/errors.hpp"
#include "support/faults.hpp"
#include "support/machines.hpp"

namespace {

using namespace nodegauge;

template <class Entry>
const Entry& named(const std::vector<Entry>& entries, const std::string& name) {
  const auto found = std::ranges::find(entries, name, &Entry::name);
  if (found == entries.end()) throw UsageError(fmt::format("--help does not list '{}'", name));
  return *found;
}

void print_catalogue() {
  fmt::print("\nMachines, all healthy:\n");
  for (const test::Machine& machine : test::machines()) {
    fmt::print("  {:<20} {}\n", machine.name, machine.summary);
  }
  fmt::print(
      "\nFaults, with the cause that `nodegauge run` must name. A GPU's is the last GPU's.\n");
  for (const test::InjectedFault& fault : test::faults()) {
    fmt::print("  {:<20} {}: {}{}\n", fault.name, fault.summary, fault.cause,
               fault.in_quick ? "" : " (not in quick)");
  }
}

}  // namespace

int main(int argc, char** argv) {
  return guarded_main("standin-run", [&] {
    CommandLine flags("standin-run",
                      "Runs a command on a made-up node. No figure is a measurement.",
                      "standin-run --machine p5-guest -- nodegauge run --profile quick\n"
                      "standin-run --gpus 2 --fault hot -- nodegauge run --profile quick");
    std::optional<int> gpus;
    bool with_ports = false;
    bool activity = false;
    const test::Machine* machine = nullptr;
    std::vector<const test::InjectedFault*> faults;
    std::vector<std::string> arguments;
    flags.option(
        "--gpus", "N", "How many GPUs the plain node has (default: 8)",
        [&](const std::string& text) { gpus = integer_argument(text, 0, standin::most_gpus); });
    flags.option("--machine", "NAME", "Play this real machine instead",
                 [&](const std::string& name) { machine = &named(test::machines(), name); });
    flags.flag("--ports", with_ports, "Give each GPU of the plain node an InfiniBand port");
    flags.flag("--activity", activity, "Its GPUs report how active their multiprocessors are");
    flags.repeated("--fault", "NAME", "Inject this fault", [&](const std::string& name) {
      faults.push_back(&named(test::faults(), name));
    });
    flags.operands("COMMAND", arguments, "what to run");
    if (!flags.parse({argv + 1, argv + argc})) {
      print_catalogue();
      return 0;
    }
    if (arguments.empty()) throw UsageError("no command was given");
    if (gpus && machine != nullptr) throw UsageError("--gpus does not go with --machine");

    test::NodeSpec spec =
        machine != nullptr ? machine->spec() : test::healthy_node(gpus.value_or(8));
    if (with_ports && machine == nullptr) test::add_ports(spec);
    for (standin::GpuModel& gpu : spec.model.gpus) gpu.reports_activity |= activity;
    for (const test::InjectedFault* fault : faults) fault->apply(spec);
    const test::StandIn node(spec);
    Process command({.arguments = arguments, .environment = node.environment()});
    std::signal(SIGINT, SIG_IGN);
    const Exit exit = command.wait_until(Instant::max()).value();
    if (!node.violations().empty())
      throw Error("standin", "the driver was misused: " + node.violations());
    return exit.signal != 0 ? 128 + exit.signal : exit.code;
  });
}
