#include "importers/tools.hpp"

#include <algorithm>

namespace nodegauge::importers {

std::vector<results::Result> import_text(std::string_view text, std::string_view file_name) {
  if (text.starts_with("\xff\xfe") || text.starts_with("\xfe\xff"))
    throw UsageError("it is in UTF-16; save it as UTF-8");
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
  for (const Stream& stream : streams) {
    if (!found.empty()) break;
    if (const std::string why = refusal_for(stream.text); !why.empty()) throw UsageError(why);
  }
  return found;
}

}  // namespace nodegauge::importers
