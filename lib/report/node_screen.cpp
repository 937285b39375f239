#include "report/node_screen.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <array>

#include "base/text.hpp"
#include "report/check_rows.hpp"
#include "report/node_text.hpp"
#include "report/overview.hpp"
#include "report/text.hpp"

namespace nodegauge::report {
namespace {

/// The expected figure without its unit, where the cell before it has the same.
std::string brief_expected(const CheckRow& row) {
  const auto digit = row.expected.find_last_of("0123456789");
  if (digit == std::string::npos || row.expected.find('-') < row.expected.rfind(' ', digit))
    return row.expected;
  const std::string unit = row.expected.substr(digit + 1);
  const auto own = row.gave.find_last_of("0123456789");
  return own != std::string::npos && row.gave.substr(own + 1) == unit &&
                 row.gave.find(' ') == own + 1
             ? row.expected.substr(0, digit + 1)
             : row.expected;
}

/// Four columns wide.
std::string outcome_word(Outcome outcome, const TextStyle& style) {
  switch (outcome) {
    case Outcome::fail:
      return painted("FAIL", colour_of(Severity::fail), style);
    case Outcome::warn:
      return painted("WARN", colour_of(Severity::warn), style);
    case Outcome::info:
      return painted("info", colour_of(Severity::info), style);
    case Outcome::pass:
      return painted("pass", "32", style);
    default:
      return "-   ";
  }
}

/// Rows as a table, which can be made shorter.
class CheckTable {
 public:
  CheckTable(std::vector<CheckRow> rows, const TextStyle& style)
      : rows_(std::move(rows)), style_(style) {
    if (!style.all) std::erase_if(rows_, [](const CheckRow& row) { return row.skipped; });
  }

  std::string text() const {
    if (rows_.empty() && packed_.empty()) return {};
    Widths widths{5, 4, 4};
    for (const CheckRow& row : rows_) {
      const auto own = cells(row);
      for (std::size_t i = 0; i < widths.size(); ++i)
        widths[i] = std::max(widths[i], own[i].size());
    }
    std::string text =
        fmt::format("      {}Expected\n", aligned({"Check", "Part", "Gave"}, widths));
    for (const CheckRow& row : rows_) text += row_text(row, widths);
    text += packed_text();
    if (dropped_ == 0) return text;
    return text + fmt::format("{} shows {}.\n", style_.flag_for_all, counted(dropped_, "more row"));
  }

  // Each of these gives up a little, and returns false if it has nothing left to give.

  /// Moves the last row without a finding into a paragraph, without its reference.
  bool pack(bool only_minor) {
    const auto row = std::find_if(rows_.rbegin(), rows_.rend(), [&](const CheckRow& each) {
      return each.outcome <= Outcome::unchecked && (each.minor || !only_minor);
    });
    if (row == rows_.rend()) return false;
    packed_.insert(packed_.begin(), std::move(*row));
    rows_.erase(std::next(row).base());
    return true;
  }
  /// Leaves out the notes that need a line of their own.
  bool cut_notes() { return !std::exchange(notes_cut_, true); }
  /// Leaves out the last row of the paragraphs, if those have more than `lines`.
  bool drop_packed(std::ptrdiff_t lines) {
    if (lines_in(packed_text()) <= lines) return false;
    packed_.pop_back();
    ++dropped_;
    return true;
  }
  /// Leaves out the last of the least grave rows.
  bool drop() {
    if (rows_.size() < 2) return false;
    const auto row = std::ranges::min_element(rows_.rbegin(), rows_.rend(), {}, &CheckRow::outcome);
    rows_.erase(std::next(row).base());
    ++dropped_;
    return true;
  }

 private:
  using Cells = std::array<std::string, 3>;
  using Widths = std::array<std::size_t, 3>;

  Cells cells(const CheckRow& row) const {
    return {fitted(row.title, row.imported ? 46 : 28, style_), fitted(row.parts, 16, style_),
            fitted(row.gave.empty() ? "-" : row.gave, 22, style_)};
  }

  static std::string aligned(const Cells& cells, const Widths& widths) {
    return fmt::format("{:<{}}  {:<{}}  {:<{}}  ", cells[0], widths[0], cells[1], widths[1],
                       cells[2], widths[2]);
  }

  /// Notes follow the expected figure. Those that are needed and do not fit get a second line.
  std::string row_text(const CheckRow& row, const Widths& widths) const {
    constexpr std::size_t room = screen_width - 6;  // After the outcome.
    constexpr std::size_t usual_expected = std::string_view("at least 40.0 MB/s").size();
    std::string line = aligned(cells(row), widths);
    const std::size_t notes_at = line.size() + usual_expected + 2;
    std::vector<std::string> notes = row.notes.needed;
    std::string gap = "; ";
    if (row.outcome == Outcome::unchecked) {
      line += fitted("not checked: " + row.remark, room - std::min(line.size(), room - 20), style_);
    } else {
      line += fitted(row.expected.empty() ? "-" : brief_expected(row), 24, style_);
      gap.assign(std::max(notes_at, line.size() + 2) - line.size(), ' ');
      if (!row.remark.empty()) notes.insert(notes.begin(), row.remark);
      // A cause stays on its row, even out of line with the others' notes.
      if (line.size() + gap.size() + row.remark.size() > room) gap = "  ";
    }
    const auto append = [&](const std::string& note) {
      const std::string safe = printable(note);
      if (line.size() + gap.size() + safe.size() > room) return false;
      line.append(std::exchange(gap, ", ")).append(safe);
      return true;
    };
    std::vector<std::string> rest;
    for (const std::string& note : notes) {
      if (!rest.empty() || !append(note)) rest.push_back(note);
    }
    for (const std::string& note : row.notes.extra) {
      if (!rest.empty() || (!append(note) && style_.all)) rest.push_back(note);
    }
    line = fmt::format("{}  {}\n", outcome_word(row.outcome, style_), line);
    if (rest.empty() || notes_cut_) return line;
    return fmt::format("{}        {}\n", line, fitted(join(rest, ", "), room - 2, style_));
  }

  std::string packed_text() const {
    std::vector<std::string> passed;
    std::vector<std::string> unjudged;
    for (const CheckRow& row : packed_) {
      const std::string notes = join(row.notes.needed, ", ");
      (row.outcome == Outcome::pass ? passed : unjudged)
          .push_back(fmt::format("{} on {}: {}{}", cells(row)[0], cells(row)[1],
                                 row.gave.empty() ? fitted(row.remark, 40) : row.gave,
                                 notes.empty() ? "" : " (" + fitted(notes, 80) + ")"));
    }
    return wrapped("Also pass: ", join(passed, "; ")) +
           wrapped("Unjudged:  ", join(unjudged, "; "));
  }

  std::vector<CheckRow> rows_;
  std::vector<CheckRow> packed_;
  std::size_t dropped_ = 0;
  bool notes_cut_ = false;
  TextStyle style_;
};

}  // namespace

std::string node_screen(const analysis::Comparison& comparison, const TextStyle& style) {
  const Verdict& verdict = comparison.verdict;
  const analysis::FleetNode& node = comparison.fleet.nodes.front();
  const std::string head =
      painted(fitted(headline(verdict), screen_width, style), "1", style) + "\n" +
      wrapped("", fitted(hardware_text(node.described().node), 3 * screen_width, style));
  const NodeChecks checks = checks_of(comparison);
  CheckTable table(check_rows(checks, style.all), style);
  std::ptrdiff_t for_findings = 22;
  std::ptrdiff_t for_unchecked = 10;
  const auto shrink = [](std::ptrdiff_t& room, std::ptrdiff_t least) {
    if (room <= least) return false;
    --room;
    return true;
  };
  while (true) {
    std::string text = head;
    for (const std::string& block :
         {findings_text(verdict.findings, for_findings, style), table.text(),
          fixed_text(verdict, style) + unchecked_text(verdict, for_unchecked, style) +
              coverage_text(verdict, style)}) {
      if (!block.empty()) text += "\n" + block;
    }
    if (style.all || lines_in(text) < screen_lines) return text;
    // What is least missed goes first.
    if (!(table.pack(true) || shrink(for_unchecked, 6) || shrink(for_findings, 16) ||
          table.pack(false) || table.drop_packed(15) || shrink(for_findings, 10) ||
          table.drop_packed(0) || table.cut_notes() || table.drop()))
      return text;
  }
}

}  // namespace nodegauge::report
