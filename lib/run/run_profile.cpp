#include "run/run_profile.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <exception>

#include "base/json.hpp"
#include "base/text.hpp"
#include "run/own_programs.hpp"
#include "run/result_saver.hpp"
#include "run/runner.hpp"
#include "suites/catalogue.hpp"

namespace nodegauge {

run::Request run::request_for(const RunOptions& options) {
  constexpr Seconds longest{1e6};
  for (const Seconds span : {options.patience, options.time_limit.value_or(longest)}) {
    if (span >= Seconds(1) && span <= longest) continue;
    throw UsageError("the patience and the time limit must be from 1 to 1000000 s");
  }
  if (std::ranges::count(options.flags, "--help") + std::ranges::count(options.flags, "-h") > 0) {
    throw UsageError("`nodegauge run --help` lists the flags");
  }
  Request request{
      .arguments = options.flags, .time_limit = options.time_limit, .patience = options.patience};
  CommandLine flags("nodegauge run", "", "");
  suites::add_flags(flags, request.options, suites::all_suites());
  try {
    flags.parse(options.flags);
  } catch (const UsageError& error) {
    throw UsageError(fmt::format(
        "RunOptions::flags takes only what to measure; other settings have fields of their own: {}",
        error.what()));
  }
  for (const auto& program : options.programs) request.programs.push_back(require_program(program));
  for (const std::string& name : options.suites) suites::find_suite(name);
  for (const suites::Suite* suite : suites::all_suites()) {
    if (options.suites.empty() || std::ranges::count(options.suites, suite->name) > 0) {
      request.suites.push_back(suite);
    }
  }
  return request;
}

run::JudgedRun run::run_and_judge(const RunOptions& options, const analysis::Criteria& criteria) {
  run::Request request = run::request_for(options);
  request.criteria = &criteria;
  const Instant start = Clock::now();
  const auto patience_within = [&](double share) {
    const Seconds left = request.time_limit.value_or(Seconds::max()) - since(start);
    return std::clamp(left * share, Seconds(0.1), request.patience);
  };
  // A callback that throws cancels the run, so that scratch files go before the exception leaves.
  std::exception_ptr thrown;
  const auto guarded = [&](const auto& callback) {
    return [&](const auto&... arguments) {
      try {
        if (callback && !thrown) callback(arguments...);
      } catch (...) {
        thrown = std::current_exception();
      }
    };
  };
  bool cancelled = false;
  const std::function ask = [&] {
    cancelled = cancelled || (options.cancelled && options.cancelled());
  };
  run::RunCallbacks callbacks{.progress = guarded(options.progress),
                              .notice = [notice = guarded(options.notice)](
                                            const std::string& text) { notice(printable(text)); },
                              .cancelled =
                                  [&] {
                                    guarded(ask)();
                                    return cancelled || thrown;
                                  }};
  std::optional<run::ResultSaver> saver;
  if (!options.out.empty()) {
    callbacks.prepare = [&](const auto& begun) {
      const JudgeOptions& files = options.references;
      saver.emplace(options.out,
                    std::vector{files.baseline, files.types, files.accept, files.parts}, begun,
                    patience_within(0.2));
    };
    callbacks.save = [&](const auto& so_far) { saver->save(so_far); };
  }
  // As its file would give it back, where names are UTF-8.
  RunReport report{
      {parse_json(to_json(results::to_value(run::run_suites(request, callbacks)))).facts()}};
  if (saver) {
    const auto [file, trouble] = saver->finish(patience_within(0.9));
    report.result.file = file;
    report.save_trouble = trouble;
  }
  if (thrown) std::rethrow_exception(thrown);
  analysis::Comparison comparison =
      analysis::compare(results::runs_from(std::vector{report.result}), criteria);
  report.verdict = comparison.verdict;
  return {std::move(report), std::move(comparison)};
}

RunReport run_profile(const RunOptions& options) {
  return run::run_and_judge(options, analysis::read_criteria(options.references)).report;
}

}  // namespace nodegauge
