// A node or a part that gave no figure through no fault of its own. It is neither failed nor well.

#include <fmt/format.h>

#include <algorithm>
#include <map>

#include "analysis/attendance.hpp"
#include "analysis/causes/table.hpp"
#include "analysis/fleet_context.hpp"
#include "analysis/gaps.hpp"
#include "analysis/rule_context.hpp"
#include "base/job_limits.hpp"
#include "schema/errors.hpp"

namespace nodegauge::analysis {
namespace {

/// Under `ulimit -f`, scratch files are skipped as if the disk were full.
bool met_a_limit(const CaseResult& gap) {
  return gap.error() == errors::job_limit || names_a_limit(gap.reason());
}

bool is_limited(const CaseResult& gap) {
  return met_a_limit(gap) || gap.error() == errors::suspended;
}

std::string remedy_for(const CaseResult& gap) {
  const std::string_view error = gap.error();
  if (met_a_limit(gap)) return "Raise that limit, or ask for a larger job, and run it again.";
  if (error == errors::no_files)
    return "Check that the data is mounted on this node, and that you may read it.";
  if (error == errors::gpu_busy) return "Run it again when the GPU is free, or give --force.";
  if (error == errors::time_limit) return "Run it again with a longer --time-limit.";
  return {};
}

/// Whether there is a figure that `which` takes, and that is no older than `gap`.
template <class Select>
bool has_figure_since(const RuleContext& context, const CaseResult& gap, const Select& which) {
  const auto counts = [&](const CaseResult& figure) {
    return !is_earlier(figure.run(), gap.run()) && which(context.fleet.info(figure));
  };
  return std::ranges::any_of(context.readings, counts, &Assessment::figure) ||
         std::ranges::any_of(context.cached, counts);
}

void report_part(RuleContext& context, const Component& part, const Gaps& gaps,
                 std::string_view what, Severity severity = Severity::warn) {
  context.report({.component = part,
                  .severity = severity,
                  .evidence = fmt::format("{} gave no figure: {}.", what, why(gaps.front())),
                  .action = remedy_for(gaps.front()),
                  .cases = ids_of(gaps)});
}

template <class Select>
bool others_have(const RuleContext& context, const Select& which) {
  return std::ranges::any_of(context.table.series, which);
}

/// True if none of the node's GPUs was at the job's disposal, which is then reported.
bool find_no_gpu_left(RuleContext& context, const Gaps& skipped) {
  Gaps gaps;
  std::ranges::copy_if(skipped, std::back_inserter(gaps), [&](const CaseResult& gap) {
    if (gap.error() == errors::gpu_busy) return true;
    return (gap.error() == errors::no_gpu || gap.error() == errors::no_gpu_support) &&
           gpus_installed(gap.run()) > 0 &&
           others_have(context, [](const Series& series) { return series.info->gpu.has_value(); });
  });
  if (gaps.empty() || has_figure_since(context, gaps.front(),
                                       [](const CaseInfo& info) { return info.gpu.has_value(); }))
    return false;
  report_part(context, {}, gaps, "its GPUs");
  return true;
}

/// A part that the job does not have, or that gave no figure on any node, is only listed as not
/// checked. A GPU that others were using has a finding of its own.
void find_silent_parts(RuleContext& context, const Gaps& skipped) {
  const bool has_gpus = !find_no_gpu_left(context, skipped) && !context.gpus.empty();
  std::map<Component, Gaps> parts;
  for (const CaseResult& gap : skipped) {
    const CaseInfo& info = context.fleet.info(gap);
    if (gap.error() == errors::not_in_job || gap.error() == errors::unsupported ||
        gap.error() == errors::gpu_busy)
      continue;
    if (info.component.is(id_key::path) ||
        (has_gpus && info.component.is(id_key::gpu) && !info.other_gpu))
      parts[info.component].push_back(gap);
  }
  for (const auto& entry : parts) {
    const Component& part = entry.first;
    const CaseResult& first = entry.second.front();
    if (has_figure_since(context, first,
                         [&](const CaseInfo& info) { return info.component == part; }))
      continue;
    const auto is_alike = [&](const Series& series) {
      return series.info->component == part &&
             (series.type == context.node.type || part.is(id_key::path));
    };
    if (first.error() == errors::no_files || others_have(context, is_alike))
      report_part(context, part, entry.second, "it");
  }
}

std::string cases_words(const Gaps& gaps) {
  return gaps.size() > 1 ? fmt::format("{} cases", gaps.size()) : case_title(gaps.front().id());
}

void find_not_measured(RuleContext& context) {
  // These account for whatever is missing.
  if (std::ranges::any_of(context.findings, [](const Finding& finding) {
        return finding.severity == Severity::fail || finding.cause == cause::unfinished.id;
      }))
    return;
  Gaps skipped = take_gaps(context, [](const CaseResult& gap) {
    return gap.error() == errors::no_output ||
           (gap.run().source().empty() && gap.error() != errors::no_port);
  });
  // The newest first, and of those the ones whose reason says most.
  std::ranges::stable_sort(skipped, std::greater(), [&](const CaseResult& gap) {
    return std::tuple(gap.run().started_seconds, is_limited(gap),
                      gap.id().find('/') != std::string::npos);
  });

  const Run& newest = *context.node.runs.back();
  const bool nothing = skipped.empty() ? newest.source().empty() && context.readings.empty() &&
                                             context.cached.empty() && context.with_peers.empty()
                                       : !has_figure_since(context, skipped.front(),
                                                           [](const CaseInfo&) { return true; });
  // With no other node to hide among, that needs no finding unless it has a remedy.
  if (nothing && context.fleet.nodes.size() == 1 &&
      (skipped.empty() ||
       !(is_limited(skipped.front()) || skipped.front().error() == errors::no_files)))
    return;
  if (nothing) {
    return context.report({.evidence = fmt::format(
                               "nothing was measured: {}.",
                               skipped.empty() ? "its result has no figure" : why(skipped.front())),
                           .action = skipped.empty() ? "" : remedy_for(skipped.front())});
  }
  Gaps limited;
  std::ranges::copy_if(skipped, std::back_inserter(limited), is_limited);
  if (!limited.empty()) {
    report_part(context, {}, limited, cases_words(limited));
  }
  std::erase_if(skipped, is_limited);
  const std::size_t before = context.findings.size();
  find_silent_parts(context, skipped);
  std::erase_if(skipped, [](const CaseResult& gap) { return gap.error() != errors::bad_rate; });
  if (!skipped.empty() && context.findings.size() == before)
    report_part(context, component_of(context.fleet, skipped), skipped, cases_words(skipped),
                Severity::info);
}

void find_left_out(FleetContext& context) {
  for (const auto& [node, reason] : context.fleet.runs.left_out) {
    if (context.fleet.find_node(node) == nullptr)
      context.findings.push_back(left_out_finding(node, reason));
  }
}

}  // namespace

const Cause cause::not_measured{
    .id = "not_measured",
    .area = area::any,
    .remedy = "Remove that cause and measure it again. Until then nothing is known of it.",
    .rule = find_not_measured,
    .fleet_rule = find_left_out,
    .certain = true,
    .spoils_advice = false};

}  // namespace nodegauge::analysis
