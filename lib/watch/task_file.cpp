#include "watch/task_file.hpp"

#include <fmt/format.h>

#include <nodegauge/version.hpp>

#include "base/json.hpp"
#include "base/text.hpp"
#include "importers/input_list.hpp"
#include "results/input_file.hpp"
#include "watch/replay.hpp"
#include "watch/summary.hpp"

namespace nodegauge::watch {
namespace {

constexpr int timeline_format = 1;

Value::List verdicts_of(const std::vector<Remark>& remarks) {
  Value::List verdicts;
  for (const Remark& remark : remarks) {
    Facts verdict{{"component", remark.gpu ? fmt::format("gpu:{}", remark.gpu->value) : "job"},
                  {"verdict", remark.verdict},
                  {"evidence", remark.evidence}};
    if (!remark.action.empty()) verdict.set("action", remark.action);
    verdicts.emplace_back(std::move(verdict));
  }
  return verdicts;
}

}  // namespace

Facts document_of(const Explanation& explained, double sampler_cpu_seconds) {
  const Task& task = *explained.tasks.at(0).task;
  const Tally& tally = task.tally;
  Facts totals = RecordWriter::write(tally.used).facts();
  if (!tally.reads_known) totals = {{"cpu_seconds", tally.used.cpu_seconds}};
  Facts all{{"format", timeline_format}, {"version", version()},
            {"node", task.node},         {"started", task.started},
            {"complete", task.complete}, {"seconds", tally.seconds},
            {"samples", tally.samples},  {"sampler_cpu_seconds", sampler_cpu_seconds},
            {"checked", task.checked}};
  all.set("job", RecordWriter::write(task.job));
  all.set("command", RecordWriter::write(task.command));
  Value::List gpus;
  for (const WatchedGpu& gpu : task.gpus) {
    Facts facts = RecordWriter::write(gpu.facts).facts();
    facts.merge({{"near_cpus", RecordWriter::write(gpu.near_cpus)}, {"offered", gpu.offered}});
    gpus.emplace_back(std::move(facts));
  }
  all.set("gpus", std::move(gpus));
  all.set("failure", task.failure);
  all.set("gpu_trouble", task.gpu_trouble);
  all.merge({{"totals", std::move(totals)},
             {"answer", to_value(explained.answer)},
             {"verdicts", verdicts_of(explained.tasks[0].remarks)},
             {"summary", summary_lines(explained)},
             {"tally", RecordWriter::write(tally)}});
  all.merge(results::to_value(task.result).facts());
  all.set("timeline", task.timeline);
  return all;
}

Task task_from(const Value& document) {
  if (!(document["format"].number() <= timeline_format))
    throw UsageError("its format is newer than this nodegauge reads; upgrade");
  if (document["format"].number() != timeline_format || !document["timeline"].is_facts())
    throw UsageError("it is no whole timeline");
  Task task{.node = document["node"].text().value_or("?"),
            .job = document["job"].text().value_or(""),
            .started = document["started"].text().value_or(""),
            .complete = document["complete"].flag().value_or(true),
            .failure = document["failure"].text(),
            .gpu_trouble = document["gpu_trouble"].text(),
            .checked = document["checked"].flag().value_or(false),
            .timeline = document["timeline"].facts()};
  RecordReader::read(document["command"], task.command);
  for (const Value& entry : document["gpus"].list()) {
    WatchedGpu& gpu = task.gpus.emplace_back(record_from<WatchedGpu>(entry));
    gpu.facts = record_from<Gpu>(entry);
    gpu.offered = entry["offered"].flag().value_or(false);
  }
  if (!document["tally"].is_facts()) {
    task.tally = replay(task.timeline, task.gpus);
    task.result = result_of(task, results::start_result(""));
    return task;
  }
  task.tally = record_from<Tally>(document["tally"]);
  if (task.tally.gpus.size() != task.gpus.size())
    throw UsageError("its tally is not of the GPUs that it lists");
  task.result = results::result_from(document);
  task.result.node.name = task.node;
  return task;
}

Inputs load_tasks(const std::vector<std::filesystem::path>& paths) {
  Inputs inputs;
  std::string text;
  for (const importers::InputFile& file : importers::list_inputs(paths, false)) {
    if (file.incidental) continue;
    try {
      results::read_input(file.path, text);
      if (!contains(text, "\"sampler_cpu_seconds\"")) {
        inputs.others.emplace_back(file.path);
        continue;
      }
      inputs.tasks.push_back(task_from(parse_json(text)));
      inputs.tasks.back().file = file.path;
    } catch (const UsageError& error) {
      inputs.unread.push_back({file.path, error.what()});
    }
  }
  return inputs;
}

}  // namespace nodegauge::watch
