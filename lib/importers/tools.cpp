#include "importers/tools.hpp"

#include <algorithm>
#include <set>

#include "importers/wrapped.hpp"

namespace nodegauge::importers {
namespace {

/// A run without a figure for each host that was asked and is not among `found`.
std::vector<Draft> silent_hosts(const std::vector<Stream>& streams,
                                const std::vector<results::Result>& found) {
  if (found.empty()) return {};
  const auto short_name = [](const std::string& host) { return host.substr(0, host.find('.')); };
  std::set<std::string> answered;
  for (const results::Result& result : found) answered.insert(short_name(result.node.name));
  std::vector<Draft> drafts;
  for (const auto& [host, complaint] : host_complaints(streams)) {
    if (answered.contains(short_name(host))) continue;
    check_limit(drafts.size() + 1, most_runs, "runs");
    Draft& draft = drafts.emplace_back(found.front().origin.tool);
    draft.node().name = host;
    draft.end(CaseId("node"), Status::skipped, errors::no_output, complaint);
  }
  return drafts;
}

}  // namespace

std::vector<results::Result> import_text(std::string_view text, std::string_view file_name) {
  if (text.starts_with("\xff\xfe") || text.starts_with("\xfe\xff"))
    throw UsageError("it is in UTF-16; save it as UTF-8");
  if (is_wrapped(text))
    throw UsageError("its lines are wrapped, which splits figures; save the output with > FILE");
  const std::vector<Stream> streams = streams_of(text);
  std::vector<results::Result> found;
  std::size_t figures = 0;
  const auto keep = [&](Draft& draft) {
    figures += found.emplace_back(std::move(draft).finish()).rows.size();
    check_limit(found.size(), most_runs, "runs");
    check_limit(figures, most_figures, "figures");
  };
  for (Draft& draft : nccl_tests::read(streams, file_name)) keep(draft);
  const auto tasks =
      std::ranges::count_if(streams, [](const Stream& s) { return !s.label.empty(); });
  const bool has_nccl = !found.empty();
  for (const Stream& stream : streams) {
    std::vector<Draft> drafts;
    // A job's log often holds the output of several.
    for (const auto read : {nvidia_smi::read, nvbandwidth::read, fio::read, perftest::read})
      std::ranges::move(read(stream.text), std::back_inserter(drafts));
    if (drafts.empty() && !has_nccl) drafts = nvidia_smi::read_failure(stream.text);
    for (Draft& draft : drafts) {
      if (draft.node().name.empty()) draft.node().name = stream.host;
      if (tasks > 1 && !stream.label.empty()) draft.origin().task = stream.label;
      keep(draft);
    }
  }
  for (Draft& draft : silent_hosts(streams, found)) keep(draft);
  for (const Stream& stream : streams) {
    if (!found.empty()) break;
    if (const std::string why = refusal_for(stream.text); !why.empty()) throw UsageError(why);
  }
  return found;
}

}  // namespace nodegauge::importers
