#include <algorithm>

#include "harness/engine.hpp"
#include "harness/modes.hpp"
#include "harness/xid_relay.hpp"
#include "measure/session_state.hpp"
#include "results/events.hpp"

namespace nodegauge::harness {
namespace {

void run_own(const std::vector<std::string>& names, const CaseBook& book,
             results::EventWriter& events) {
  for (const std::string& name : names) {
    const std::string id = CaseId::of_run(name).text();
    events.begin({id});
    begin_step("running " + name);
    results::Result whole;
    run_own_benchmark(name, book, [&](const results::Result& part) { whole.merge(part); });
    if (whole.cases.empty() && !whole.rows.empty()) whole.record({.id = id});
    events.result(whole);
  }
}

}  // namespace

int run_supervised(const Suites& suites, const suites::Options& options, BenchmarkFlags flags) {
  results::EventWriter events;
  const results::Assignment& assignment = events.assignment();
  if (assignment.clean_up) {
    for (const suites::Suite* suite : suites) {
      if (suite->clean_up != nullptr) suite->clean_up(assignment.node, options);
    }
    return 0;
  }

  Session session({.force = options.force});
  suites::prepare_session(session, options);
  session.state().expect(assignment.node.gpus);
  CaseBook book(session, flags.repetitions, [&](const auto& ids) { events.begin(ids); }, true);
  if (flags.list) events.listing(list_own_benchmarks(book));
  run_own(assignment.benchmarks, book, events);
  if (flags.list || !assignment.benchmarks.empty()) return 0;

  std::vector<std::string> ids;
  for (const suites::Suite* suite : suites) {
    for (const suites::Group& group : suite->plan(assignment.node, options)) {
      book.add(group, assignment.ids);
      std::ranges::copy_if(group.ids, std::back_inserter(ids),
                           [&](const std::string& id) { return book.holds(id); });
    }
  }
  flags.format = "json";  // Nothing is displayed.
  const XidRelay relay(session.state(), events);
  run_engine(flags, book, ids, [&](const results::Result& part) { events.result(part); });
  if (session.state().has_opened_driver()) {
    events.on_step({.what = "asking NVML for the GPUs' state", .slow = true});
    events.health(session.state().health_after());
  }
  events.on_step({.what = "releasing what the suite had used", .slow = true});
  return 0;
}

}  // namespace nodegauge::harness
