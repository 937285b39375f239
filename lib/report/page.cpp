#include "report/page.hpp"

#include <fmt/format.h>

#include "base/text.hpp"
#include "report/table_script.hpp"

namespace nodegauge::report {
namespace {

constexpr std::string_view style_sheet = R"css(
:root { color-scheme: light dark; --page: #fff; --box: #f6f7f9; --text: #1b1f24; --muted: #59626d;
  --rule: #d5dae0; --fail: #b42318; --warn: #8a5a00; --info: #175cd3; --good: #1a7240;
  --h0: #dfeee4; --h1: #f7eec5; --h2: #f6c77e; --h3: #ee8f7c; --shade: 23, 92, 211;
  --s0: #175cd3; --s1: #c4500a; --s2: #1a7240; --s3: #8e44ad; --s4: #0e7c86; --s5: #b42363; }
@media screen and (prefers-color-scheme: dark) {
  :root { --page: #14171b; --box: #1d2228; --text: #e6e9ed; --muted: #9ba5b1; --rule: #39414b;
    --fail: #ff8a7a; --warn: #f0b849; --info: #7db1ff; --good: #62c98d;
    --h0: #1f3529; --h1: #4a4520; --h2: #7a5316; --h3: #9c3426; --shade: 70, 130, 230;
    --s0: #7db1ff; --s1: #ffa05c; --s2: #62c98d; --s3: #cf9bea; --s4: #55ccd6; --s5: #ff8fbd; } }
* { box-sizing: border-box; }
body { margin: 0 auto; max-width: 1200px; padding: 20px 24px 48px; background: var(--page);
  color: var(--text); font: 15px/1.45 system-ui, sans-serif; overflow-wrap: anywhere; }
h1 { font-size: 24px; margin: 0 0 4px; } h2 { font-size: 18px; margin: 28px 0 8px; }
h3 { font-size: 15px; margin: 16px 0 6px; } p { margin: 4px 0; } a { color: var(--info); }
nav a { margin-right: 14px; white-space: nowrap; } summary { cursor: pointer; }
code, pre { font: 13px ui-monospace, monospace; } pre { white-space: pre-wrap; }
.fail { --tone: var(--fail); } .warn { --tone: var(--warn); }
.info { --tone: var(--info); } .good { --tone: var(--good); }
.muted { color: var(--muted); } .plain { --tone: var(--muted); }
.badge { color: var(--page); background: var(--tone); border-radius: 4px; padding: 1px 7px;
  font-size: 12px; font-weight: 700; text-transform: uppercase; }
.card { background: var(--box); border-left: 4px solid var(--tone, var(--rule)); border-radius: 4px;
  margin: 8px 0; padding: 8px 12px; break-inside: avoid; }
.grid { display: grid; gap: 12px; grid-template-columns: repeat(auto-fill, minmax(min(360px, 100%), 1fr)); }
.scroll { overflow-x: auto; }
table { border-collapse: collapse; font-size: 13px; font-variant-numeric: tabular-nums; overflow-wrap: normal; }
th, td { padding: 3px 10px; text-align: left; border-bottom: 1px solid var(--rule); }
tbody th { font-weight: 400; } .number { text-align: right; white-space: nowrap; }
.heat td { border: 1px solid var(--page); text-align: center; padding: 2px 4px; min-width: 34px; font-size: 12px; }
.heat th { border: 0; white-space: nowrap; padding: 2px 6px; }
.turned th { writing-mode: vertical-rl; transform: rotate(180deg); font-weight: 400; vertical-align: middle;
  white-space: normal; height: 150px; line-height: 1.1; }
.matrix .turned th { height: auto; white-space: nowrap; } .matrix td { background-clip: padding-box; }
.matrix td:empty { background: var(--box); } .matrix td.self { background: var(--rule); }
.wide { width: 100%; } .medians th, .heat .state, .sortable .badge { white-space: nowrap; } .gap { background: var(--rule); }
.tall { max-height: 80vh; } .tall thead th { position: sticky; top: 0; background: var(--page); z-index: 1; }
.sortable .words { overflow-wrap: anywhere; min-width: 20em; } .card td { vertical-align: top; }
.card .sortable td:not(.words) { white-space: nowrap; }
th[tabindex] { cursor: pointer; } th[aria-sort] { color: var(--info); font-weight: 700; }
input { font: inherit; margin: 4px 0; padding: 2px 8px; width: 16em; max-width: 100%; }
.h0 { background: var(--h0); } .h1 { background: var(--h1); }
.h2 { background: var(--h2); } .h3 { background: var(--h3); }
figure { margin: 0; padding: 8px 10px; background: var(--box); border-radius: 4px; min-width: 0; break-inside: avoid; }
figcaption { font-size: 13px; font-weight: 600; }
svg { width: 100%; height: auto; display: block; } svg text { fill: var(--muted); font-size: 11px; }
.axis { stroke: var(--rule); } .when { stroke: var(--muted); stroke-dasharray: 2 3; } .bar { fill: var(--s0); } .mark { fill: var(--tone); stroke: var(--box); }
.line { fill: none; stroke: currentColor; stroke-width: 2; } .dashed { stroke-dasharray: 5 4; stroke-width: 1.5; }
.dot { fill: currentColor; } .legend { font-size: 12px; } .legend span { margin-right: 10px; }
.s0 { color: var(--s0); } .s1 { color: var(--s1); } .s2 { color: var(--s2); }
.s3 { color: var(--s3); } .s4 { color: var(--s4); } .s5 { color: var(--s5); }
ul { margin: 4px 0; padding-left: 20px; }
@media (max-width: 520px) { body { padding: 12px 10px 32px; } }
@media print { * { -webkit-print-color-adjust: exact; print-color-adjust: exact; }
  body { padding: 0; } nav, input { display: none; } .tall { max-height: none; } h2 { break-after: avoid; } tr { break-inside: avoid; }
  .scroll { overflow: visible; } }
)css";

}  // namespace

std::string html_text(std::string_view text) {
  std::string escaped;
  for (const char c : printable(text)) {
    if (std::string_view("&<>\"'").find(c) == std::string_view::npos) {
      escaped += c;
    } else {
      escaped += c == '<'   ? "&lt;"
                 : c == '>' ? "&gt;"
                 : c == '&' ? "&amp;"
                 : c == '"' ? "&quot;"
                            : "&#39;";
    }
  }
  return escaped;
}

std::string html_with_code(std::string_view text) {
  const std::vector<std::string_view> pieces = split(text, '`');
  if (pieces.size() % 2 == 0) return html_text(text);
  std::string html;
  for (std::size_t i = 0; i < pieces.size(); ++i)
    html += i % 2 == 0 ? html_text(pieces[i]) : "<code>" + html_text(pieces[i]) + "</code>";
  return html;
}

std::string html_page(std::string_view title, std::string_view body, std::string_view style) {
  return fmt::format(R"(<!DOCTYPE html>
<html lang="en">
<head>
<meta charset="utf-8">
<meta name="viewport" content="width=device-width, initial-scale=1">
<meta http-equiv="Content-Security-Policy" content="default-src 'none'; style-src 'unsafe-inline'; script-src '{}'">
<title>{}</title>
<style>{}{}</style>
</head>
<body>
{}
</body>
</html>
)",
                     table_script_hash, html_text(title), style_sheet, style, body);
}

}  // namespace nodegauge::report
