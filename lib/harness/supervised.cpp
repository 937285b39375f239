#include <unistd.h>

#include <algorithm>

#include "base/files.hpp"
#include "harness/engine.hpp"
#include "harness/modes.hpp"
#include "measure/bench.hpp"
#include "results/events.hpp"

namespace nodegauge::harness {

int run_supervised(const Suites& suites, const suites::Options& options, BenchmarkFlags flags) {
  results::EventWriter events;
  const auto assignment = results::parse_assignment(read_all(STDIN_FILENO).value_or(""));
  if (assignment.clean_up) {
    for (const suites::Suite* suite : suites) {
      if (suite->clean_up != nullptr) suite->clean_up(assignment.node, options);
    }
    return 0;
  }

  Session session({.force = options.force});
  session.bench().expect(assignment.node.gpus);
  CaseBook book(session, flags.repetitions, [&](const auto& ids) { events.begin(ids); }, true);
  std::vector<std::string> ids;
  for (const suites::Suite* suite : suites) {
    for (const suites::Group& group : suite->plan(assignment.node, options)) {
      book.add(group, assignment.ids);
      std::ranges::copy_if(group.ids, std::back_inserter(ids),
                           [&](const std::string& id) { return book.holds(id); });
    }
  }
  flags.format = "json";  // Nothing is displayed.
  run_engine(flags, book, ids, [&](const results::Result& part) { events.result(part); });
  events.on_step({.what = "releasing what the suite had used", .slow = true});
  return 0;
}

}  // namespace nodegauge::harness
