#include "analysis/pairs.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <map>
#include <tuple>

#include "analysis/gaps.hpp"
#include "analysis/host_list.hpp"
#include "schema/errors.hpp"

namespace nodegauge::analysis {
namespace {

PairOutcome outcome_of(const CaseResult& gap) {
  if (gap.error() == errors::data_mismatch) return PairOutcome::wrong_data;
  return gap.status() == Status::timed_out || gap.error() == errors::stopped_short
             ? PairOutcome::stopped_short
             : PairOutcome::failed;
}

bool is_outdated(const Fleet& fleet, const Run& run, const std::string& peer) {
  if (!run.between_nodes()) return false;
  const FleetNode* other = fleet.find_node(peer);
  const Run* newest = other != nullptr ? other->with_others() : nullptr;
  return newest != nullptr && is_earlier(run, *newest);
}

std::optional<double> ratio_of(const PairTest& test) {
  if (!test.reading || test.reading->reference == Reference::none) return std::nullopt;
  return test.reading->ratio;
}

}  // namespace

std::string_view PairTest::peer_port() const {
  const std::string_view stated = figure.text(evidence::peer_port);
  return stated.empty() ? info->port : stated;
}

std::pair<std::string_view, std::string_view> PairTest::ends() const {
  return host_before(peer(), node) ? std::pair(peer(), node) : std::pair(node, peer());
}

std::string PairTest::describe() const {
  const std::string title = case_title(info->id.without(id_key::peer));
  const std::string where = one_way() ? fmt::format("{} from {} to {}", title, node, peer())
                                      : fmt::format("{} with {} and {}", title, node, peer());
  if (reading) {
    const std::string_view interface = figure.text(evidence::interface);
    return where + (interface.empty() ? "" : fmt::format(" over {}", interface)) +
           describe_loss(*reading).substr(case_title(info->id).size());
  }
  const char* verb = outcome == PairOutcome::wrong_data      ? "gave wrong data"
                     : outcome == PairOutcome::stopped_short ? "stopped short"
                                                             : "failed";
  return fmt::format("{} {}: {}", where, verb, why(figure));
}

std::vector<PairTest> pair_tests(const Fleet& fleet, std::size_t place,
                                 const std::vector<Assessment>& readings,
                                 const std::vector<CaseResult>& gaps) {
  const std::string& node = fleet.nodes[place].name;
  std::vector<PairTest> tests;
  tests.reserve(readings.size() + gaps.size());
  for (const Assessment& reading : readings) {
    tests.push_back({place, node, reading.info, reading.figure, reading,
                     reading.loss ? PairOutcome::slow : PairOutcome::good});
  }
  for (const CaseResult& gap : gaps)
    tests.push_back({place, node, &fleet.info(gap), gap, std::nullopt, outcome_of(gap)});
  std::erase_if(tests, [&](const PairTest& test) {
    return test.peer().empty() || is_outdated(fleet, test.figure.run(), test.info->peer);
  });
  return tests;
}

bool shows_more(const PairTest& first, const PairTest& second) {
  const auto weight = [](const PairTest& test) {
    return std::tuple(test.outcome, test.info->headline, ratio_of(test).has_value(),
                      -ratio_of(test).value_or(0));
  };
  return weight(first) > weight(second);
}

std::vector<NodePair> node_pairs(const std::vector<PairTest>& tests) {
  std::map<std::pair<std::string_view, std::string_view>, const PairTest*> leads;
  for (const PairTest& test : tests) {
    if (!test.reading && !test.bad()) continue;
    const PairTest*& lead = leads[test.ends()];
    if (lead == nullptr || shows_more(test, *lead)) lead = &test;
  }
  std::vector<NodePair> pairs;
  pairs.reserve(leads.size());
  for (const auto& [ends, lead] : leads) {
    pairs.push_back({std::string(ends.first), std::string(ends.second), lead->outcome,
                     ratio_of(*lead), lead->describe(),
                     std::string(lead->figure.text(evidence::first_try))});
  }
  return pairs;
}

}  // namespace nodegauge::analysis
