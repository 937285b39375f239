#include "watch/summary.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <array>
#include <set>

#include "analysis/assessment.hpp"
#include "analysis/host_list.hpp"
#include "base/number_list.hpp"
#include "base/text.hpp"
#include "base/units.hpp"
#include "report/formats.hpp"
#include "report/overview.hpp"
#include "report/screen.hpp"

namespace nodegauge::watch {
namespace {

constexpr std::array culprit_names{"node", "job", "other_users", "unknown"};

std::vector<std::string> usage_lines(const Tally& tally) {
  std::string used = fmt::format("{} of CPU time in up to {} process{} at once",
                                 format_span(tally.used.cpu_seconds), tally.most_processes,
                                 tally.most_processes == 1 ? "" : "es");
  if (tally.most_processes == 0) used = format_span(tally.used.cpu_seconds) + " of CPU time";
  used += tally.reads_known ? fmt::format("; read {}, fetched {} from storage, wrote {}",
                                          format_si(tally.used.read_bytes, "B"),
                                          format_si(tally.used.storage_bytes, "B"),
                                          format_si(tally.used.written_bytes, "B"))
                            : "; the kernel does not show its reads to this user";
  constexpr double notable_traffic = 1e6;  // Bytes a second.
  std::vector<std::string> lines{used};
  const auto traffic = [](const LinkSample& link) { return link.received_bytes + link.sent_bytes; };
  const auto link = std::ranges::max_element(tally.links, {}, traffic);
  if (link != tally.links.end() && traffic(*link) >= notable_traffic * tally.seconds) {
    lines.push_back(fmt::format("the node's busiest link, {}, received {} and sent {}", link->name,
                                format_si(link->received_bytes / tally.seconds, "B/s"),
                                format_si(link->sent_bytes / tally.seconds, "B/s")));
  }
  return lines;
}

/// Each line of an answer, and what stands before it.
std::vector<std::pair<std::string, std::string>> answer_lines(const Answer& answer,
                                                              std::size_t most_also) {
  std::vector<std::pair<std::string, std::string>> lines{{"", headline_of(answer)}};
  for (const std::string& line : answer.evidence) lines.emplace_back("  - ", line);
  lines.emplace_back("  -> ", answer.next_step);
  for (std::size_t i = 0; i < std::min(answer.also.size(), most_also); ++i)
    lines.emplace_back("  Also: ", answer.also[i]);
  if (answer.also.size() > most_also)
    lines.emplace_back("  Also: ", fmt::format("{} more, which `explain --all` shows.",
                                               answer.also.size() - most_also));
  if (!answer.unchecked.empty())
    lines.emplace_back("  Not checked: ", join(answer.unchecked, "; ") + ".");
  return lines;
}

constexpr std::size_t usual_also = 4;

std::string table_text(const RankTable& table, std::size_t most_rows) {
  std::vector<std::vector<std::string>> rows{table.heads};
  rows.insert(
      rows.end(), table.rows.begin(),
      table.rows.begin() + static_cast<std::ptrdiff_t>(std::min(most_rows, table.rows.size())));
  std::vector<std::size_t> widths(table.heads.size());
  for (auto& row : rows) {
    for (std::size_t i = 0; i < row.size(); ++i) {
      row[i] = printable(row[i]);
      widths[i] = std::max(widths[i], row[i].size());
    }
  }
  std::string text;
  for (const auto& row : rows) {
    for (std::size_t i = 0; i < row.size(); ++i)
      text += fmt::format("{:<{}}", row[i], widths[i] + 2);
    text.resize(text.find_last_not_of(' ') + 1);
    text += '\n';
  }
  if (table.rows.size() > most_rows)
    text += fmt::format("... and {} more, which --all shows\n", table.rows.size() - most_rows);
  return text;
}

std::string verdict_of(const Explanation& explained, const Worker& worker) {
  if (const auto& lag = explained.lag)
    return std::ranges::count(lag->slow, &worker) > 0 ? "lags" : "waits";
  for (const Remark& remark : explained.task_of(worker).remarks) {
    if (remark.gpu == worker.index) return remark.verdict;
  }
  return "";
}

}  // namespace

std::vector<std::string> remark_lines(const std::vector<Remark>& remarks) {
  std::vector<std::string> lines;
  std::set<std::pair<bool, std::string>> said;
  for (const Remark& first : remarks) {
    if (!said.emplace(first.gpu.has_value(), first.verdict).second) continue;
    std::set<int> gpus;
    bool same_figures = true;
    for (const Remark& other : remarks) {
      if (!first.gpu || !other.gpu || other.verdict != first.verdict) continue;
      gpus.insert(other.gpu->value);
      same_figures &= other.evidence == first.evidence;
    }
    const std::string line = fmt::format(
        "{}: {}{}. {}", first.gpu ? "gpu:" + format_number_list(gpus) : "job", first.evidence,
        same_figures ? "" : fmt::format(" (figures of gpu:{})", first.gpu->value), first.action);
    lines.emplace_back(trim(line));
  }
  return lines;
}

std::string headline_of(const Answer& answer) {
  static constexpr std::array leads{
      "It is the node: ", "It is the job: ", "It is other users: ", "Cannot tell, because "};
  return leads.at(static_cast<int>(answer.culprit)) + answer.summary + ".";
}

std::vector<std::string> summary_lines(const Explanation& explained) {
  const Task& task = *explained.tasks.at(0).task;
  std::vector<std::string> lines = usage_lines(task.tally);
  lines[0] = fmt::format("{} on {}: {}", format_span(task.tally.seconds), task.node, lines[0]);
  if (task.gpu_trouble) {
    lines.push_back((task.gpus.empty() ? "no GPU was watched: " : "GPU figures are incomplete: ") +
                    *task.gpu_trouble);
  }
  // The answer has the one next step, and the evidence on what the job waits for.
  std::vector<Remark> remarks = explained.tasks[0].remarks;
  std::erase_if(remarks, [](const Remark& remark) { return !remark.gpu; });
  for (Remark& remark : remarks) {
    if (!remark.verdict.starts_with("starved") && remark.verdict != "throttled") continue;
    remark.evidence = remark.evidence.substr(0, remark.evidence.find("; meanwhile"));
    remark.action.clear();
  }
  std::ranges::move(remark_lines(remarks), std::back_inserter(lines));
  for (const auto& [lead, text] : answer_lines(explained.answer, usual_also))
    lines.push_back(lead + text);
  return lines;
}

Value to_value(const Answer& answer) {
  return Facts{{"culprit", culprit_names.at(static_cast<int>(answer.culprit))},
               {"cause", answer.cause},
               {"summary", headline_of(answer)},
               {"node", report::unless_empty(answer.node)},
               {"ranks", answer.ranks},
               {"evidence", answer.evidence},
               {"next_step", answer.next_step},
               {"also", answer.also},
               {"unchecked", answer.unchecked}};
}

std::string scope_of(const Explanation& explained) {
  std::vector<std::string> nodes;
  double seconds = 0;
  const Task* first = explained.tasks.at(0).task;
  for (const JudgedTask& judged : explained.tasks) {
    nodes.push_back(judged.task->node);
    seconds = std::max(seconds, judged.task->tally.seconds);
    if (judged.task->started < first->started) first = judged.task;
  }
  return fmt::format("{} on {}: {}, watched for {} from {}",
                     first->job.empty() ? "A job" : "Job " + first->job,
                     analysis::fold_hosts(nodes), report::counted(explained.tasks.size(), "task"),
                     format_span(seconds), first->started);
}

RankTable rank_table(const Explanation& explained) {
  using analysis::percent;
  RankTable table{
      {"Rank", "Node", "GPU", "Busy", "SMs active", "Loaders", "Occupied", "Reads", "Verdict"}};
  for (const Worker& worker : explained.workers) {
    const bool loads = worker.loaders() >= 0.5;
    table.rows.push_back({worker.number() ? std::to_string(*worker.number()) : "-",
                          worker.task->node,
                          worker.index ? fmt::format("gpu:{}", worker.index->value) : "-",
                          worker.gpu != nullptr ? percent(worker.busy) : "-",
                          worker.sm_active ? percent(*worker.sm_active) : "-",
                          worker.rank != nullptr ? fmt::format("{:.0f}", worker.loaders()) : "-",
                          loads ? percent(worker.loaders_occupied()) : "-",
                          worker.rank != nullptr && worker.task->tally.reads_known
                              ? format_si(std::max(0.0, worker.rank->read_rate.or_zero()), "B/s")
                              : "-",
                          verdict_of(explained, worker)});
  }
  std::ranges::stable_partition(table.rows, [](const auto& row) {
    return row.back() == "lags" || row.back() == "throttled";
  });
  return table;
}

std::string explanation_text(const Explanation& explained, bool all) {
  constexpr std::size_t usual_rows = 16;
  std::string text = report::wrapped("", scope_of(explained) + ".") + "\n";
  for (const auto& [lead, line] : answer_lines(explained.answer, all ? SIZE_MAX : usual_also))
    text += report::wrapped(lead, line);
  if (explained.workers.empty()) return text;
  return text + "\n" + table_text(rank_table(explained), all ? SIZE_MAX : usual_rows);
}

Value to_value(const Explanation& explained) {
  Value::List tasks;
  for (const JudgedTask& judged : explained.tasks) {
    const Task& task = *judged.task;
    tasks.emplace_back(Facts{{"file", task.file},
                             {"node", task.node},
                             {"job", report::unless_empty(task.job)},
                             {"started", task.started},
                             {"seconds", task.tally.seconds},
                             {"complete", task.complete}});
  }
  Value::List ranks;
  for (const Worker& worker : explained.workers) {
    const bool ranked = worker.rank != nullptr;
    ranks.emplace_back(
        Facts{{"rank", worker.number()},
              {"node", worker.task->node},
              {"process", ranked ? Value(worker.rank->process) : Value()},
              {"gpu", RecordWriter::write(worker.index)},
              {"busy", worker.gpu != nullptr ? Value(worker.busy) : Value()},
              {"sm_active", worker.sm_active},
              {"loaders", ranked ? Value(worker.loaders()) : Value()},
              {"loaders_occupied", ranked ? Value(worker.loaders_occupied()) : Value()},
              {"verdict", verdict_of(explained, worker)}});
  }
  return Facts{
      {"format", 1}, {"answer", to_value(explained.answer)}, {"tasks", tasks}, {"ranks", ranks}};
}

}  // namespace nodegauge::watch
