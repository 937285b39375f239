#include <fmt/format.h>

#include <algorithm>
#include <optional>

#include "base/activity.hpp"
#include "base/errors.hpp"
#include "base/files.hpp"
#include "base/json.hpp"
#include "base/text.hpp"
#include "harness/engine.hpp"
#include "harness/modes.hpp"
#include "measure/session_state.hpp"
#include "results/output_file.hpp"

namespace nodegauge::harness {
namespace {

class NoticePrinter : public Listener {
 public:
  NoticePrinter() { set_listener(this); }
  ~NoticePrinter() override { set_listener(nullptr); }
  void on_step(const Step& /*step*/) override {}
  void on_notice(std::string_view text) override { fmt::print(stderr, "{}\n", printable(text)); }
};

/// Plans the suites, puts the selected cases into `book`, and returns their ids.
std::vector<std::string> select(CaseBook& book, const Suites& suites, const Node& node,
                                const suites::Options& options, const std::string& filter,
                                bool only_before_driver) {
  std::vector<std::string> ids;
  for (const suites::Suite* suite : suites) {
    if (suite->needs_gpu && node.gpus.empty()) continue;
    for (const suites::Group& group : suite->plan(node, options)) {
      if (only_before_driver && !group.before_driver) continue;
      const auto wanted = filter_ids(group.ids, filter);
      book.add(group, wanted);
      ids.insert(ids.end(), wanted.begin(), wanted.end());
    }
  }
  return ids;
}

Node describe(Session& session, CaseBook& book, const Suites& suites,
              const suites::Options& options, const BenchmarkFlags& flags) {
  Node node = session.state().host();
  if (std::ranges::any_of(suites, &suites::Suite::uses_paths)) {
    for (const auto& path : measured_paths(options.storage)) {
      suites::add_mount(node, describe_path(path));
    }
  }
  if (!flags.list) {
    for (const auto& id : select(book, suites, node, options, flags.filter, true)) book.figures(id);
  }
  // Even a suite that uses no GPU records them: a node's type depends on their model.
  Node whole = session.node();
  whole.mounts = std::move(node.mounts);
  whole.type = options.node_type;
  suites::check_gpu_selection(whole, options);
  return whole;
}

bool has_failed(const results::CaseRecord& entry) {
  return entry.status == Status::failed || entry.status == Status::timed_out;
}

}  // namespace

int run_alone(const Suites& suites, const suites::Options& options, const BenchmarkFlags& flags) {
  filter_ids({}, flags.filter);
  if (!flags.list) results::require_output("--benchmark_out", flags.out, results::Output::result);
  const NoticePrinter printer;
  results::Result result = results::start_result(to_string(options.profile));
  const bool to_file = !flags.out.empty() && flags.out_format == "json" && !flags.list;
  {
    Session session({.force = options.force});
    suites::prepare_session(session, options);
    CaseBook book(session, flags.repetitions, [](const auto&) {}, false);
    result.node = describe(session, book, suites, options, flags);
    if (!flags.list) result.health = session.state().health_before();
    for (const suites::Suite* suite : suites) {
      if (!suite->needs_gpu || !result.node.gpus.empty()) continue;
      const auto& [error, reason] = result.node.no_gpus;
      result.record({suite->name, Status::skipped, {}, error, reason});
      fmt::print(stderr, "{} skipped: {}\n", suite->name, printable(reason));
    }

    const auto ids = select(book, suites, result.node, options, flags.filter, false);
    // A stream gets the file only once, at the end.
    const bool as_it_goes = to_file && !is_stream(flags.out);
    const std::size_t selected = run_engine(flags, book, ids, [&](const results::Result& part) {
      result.merge(part);
      result.health.merge({.xids = session.state().take_xids()});
      try {
        if (as_it_goes) replace_file(flags.out, to_json(to_value(result)));
      } catch (const Error& error) {  // The last attempt, below, decides.
        fmt::print(stderr, "{}\n", printable(error.what()));
      }
    });
    if (!flags.list) result.health.merge(session.state().health_after());
    if (selected == 0 && result.cases.empty()) {
      throw UsageError(fmt::format("--benchmark_filter: no case matches '{}'", flags.filter));
    }
  }
  if (flags.list) return 0;

  result.complete = interruption() == 0;
  const std::string json = to_json(to_value(result));
  if (flags.format == "json") fmt::print("{}", json);
  if (to_file) replace_file(flags.out, json);
  return std::ranges::any_of(result.cases, has_failed) ? 1 : 0;
}

}  // namespace nodegauge::harness
