#include "results/result.hpp"

#include <algorithm>
#include <utility>

#include <nodegauge/version.hpp>

#include "base/clock.hpp"
#include "base/errors.hpp"
#include "base/random.hpp"
#include "results/node_json.hpp"

namespace nodegauge::results {
namespace {

Value to_value(const CaseRecord& entry) {
  Facts facts{{"status", to_string(entry.status)}, {"method", entry.method}};
  if (!entry.error.empty()) facts.set("error", entry.error);
  if (!entry.reason.empty()) facts.set("reason", entry.reason);
  if (!entry.params.empty()) facts.set("params", entry.params);
  if (!entry.evidence.empty()) facts.set("evidence", entry.evidence);
  return facts;
}

}  // namespace

Value to_value(const Node& node) { return RecordWriter::write(node); }

Node node_from(const Value& value) { return record_from<Node>(value); }

const CaseRecord* Result::find(std::string_view id) const {
  const auto found = std::ranges::find(cases, id, &CaseRecord::id);
  return found == cases.end() ? nullptr : &*found;
}

void Result::record(CaseRecord entry) {
  const auto found = std::ranges::find(cases, entry.id, &CaseRecord::id);
  if (found == cases.end()) {
    cases.push_back(std::move(entry));
  } else {
    *found = std::move(entry);
  }
}

void Result::merge(const Result& part) {
  for (const CaseRecord& entry : part.cases) record(entry);
  rows.insert(rows.end(), part.rows.begin(), part.rows.end());
  health.merge(part.health);
  if (context.empty() && !part.rows.empty()) context = part.context;
}

Result start_result(std::string_view profile) {
  return {.version = std::string(version()),
          .profile = std::string(profile),
          .run_id = random_hex(6),
          .started = utc_now()};
}

Value to_value(const Result& result) {
  std::vector<Facts::Entry> cases;
  cases.reserve(result.cases.size());
  for (const CaseRecord& entry : result.cases) cases.emplace_back(entry.id, to_value(entry));

  Facts ours{{"format", result_format}, {"version", result.version}, {"profile", result.profile},
             {"run_id", result.run_id}, {"started", result.started}, {"complete", result.complete}};
  if (!result.origin.tool.empty()) ours.set("origin", RecordWriter::write(result.origin));
  ours.set("node", to_value(result.node));
  ours.set("health", RecordWriter::write(result.health));
  ours.set("cases", Facts(std::move(cases)));

  // Google Benchmark's tools expect these, even from a run in which no suite got to start.
  Facts context{{"date", result.started}, {"host_name", result.node.name}};
  context.merge(result.context);

  Facts document;
  document.set("nodegauge", std::move(ours));
  document.set("context", std::move(context));
  document.set("benchmarks", result.rows);
  return document;
}

CaseRecord case_from(std::string id, const Value& value) {
  CaseRecord entry{
      .id = std::move(id),
      // A status from a later release is at least not a figure.
      .status = parse_status(value["status"].text().value_or("ok")).value_or(Status::skipped),
      .error = value["error"].text().value_or(""),
      .reason = value["reason"].text().value_or(""),
      .params = value["params"].facts(),
      .evidence = value["evidence"].facts()};
  if (const auto method = value["method"].integer()) entry.method = static_cast<int>(*method);
  return entry;
}

Result result_from(const Value& document) {
  const Value& ours = document["nodegauge"];
  Result result{.version = ours["version"].text().value_or(""),
                .profile = ours["profile"].text().value_or(""),
                .run_id = ours["run_id"].text().value_or(""),
                .started = ours["started"].text().value_or(""),
                .complete = ours["complete"].flag().value_or(false),
                .node = node_from(ours["node"]),
                .health = record_from<Health>(ours["health"]),
                .context = document["context"].facts(),
                .origin = record_from<Origin>(ours["origin"])};
  for (const auto& [id, entry] : ours["cases"].facts().entries()) {
    result.cases.push_back(case_from(id, entry));
  }
  for (const Value& row : document["benchmarks"].list()) result.rows.push_back(row.facts());
  return result;
}

}  // namespace nodegauge::results
