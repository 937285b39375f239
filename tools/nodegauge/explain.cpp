#include <fmt/format.h>
#include <unistd.h>

#include <algorithm>

#include "base/files.hpp"
#include "base/json.hpp"
#include "commands.hpp"
#include "judging.hpp"
#include "results/output_file.hpp"
#include "watch/jobs.hpp"
#include "watch/page.hpp"
#include "watch/summary.hpp"
#include "watch/task_file.hpp"

namespace nodegauge::commands {

int explain(const Arguments& arguments) {
  CommandLine line(
      "nodegauge explain",
      "Says whether the node or the job is slow, from the timelines of a job's tasks and "
      "any results of their nodes.",
      "srun nodegauge watch --out timelines/ -- python train.py\n"
      "nodegauge explain timelines/ results/ --out job.html");
  const std::vector<std::string> formats{"text", "json", "html"};
  std::vector<std::string> paths;
  std::string job;
  std::string format;
  std::string out;
  bool all = false;
  JudgeOptions references;
  line.operands("FILE|DIR", paths, "JSON from `watch --out`, result files, or folders of them");
  line.text("--job", "ID", job,
            "Among the timelines of several jobs, this one (default: the newest)");
  add_reference_flags(line, references);
  line.section("Output");
  line.choice("--format", formats, format, "The answer's format (default: text)");
  line.flag("--all", all, "In text, show every rank and finding, not one screen");
  line.text("--out", "FILE", out, "Write the answer here; .json and .html imply --format");
  if (!line.parse(arguments)) return 0;
  if (paths.empty()) throw UsageError("give a timeline or a folder of them; try --help");
  if (out == "-") out.clear();
  if (format.empty()) format = format_for(out);
  if (std::ranges::count(formats, format) == 0) throw UsageError("an answer is text, JSON or HTML");
  std::vector<std::filesystem::path> given(paths.begin(), paths.end());
  watch::Inputs inputs = watch::load_tasks(given);
  given.insert(given.end(),
               {references.baseline, references.types, references.accept, references.parts});
  for (const watch::Task& task : inputs.tasks) given.emplace_back(task.file);
  results::require_output("--out", out, results::Output::answer, given);
  if (inputs.tasks.empty()) {
    throw UsageError(inputs.unread.empty()
                         ? "no timeline was found; `nodegauge watch --out DIR/ -- COMMAND` writes "
                           "one, as JSON and not as a page"
                         : inputs.unread.front().file + ": " + inputs.unread.front().reason);
  }

  std::erase_if(inputs.tasks,
                [&](const watch::Task& task) { return !job.empty() && task.job != job; });
  if (inputs.tasks.empty()) throw UsageError(fmt::format("no timeline is of job {}", job));
  const auto jobs = watch::sort_into_jobs(std::move(inputs.tasks));
  std::erase_if(inputs.others, [&](const auto& file) { return results::same_file(file, out); });
  const analysis::Criteria criteria = analysis::read_criteria(references);
  const analysis::Comparison results =
      analysis::compare(importers::load_runs(inputs.others), criteria);
  watch::Explanation explained = watch::explain(jobs.front(), &results);
  std::vector<std::string>& unchecked = explained.answer.unchecked;
  if (jobs.size() > 1)
    unchecked.push_back(
        fmt::format("the timelines of earlier jobs or steps ({})", jobs.size() - 1));
  for (const UnreadFile& file : inputs.unread) unchecked.push_back(file.file + ": " + file.reason);
  name_unread(results.verdict.unread);

  const std::string text = format == "json"   ? to_json(watch::to_value(explained))
                           : format == "html" ? watch::page_of(explained)
                                              : watch::explanation_text(explained, all);
  if (out.empty()) {
    print(text);
  } else {
    replace_file(out, text);
    if (isatty(STDOUT_FILENO) == 1) print(watch::explanation_text(explained, all));
  }
  return 0;
}

}  // namespace nodegauge::commands
