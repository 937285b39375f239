#include "selftest/selftest.hpp"

#include <fmt/format.h>

#include "base/activity.hpp"
#include "base/command_line.hpp"
#include "base/errors.hpp"
#include "base/files.hpp"
#include "base/text.hpp"
#include "commands.hpp"
#include "progress_line.hpp"
#include "results/output_file.hpp"
#include "selftest/report.hpp"

namespace nodegauge::commands {

int selftest(const Arguments& arguments) {
  CommandLine flags(
      "nodegauge selftest",
      "Tests nodegauge, and not the node, on an idle GPU, in under a minute.\n"
      "The exit status is 0 for a pass, 1 for a failure, and 2 with no GPU to test or a bad flag.",
      "nodegauge selftest --out report.json");
  std::string out = "nodegauge-selftest.json";
  flags.text("--out", "FILE", out,
             "Where the report goes, which names no host or user (default: " + out + ")");
  if (!flags.parse(arguments)) return 0;
  if (out.empty()) throw UsageError("--out: the file's name is empty");
  results::require_output("--out", out, results::Output::selftest);

  catch_interruptions(false);
  const ProgressLine line(true);
  const selftest::Outcome outcome =
      selftest::run_selftest([&](const std::string& check) { line.show(check); });
  line.show("");
  end_if_interrupted();
  // A report that goes to standard output has that to itself.
  std::FILE* const text = out == "/dev/stdout" ? stderr : stdout;
  fmt::print(text, "{}", selftest::report_text(outcome));
  replace_file(out, selftest::report_json(outcome));
  fmt::print(text, "Wrote {}, which names no host or user.\n", printable(out));
  if (!outcome.no_gpu.empty()) return exit_unable;
  return outcome.passed() ? 0 : 1;
}

}  // namespace nodegauge::commands
