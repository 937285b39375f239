#include <algorithm>
#include <filesystem>

#include <nodegauge/benchmark.hpp>

#include "base/activity.hpp"
#include "base/errors.hpp"
#include "base/job_limits.hpp"
#include "harness/engine.hpp"
#include "harness/modes.hpp"
#include "suites/catalogue.hpp"

namespace nodegauge {
namespace {

int run_program(const std::string& program, std::vector<std::string> arguments,
                const std::vector<std::string>& names) {
  harness::Suites chosen;
  for (const std::string& name : names) chosen.push_back(&suites::find_suite(name));
  const bool supervised = std::erase(arguments, "--supervised") > 0;
  const harness::BenchmarkFlags benchmark_flags = harness::take_benchmark_flags(arguments);

  const bool one = chosen.size() == 1;
  CommandLine flags(program,
                    std::string(one ? chosen[0]->summary : "Benchmarks of this node.") +
                        "\nTakes Google Benchmark's flags too, such as --benchmark_filter=REGEX, "
                        "--benchmark_list_tests, --benchmark_repetitions=N, "
                        "--benchmark_format=console|json|csv and --benchmark_out=FILE.",
                    one ? chosen[0]->example : "  " + program + " --benchmark_out=node.json");
  suites::Options options;
  // A supervisor passes on every flag that it was given, whichever suite it is for.
  suites::add_flags(flags, options, supervised ? suites::all_suites() : chosen);
  if (!flags.parse(arguments)) return 0;

  harness::start_engine(program, benchmark_flags);
  catch_interruptions(true);
  use_all_descriptors();
  return supervised ? harness::run_supervised(chosen, options, benchmark_flags)
                    : harness::run_alone(chosen, options, benchmark_flags);
}

}  // namespace

int benchmark_main(int argc, char** argv, const std::vector<std::string>& suites) {
  const std::string program = std::filesystem::path(argv[0]).filename();
  const int status =
      guarded_main(program, [&] { return run_program(program, {argv + 1, argv + argc}, suites); });
  end_if_interrupted();
  return status;
}

}  // namespace nodegauge
