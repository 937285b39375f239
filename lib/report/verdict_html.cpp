#include "report/verdict_html.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <map>
#include <ranges>
#include <tuple>

#include "analysis/host_list.hpp"
#include "report/exclusion.hpp"
#include "report/overview.hpp"
#include "report/page.hpp"
#include "report/screen.hpp"

namespace nodegauge::report {
namespace {

// These keep a page under 5 MB for 10,000 nodes, however many of them are sick.
constexpr std::size_t most_cards = 20;
constexpr std::size_t most_bytes_of_findings = 1'200'000;
constexpr std::size_t most_cases = 12;
constexpr std::size_t most_unchecked = 20;
constexpr std::size_t most_bytes_of_hosts = 400;

std::string badge(Severity severity) {
  return fmt::format(R"(<span class="badge {0}">{0}</span>)", analysis::to_string(severity));
}

std::string status_badge(const Finding& finding) {
  return finding.status.empty()
             ? ""
             : fmt::format(R"( <span class="badge plain">{}</span>)", html_text(finding.status));
}

std::string card(const Finding& finding) {
  std::string html = fmt::format(
      R"(<div class="card {}"><p>{} <b>{}</b> {} <code>{}</code>{} <span class="muted">{} {}</span></p><p><b>Evidence:</b> {} {}</p>{}<p><b>What to do:</b> {}</p>)",
      analysis::to_string(finding.severity), badge(finding.severity) + status_badge(finding),
      html_text(finding.node), finding.component == "node" ? "" : html_text(finding.component),
      html_text(finding.cause),
      finding.ratio ? " at " + analysis::percent(*finding.ratio) + " of the expected speed" : "",
      html_text(finding.pci), html_text(finding.uuid), html_text(finding.evidence),
      html_text(finding.history),
      finding.reference.empty() ? ""
                                : "<p><b>Reference:</b> " + html_text(finding.reference) + "</p>",
      html_with_code(finding.action));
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

std::string fixed_list(const std::vector<Finding>& fixed) {
  constexpr std::size_t most_fixed = 200;
  if (fixed.empty()) return {};
  std::string rows;
  for (const Finding& finding : fixed | std::views::take(most_fixed)) {
    rows += fmt::format("<tr><td>{}</td><td>{}</td><td><code>{}</code></td><td>{}</td></tr>\n",
                        html_text(finding.node), html_text(finding.component),
                        html_text(finding.cause), html_text(finding.history));
  }
  return fmt::format(
      R"(<details class="card good"{}><summary><span class="badge">fixed</span> {} of the runs before</summary><div class="scroll"><table>{}</table></div></details>)",
      fixed.size() <= most_cases ? " open" : "", counted(fixed.size(), "finding"), rows);
}

}  // namespace

std::string findings_section(const Verdict& verdict) {
  std::string html = R"(<h2 id="findings">Findings</h2>)";
  if (verdict.findings.empty()) html += "<p>None.</p>";
  std::map<std::tuple<Severity, std::string, std::string>, std::vector<const Finding*>,
           std::greater<>>
      rest;
  for (std::size_t i = 0; i < verdict.findings.size(); ++i) {
    const Finding& finding = verdict.findings[i];
    if (i < most_cards) {
      html += card(finding);
    } else {
      rest[{finding.severity, finding.cause, finding.status}].push_back(&finding);
    }
  }
  for (const auto& [kind, findings] : rest) {
    const Finding& first = *findings.front();
    std::vector<std::string> nodes;
    std::string rows;
    std::size_t listed = 0;
    for (const Finding* finding : findings) {
      nodes.push_back(finding->node);
      if (rows.size() > most_bytes_of_findings / rest.size()) continue;
      ++listed;
      rows += fmt::format(
          "<tr><td>{}</td><td>{}</td><td>{} {}{}</td></tr>\n", html_text(finding->node),
          html_text(finding->component), html_text(finding->evidence), html_text(finding->history),
          finding->reference.empty() ? "" : " Reference: " + html_text(finding->reference));
    }
    html += fmt::format(
        R"(<details class="card {}"><summary>{} {} more of <code>{}</code></summary><p>{}</p><p><b>What to do:</b> {}</p><table>{}</table>{}</details>)",
        analysis::to_string(first.severity), badge(first.severity) + status_badge(first),
        findings.size(), html_text(first.cause), html_text(analysis::fold_hosts(nodes)),
        html_with_code(first.action), rows,
        listed < findings.size() ? "<p>These are the worst; <code>--format csv</code> has all.</p>"
                                 : "");
  }
  if (const Exclusion exclusion = exclusion_for(verdict);
      !exclusion.hosts().empty() && (verdict.dates.size() > 1 || !exclusion.for_paths.empty())) {
    html += fmt::format("<p>{}: <code>--exclude={}</code></p>", html_text(exclusion.purpose()),
                        html_text(exclusion.hosts()));
  }
  html += fixed_list(verdict.fixed);
  constexpr std::size_t most_unread = 200;
  for (std::size_t i = 0; i < std::min(verdict.unread.size(), most_unread); ++i) {
    html += fmt::format(R"(<p class="muted">Not read in full: {}: {}</p>)",
                        html_text(verdict.unread[i].file), html_text(verdict.unread[i].reason));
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
    html += fmt::format(R"(<li>{}: <span class="muted">{}</span> {}</li>)", html_text(entry.what),
                        html_with_code(entry.reason),
                        html_text(fitted(unchecked_nodes(verdict, entry), most_bytes_of_hosts)));
  }
  if (verdict.unchecked.size() > most_unchecked) {
    html += fmt::format("<li><code>--format json</code> has {} more.</li>",
                        verdict.unchecked.size() - most_unchecked);
  }
  return html + "</ul>\n";
}

}  // namespace nodegauge::report
