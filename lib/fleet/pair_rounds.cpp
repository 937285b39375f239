#include "fleet/pair_rounds.hpp"

#include <algorithm>

#include "analysis/host_list.hpp"
#include "results/rows.hpp"

namespace nodegauge::fleet {
namespace {

/// Removes the cases with that peer or, if it is empty, those without any.
void forget(results::Result& result, std::string_view peer) {
  const auto has_it = [&](const std::string& id) {
    return CaseId(id)[id_key::peer].value_or("") == peer;
  };
  std::erase_if(result.cases, [&](const results::CaseRecord& entry) { return has_it(entry.id); });
  std::erase_if(result.rows,
                [&](const Facts& row) { return has_it(row["name"].text().value_or("")); });
}

}  // namespace

PairRounds::PairRounds(std::vector<results::Result> results, Save save) : save_(std::move(save)) {
  for (results::Result& result : results) {
    const std::string node = nodes_.emplace_back(result.node.name);
    results_.emplace(node, std::move(result));
  }
  std::ranges::sort(nodes_, analysis::host_before);
  for (auto& [node, result] : results_) {
    for (const results::CaseRecord& entry : result.cases) {
      const std::string peer(CaseId(entry.id)[id_key::peer].value_or(""));
      if (results_.contains(peer) && entry.status != Status::skipped)
        standing_.met[pair_of(node, peer)].final = result.complete;
    }
    resumed_ |= !result.cases.empty();
    result.complete = true;  // For judging between the rounds.
  }
}

analysis::Comparison PairRounds::judge() const {
  std::vector<results::Result> all;
  all.reserve(results_.size());
  for (const auto& [node, result] : results_) all.push_back(result);
  return analysis::compare(results::runs_from(all));
}

void PairRounds::update_standing() {
  const analysis::Comparison comparison = judge();
  for (auto& [pair, meeting] : standing_.met) meeting.fault.clear();
  for (const analysis::NodePair& pair : comparison.pairs) {
    const auto found = standing_.met.find({pair.first, pair.second});
    if (found == standing_.met.end()) continue;
    if (pair.outcome != analysis::PairOutcome::good) found->second.fault = pair.summary;
    // No second try can undo wrong data.
    found->second.final |= pair.outcome == analysis::PairOutcome::wrong_data;
  }
  standing_.blamed.clear();
  for (const Finding& finding : comparison.verdict.findings) {
    const auto has_a_peer = [](const std::string& id) {
      return CaseId(id)[id_key::peer].has_value();
    };
    if (finding.peer.empty() && std::ranges::any_of(finding.cases, has_a_peer))
      standing_.blamed.insert(finding.node);
  }
}

void PairRounds::add(const NodeCase& entry) {
  const Measurement& measured = entry.result;
  results::CaseRecord record{entry.id.text(), measured.status,  1, measured.error, measured.reason,
                             measured.params, measured.evidence};
  results::Result& result = results_.at(entry.node);
  if (const auto seconds = measured.median_seconds(); measured.ok() && seconds) {
    // Without their spread, which would excuse a loss: a bad link is often an unsteady one.
    evidence::samples.set(record.evidence, measured.seconds.size());
    const results::Sample sample{measured.work / *seconds, 0, *seconds};
    results::add_rows(result.rows, record.id, {&sample, 1});
  }
  result.record(std::move(record));
}

void PairRounds::save_unfinished(const std::string& node) {
  results::Result& result = results_.at(node);
  result.complete = false;
  save_(result);
  result.complete = true;
}

void PairRounds::measure_round(const std::vector<Pair>& round, const Measure& measure) {
  std::vector<NodeCase> cases = measure(round);
  for (const Pair& pair : round) {
    const auto [meeting, is_new] = standing_.met.try_emplace(pair);
    meeting->second.final = !is_new;
    if (is_new && !resumed_) continue;
    forget(results_.at(pair.first), pair.second);
    forget(results_.at(pair.second), pair.first);
  }
  for (NodeCase& entry : cases) {
    const Pair pair = pair_of(entry.node, std::string(entry.id[id_key::peer].value()));
    if (const std::string& fault = standing_.met.at(pair).fault; !fault.empty())
      evidence::first_try.set(entry.result.evidence, fault);
    add(entry);
  }
  for (const auto& [first, second] : round) {
    save_unfinished(first);
    save_unfinished(second);
  }
}

int PairRounds::run(bool all_pairs, const Measure& measure) {
  int rounds = 0;
  if (all_pairs) {
    for (std::vector<Pair>& round : all_rounds(nodes_)) {
      std::erase_if(round, [&](const Pair& pair) { return standing_.met.contains(pair); });
      if (round.empty()) continue;
      measure_round(round, measure);
      ++rounds;
    }
  }
  for (const int last = rounds + most_rounds; rounds < last; ++rounds) {
    if (!standing_.met.empty()) update_standing();
    const std::vector<Pair> round = next_round(nodes_, standing_);
    if (round.empty()) break;
    measure_round(round, measure);
  }
  return rounds;
}

void PairRounds::replace_whole(const NodeCase& whole) {
  for (auto& [node, result] : results_) forget(result, "");
  add(whole);
}

void PairRounds::finish() {
  for (const auto& [node, result] : results_) save_(result);
}

}  // namespace nodegauge::fleet
