#include "run/own_programs.hpp"

#include <fmt/format.h>
#include <unistd.h>

#include <set>

#include "base/errors.hpp"

namespace nodegauge::run {

std::filesystem::path require_program(const std::filesystem::path& program) {
  std::error_code ignored;
  if (access(program.c_str(), X_OK) != 0 || std::filesystem::is_directory(program, ignored)) {
    throw UsageError(fmt::format("cannot run '{}': {}", program.string(),
                                 errno_text(access(program.c_str(), X_OK) != 0 ? errno : EISDIR)));
  }
  return std::filesystem::absolute(program).lexically_normal();
}

std::vector<Task> plan_programs(const std::vector<std::filesystem::path>& programs,
                                const Limits& limits, results::Result& result) {
  static const suites::Suite own{.name = "program"};
  constexpr Seconds usual_time{0.7};  // Google Benchmark's default, with its calibration.
  std::vector<Task> tasks;
  std::set<std::string> ids;
  for (const std::filesystem::path& program : programs) {
    std::optional<std::vector<std::string>> names;
    const Ending ending = supervise({program, "--supervised", "--benchmark_list_tests=true"},
                                    {result.node}, limits, [&](const results::Event& event) {
                                      if (event.kind == results::Event::Kind::listing)
                                        names = event.ids;
                                    });
    if (!names && ending.kind != Ending::Kind::finished && ending.kind != Ending::Kind::crashed) {
      result.record(ending.record(program.filename()));
      continue;
    }
    if (!names) {
      throw UsageError(fmt::format(
          "{} did not list its benchmarks; its main must call nodegauge::benchmark_main ({})",
          program.string(), ending.reason));
    }
    if (names->empty()) throw UsageError(program.string() + " has no benchmark of its own");
    for (const std::string& name : *names) {
      const CaseId id = CaseId::of_run(name);
      if (id.family() != family::foreign || !ids.insert(id.text()).second) {
        throw UsageError(fmt::format("{}: the name {} is taken", program.string(), id.text()));
      }
      tasks.push_back({.suite = &own,
                       .ids = {id.text()},
                       .estimate = usual_time,
                       .rank = suites::Rank::detail,
                       .program = program,
                       .benchmark = name});
    }
  }
  return tasks;
}

}  // namespace nodegauge::run
