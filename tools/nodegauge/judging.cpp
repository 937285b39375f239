#include "judging.hpp"

#include <fmt/format.h>
#include <unistd.h>

#include <algorithm>
#include <cstdio>
#include <map>

#include "base/clock.hpp"
#include "base/errors.hpp"
#include "base/files.hpp"
#include "base/text.hpp"
#include "report/exclusion.hpp"
#include "report/formats.hpp"

namespace nodegauge::commands {

std::string format_for(const std::filesystem::path& file) {
  static const std::map<std::string, std::string> formats{
      {".json", "json"}, {".csv", "csv"}, {".html", "html"}, {".prom", "prometheus"}};
  const auto found = formats.find(file.extension());
  return found == formats.end() ? "text" : found->second;
}

void add_input_flags(CommandLine& line, importers::InputOptions& options) {
  line.section("Other tools' output");
  line.option("--node", "NAME", "The node of a file that names none (default: the file's name)",
              [&options](const std::string& value) {
                if (!is_label(value)) throw UsageError("give a host name of A-Za-z0-9_.-");
                options.node = value;
              });
  line.option("--date", "DATE", "The date of output that has none (default: the file's time)",
              [&options](const std::string& value) {
                options.date = parse_date(value);
                if (!(options.date > 0))
                  throw UsageError("write it as 2026-01-15 or 2026-01-15T10:00:00Z");
              });
}

void print(std::string_view text) {
  std::fflush(stdout);
  if (!write_all(STDOUT_FILENO, text)) throw system_failure("cannot write to standard output");
}

void name_unread(const std::vector<UnreadFile>& unread) {
  for (const UnreadFile& file : unread) {
    fmt::print(stderr, "nodegauge: {}\n", printable(file.file + ": " + file.reason));
  }
}

void add_hardware_flags(CommandLine& line, JudgeOptions& options) {
  line.option("--expect", "GPUS", "What was paid for, such as '8 x H100 SXM 80GB'",
              [&options](const std::string& value) {
                if (value.empty()) throw UsageError("name the GPUs, as in '8 x H100 SXM'");
                options.expect = value;
              });
  line.option("--parts", "FILE", "The site's own rows for the table of published figures",
              [&options](const std::string& value) {
                if (value.empty()) throw UsageError("the file's name is empty");
                options.parts = value;
              });
}

void add_reference_flags(CommandLine& line, JudgeOptions& options) {
  const auto file = [&](const char* name, std::filesystem::path& target, const char* help) {
    line.option(name, "FILE", help, [&target](const std::string& value) {
      if (value.empty()) throw UsageError("the file's name is empty");
      target = value;
    });
  };
  line.section("Judging");
  file("--baseline", options.baseline, "Also judge by figures that --save-baseline stored");
  file("--types", options.types, "Node types, one 'HOSTS TYPE' a line");
  file("--accept", options.accept, "Known findings, one 'HOSTS CAUSE [COMPONENT]' a line");
  add_hardware_flags(line, options);
}

void Judging::add_flags(CommandLine& line) {
  add_reference_flags(line, options);
  line.choice("--fail-on", analysis::fail_on_choices, fail_on,
              "The least severity that gives exit status 1 (default: fail)");
  line.section("Output");
  line.choice("--format", report::format_choices, format, "The report's format (default: text)");
  line.flag("--all", all, "In text, show every finding and headline figure, not one screen");
}

int Judging::finish(const analysis::Comparison& comparison, const std::string& file) const {
  const report::TextStyle on_screen{report::colour_wanted(STDOUT_FILENO), all};
  const std::string chosen = format.empty() ? format_for(file) : format;
  const std::string excluded =
      name_excluded && (comparison.fleet.nodes.size() > 1 || !comparison.pairs.empty())
          ? "\n" + report::exclusion_text(comparison.verdict)
          : "";
  const std::string ending = chosen == "text" ? excluded : "";
  if (file.empty()) {
    print(report::render(comparison, chosen, on_screen) + ending);
  } else {
    replace_file(file, report::render(comparison, chosen, {.all = all}) + ending);
    if (isatty(STDOUT_FILENO) == 1)
      print(report::verdict_text(comparison.verdict, on_screen) + excluded);
  }
  return analysis::exit_status(comparison.verdict, fail_on);
}

}  // namespace nodegauge::commands
