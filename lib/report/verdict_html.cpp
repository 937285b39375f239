#include "report/verdict_html.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <map>
#include <ranges>
#include <tuple>

#include "analysis/host_list.hpp"
#include "report/batches.hpp"
#include "report/exclusion.hpp"
#include "report/node_states.hpp"
#include "report/overview.hpp"
#include "report/page.hpp"
#include "report/screen.hpp"

namespace nodegauge::report {
namespace {

// These keep a page under 5 MB for 10,000 nodes, however many of them are sick.
constexpr std::size_t most_bytes_of_findings = 1'200'000;
constexpr std::size_t most_cases = 12;
constexpr std::size_t most_unchecked = 20;
constexpr std::size_t most_bytes_of_hosts = 400;

std::string_view tone_of(const Finding& finding) {
  return is_unmeasured(state_by(finding)) ? "plain" : analysis::to_string(finding.severity);
}

std::string badge(const Finding& finding) {
  return fmt::format(R"(<span class="badge {}">{}</span>)", tone_of(finding),
                     is_unmeasured(state_by(finding)) ? "not measured" : tone_of(finding));
}

std::string status_badge(const Finding& finding) {
  return finding.status.empty()
             ? ""
             : fmt::format(R"( <span class="badge plain">{}</span>)", html_text(finding.status));
}

std::string reference_line(const Finding& finding) {
  return finding.reference.empty()
             ? ""
             : "<p><b>Reference:</b> " + html_with_code(finding.reference) + "</p>";
}

std::string card(const Finding& finding) {
  std::string html = fmt::format(
      R"(<div class="card {}"><p>{} <b>{}</b> {} <code>{}</code>{} <span class="muted">{} {}</span></p><p><b>Evidence:</b> {} {}</p>{}<p><b>What to do:</b> {}</p>)",
      tone_of(finding), badge(finding) + status_badge(finding), html_text(finding.node),
      finding.component == "node" ? "" : html_text(finding.component), html_text(finding.cause),
      finding.ratio ? " at " + analysis::percent(*finding.ratio) + " of the expected speed" : "",
      html_text(finding.pci), html_text(finding.uuid), html_with_code(finding.evidence),
      html_with_code(finding.history), reference_line(finding), html_with_code(finding.action));
  if (!finding.cases.empty()) {
    html += fmt::format(R"(<details><summary class="muted">{}</summary><pre>)",
                        counted(finding.cases.size(), "case"));
    for (std::size_t i = 0; i < std::min(finding.cases.size(), most_cases); ++i) {
      html += html_text(finding.cases[i]) + "\n";
    }
    html += finding.cases.size() > most_cases ? "...</pre></details>" : "</pre></details>";
  }
  return html + "</div>\n";
}

std::string finding_row(const Finding& finding, const Finding& worst) {
  return fmt::format(
      R"(<tr><td>{}</td><td>{}</td><td>{}</td><td class="number">{}</td><td class="words">{} {}{}</td></tr>)"
      "\n",
      html_text(finding.node), html_text(finding.component), badge(finding) + status_badge(finding),
      finding.ratio ? analysis::percent(*finding.ratio) : "", html_with_code(finding.evidence),
      html_with_code(finding.history),
      finding.action == worst.action ? "" : " " + html_with_code(finding.action));
}

/// Several findings of one cause: the worst in words, and all in a table of at most `room` bytes.
std::string batch_card(const Batch& batch, std::size_t room) {
  constexpr std::size_t most_open_rows = 3;
  const Finding& worst = *batch.front();
  const std::vector<std::string> nodes = nodes_of(batch);
  std::string rows;
  std::size_t listed = 0;
  std::map<std::string_view, int> statuses;
  for (const Finding* finding : batch) {
    if (!finding->status.empty()) ++statuses[finding->status];
    if (rows.size() > room) continue;
    rows += finding_row(*finding, worst);
    ++listed;
  }
  std::string badges = badge(worst);
  for (const auto& [status, count] : statuses)
    badges += fmt::format(R"( <span class="badge plain">{} {}</span>)", count, html_text(status));
  return fmt::format(
      R"(<div class="card {}"><p>{} <code>{}</code> on <b>{}</b>: {}</p><p><b>The worst, {}{}:</b> {} {}</p>{}<p><b>What to do:</b> {}</p><details{}><summary class="muted">{}</summary><div class="scroll tall"><table class="sortable wide"><thead><tr><th>Node</th><th>Part</th><th>Result</th><th class="number">Speed</th><th>Evidence</th></tr></thead><tbody>{}</tbody></table></div>{}</details></div>)"
      "\n",
      tone_of(worst), badges, html_text(worst.cause), counted(nodes.size(), "node"),
      html_text(fitted(analysis::fold_hosts(nodes), most_bytes_of_hosts)), html_text(worst.node),
      worst.component == "node" ? "" : " " + html_text(worst.component),
      html_with_code(worst.evidence), html_with_code(worst.history), reference_line(worst),
      html_with_code(worst.action), batch.size() <= most_open_rows ? " open" : "",
      counted(batch.size(), "finding"), rows,
      listed < batch.size() ? "<p>These are the worst; <code>--format csv</code> has all.</p>"
                            : "");
}

std::string fixed_list(const std::vector<Finding>& fixed) {
  constexpr std::size_t most_fixed = 200;
  if (fixed.empty()) return {};
  std::string rows;
  for (const Finding& finding : fixed | std::views::take(most_fixed)) {
    rows += fmt::format("<tr><td>{}</td><td>{}</td><td><code>{}</code></td><td>{}</td></tr>\n",
                        html_text(finding.node), html_text(finding.component),
                        html_text(finding.cause), html_with_code(finding.history));
  }
  return fmt::format(
      R"(<details class="card good"{}><summary><span class="badge">fixed</span> {} of the runs before</summary><div class="scroll"><table>{}</table></div></details>)",
      fixed.size() <= most_cases ? " open" : "", counted(fixed.size(), "finding"), rows);
}

}  // namespace

std::string findings_section(const Verdict& verdict) {
  std::string html = R"(<h2 id="findings">Findings</h2>)";
  if (verdict.findings.empty()) html += "<p>None.</p>";
  if (node_states(verdict).size() == 1) {
    // The page of one node goes to its provider, who needs each card's address and UUID.
    for (const Finding& finding : verdict.findings) html += card(finding);
  } else {
    const std::vector<Batch> batches = batches_of(verdict.findings, Likeness::cause);
    for (const Batch& batch : batches)
      html += batch.size() == 1 ? card(*batch.front())
                                : batch_card(batch, most_bytes_of_findings / batches.size());
  }
  if (const Exclusion exclusion = exclusion_for(verdict);
      !exclusion.hosts().empty() && (verdict.dates.size() > 1 || !exclusion.for_paths.empty())) {
    html += fmt::format("<p>{}: <code>--exclude={}</code></p>", html_text(exclusion.purpose()),
                        html_text(exclusion.hosts()));
  }
  html += fixed_list(verdict.fixed);
  constexpr std::size_t most_unread = 200;
  for (std::size_t i = 0; i < std::min(verdict.unread.size(), most_unread); ++i) {
    html +=
        fmt::format(R"(<p class="muted">Not read in full: {}: {}</p>)",
                    html_text(verdict.unread[i].file), html_with_code(verdict.unread[i].reason));
  }
  if (verdict.unread.size() > most_unread) {
    html += fmt::format(R"(<p class="muted">And {} more such files.</p>)",
                        verdict.unread.size() - most_unread);
  }
  return html;
}

std::string unchecked_section(const Verdict& verdict) {
  if (verdict.unchecked.empty()) return {};
  std::string html = R"(<h2 id="unchecked">Not checked</h2><ul>)";
  for (std::size_t i = 0; i < std::min(verdict.unchecked.size(), most_unchecked); ++i) {
    const Unchecked& entry = verdict.unchecked[i];
    const std::string nodes = fitted(unchecked_nodes(verdict, entry), most_bytes_of_hosts);
    html += fmt::format(R"(<li>{}: <span class="muted">{}</span> {}</li>)", html_text(entry.what),
                        html_with_code(entry.reason),
                        nodes.empty() ? "" : "(" + html_text(nodes) + ")");
  }
  if (verdict.unchecked.size() > most_unchecked) {
    html += fmt::format("<li><code>--format json</code> has {} more.</li>",
                        verdict.unchecked.size() - most_unchecked);
  }
  return html + "</ul>\n";
}

}  // namespace nodegauge::report
