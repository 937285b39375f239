#include <fmt/format.h>
#include <unistd.h>

#include <algorithm>
#include <cstdlib>

#include <nodegauge/preflight.hpp>

#include "base/errors.hpp"
#include "base/json.hpp"
#include "base/text.hpp"
#include "commands.hpp"
#include "judging.hpp"
#include "report/formats.hpp"
#include "suites/catalogue.hpp"

namespace nodegauge::commands {
namespace {

/// Why silence is no pass, if it is not.
std::string gap_in(const PreflightReport& found, const PreflightOptions& options) {
  if (found.measured.empty()) return "Nothing was measured.";
  const bool read = std::ranges::any_of(found.measured, [](const std::string& id) {
    return id.starts_with(suites::storage_suite.name);
  });
  return options.dataset.empty() || read ? "" : "The data set was not read.";
}

std::string preflight_text(const PreflightReport& found, const std::string& gap) {
  const report::TextStyle style{report::colour_wanted(STDOUT_FILENO), true};
  const bool faulty = analysis::exit_status({.findings = found.findings}, "warn") != 0;
  std::string text = !gap.empty() ? gap + "\n" : faulty ? "" : "No fault found.\n";
  text += report::findings_text(found.findings, report::screen_lines, style);
  std::vector<std::string> titles;
  titles.reserve(found.measured.size());
  for (const std::string& id : found.measured) titles.push_back(analysis::case_title(id));
  if (!titles.empty()) text += report::wrapped("Measured: ", join(titles, ", "));
  for (const std::string& line : found.unchecked) {
    const std::size_t end = std::min(line.find(": "), line.size());
    text += report::wrapped("Not checked: ",
                            analysis::case_title(line.substr(0, end)) + line.substr(end));
  }
  return text;
}

}  // namespace

int preflight(const Arguments& arguments) {
  CommandLine line(
      "nodegauge preflight",
      "Checks one GPU and a job's data in a few seconds. Exit status: 0 nothing at or "
      "above --fail-on, 1 something is, 2 nothing, or not the data, could be measured.",
      "nodegauge preflight --dataset /data/train && python train.py");
  PreflightOptions options{.deadline = Seconds(15)};
  std::string fail_on = "fail";
  std::string format = "text";
  line.option(
      "--device", "N", "The GPU, as CUDA numbers it (default: 0)",
      [&](const std::string& text) { options.cuda_device = integer_argument(text, 0, 1023); });
  line.option("--dataset", "DIR", "Also read from this folder, changing nothing",
              [&](const std::string& text) {
                if (text.empty()) throw UsageError("the folder's name is empty");
                options.dataset = text;
              });
  line.option("--deadline", "SECONDS", "End by then, the driver's start included (default: 15)",
              [&](const std::string& text) {
                options.deadline = Seconds(number_argument(text, 0.1, 3600));
              });
  line.choice("--fail-on", analysis::fail_on_choices, fail_on,
              "The least severity that gives exit status 1 (default: fail)");
  line.choice("--format", {"text", "json"}, format, "The report's format (default: text)");
  if (!line.parse(arguments)) return 0;

  const PreflightReport found = nodegauge::preflight(options);
  const std::string gap = gap_in(found, options);
  const Verdict verdict{.findings = found.findings};
  print(format == "text" ? preflight_text(found, gap)
                         : to_json(Facts{{"findings", report::to_value(verdict)["findings"]},
                                         {"measured", found.measured},
                                         {"unchecked", found.unchecked}}));
  const int status = analysis::exit_status(verdict, fail_on);
  // A thread may be stuck in the driver, whose exit handlers would wait for it.
  std::_Exit(status == 0 && !gap.empty() ? exit_unable : status);
}

}  // namespace nodegauge::commands
