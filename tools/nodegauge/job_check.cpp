#include "job_check.hpp"

#include <fmt/format.h>
#include <unistd.h>

#include <set>

#include "base/activity.hpp"
#include "base/json.hpp"
#include "run/facts.hpp"
#include "run/runner.hpp"
#include "suites/catalogue.hpp"
#include "watch/rank_variables.hpp"
#include "watch/wrapper.hpp"

namespace nodegauge::commands {

void JobCheck::add_flags(CommandLine& flags) {
  flags.section("Before the job");
  flags.flag("--check", wanted,
             "Measure the GPUs and storage first, to set beside what the job gets");
  const auto path = [&](const std::string& name, const char* help) {
    flags.repeated(name, "DIR", help,
                   [this, name](const std::string& text) { paths.push_back(name + "=" + text); });
  };
  path("--path", "Measure this file system with scratch files (default: the working directory)");
  path("--dataset", "Measure the files in this folder instead, changing nothing");
  flags.flag("--no-scratch", no_scratch, "Without either, measure no storage");
}

std::string JobCheck::run() const {
  constexpr Seconds longest{60};
  const watch::RankVariables own = watch::rank_variables_of(getpid());
  RunOptions options{.suites = {suites::memcpy_suite.name, suites::compute_suite.name},
                     .flags = {"--profile=quick"},
                     .time_limit = longest,
                     .patience = Seconds(10)};
  // The tasks of one node must not measure the same part at once.
  if (own.local_rank.value_or(0) == 0 && !(no_scratch && paths.empty())) {
    options.suites.emplace_back(suites::storage_suite.name);
    options.flags.emplace_back("--writers=1");
    options.flags.insert(options.flags.end(), paths.begin(), paths.end());
  }
  if (own.local_rank && own.world_size > 1) {
    results::Result seen;
    run::read_gpus(seen, {.patience = options.patience});
    if (const std::vector<Gpu>& gpus = seen.node.gpus; gpus.size() > 1)
      options.flags.push_back(
          fmt::format("--gpus={}", gpus[*own.local_rank % gpus.size()].index.value));
  }
  run::Request request = run::request_for(options);
  const analysis::Criteria criteria;
  request.criteria = &criteria;
  std::set<std::string> said;
  const auto notice = [&](const std::string& text) {
    if (said.insert(text).second) watch::say({text});
  };
  return to_json(results::to_value(run::run_suites(
                     request, {.notice = notice, .cancelled = [] { return interruption() != 0; }})),
                 Layout::one_line);
}

}  // namespace nodegauge::commands
