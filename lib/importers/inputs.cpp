#include "importers/inputs.hpp"

#include <fcntl.h>
#include <sys/stat.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <set>

#include "base/clock.hpp"
#include "base/files.hpp"
#include "base/json.hpp"
#include "base/parallel.hpp"
#include "base/text.hpp"
#include "importers/copied_files.hpp"
#include "importers/input_list.hpp"
#include "importers/node_names.hpp"
#include "importers/tools.hpp"
#include "results/input_file.hpp"
#include "results/run_reader.hpp"

namespace nodegauge::importers {
namespace {

using results::Result;
using results::Run;

constexpr std::size_t head_bytes = 4096;
constexpr const char* no_known_format =
    "not a result: neither a JSON object in UTF-8, nor output of nccl-tests, nvbandwidth, "
    "nvidia-smi -q, fio or perftest";

/// Spares reading an archive or a checkpoint that lies in the folder.
bool may_be_text(const std::string& path) {
  const FileDescriptor file(open(path.c_str(), O_RDONLY | O_CLOEXEC));
  std::array<char, head_bytes> bytes{};
  const ssize_t count = file ? read(file.get(), bytes.data(), bytes.size()) : -1;
  const std::string_view head(bytes.data(), std::max<ssize_t>(count, 0));
  // What cannot be opened may be a log, so that is reported.
  return count < 0 || head.starts_with("\xff\xfe") || (count > 0 && !contains(head, {"\0", 1}));
}

/// Results are by far the most, so a JSON object is taken for one unless its start says otherwise.
bool may_be_result(std::string_view text) {
  const std::string_view head = text.substr(0, head_bytes);
  return trim(head).starts_with('{') && !contains(head, "\"fio version\"") &&
         !text_after(head, "\"nvbandwidth\"").starts_with(':');
}

std::vector<Result> imported_from(const std::string& path, std::string_view text,
                                  const InputOptions& options) {
  std::vector<Result> found = import_text(text, std::filesystem::path(path).filename().string());
  struct stat status{};
  const bool has_time = stat(path.c_str(), &status) == 0 && S_ISREG(status.st_mode);
  for (Result& result : found) {
    result.origin.file = path;
    if (result.node.name.empty() && !options.node.empty()) {
      result.node.name =
          options.node + (result.origin.task.empty() ? "" : "-" + result.origin.task);
    }
    if (!result.started.empty() || (!options.date && !has_time)) continue;
    result.started = format_utc(options.date.value_or(status.st_mtime));
    result.origin.dated_by_file = !options.date;
  }
  return found;
}

/// What became of one file.
struct Outcome {
  std::optional<Run> run;
  std::vector<Result> imported;
  std::string reason;
};

/// One for each thread.
class FileReader {
 public:
  FileReader(results::Names& names, const InputOptions& options)
      : reader_(names), options_(options) {}

  Outcome read(const InputFile& file) {
    Outcome outcome;
    if (file.incidental && !may_be_text(file.path)) return outcome;
    try {
      results::read_input(file.path, text_);
      if (!file.incidental && may_be_result(text_)) read_result(file, outcome);
      // nvbench's JSON has a list of benchmarks too.
      if (outcome.run && (outcome.run->ours || outcome.run->imported() ||
                          std::ranges::any_of(outcome.run->figures(), &results::CaseResult::ok)))
        return outcome;
      if (file.incidental && may_be_result(text_) && contains(text_, "\"benchmarks\""))
        return outcome;
      outcome.imported = imported_from(file.path, text_, options_);
    } catch (const UsageError& error) {
      return {.reason = error.what()};
    }
    if (!outcome.imported.empty()) {
      outcome.run.reset();
      outcome.reason =
          std::ranges::all_of(outcome.imported, &Result::complete) ? "" : results::cut_off_reason;
    } else if (!outcome.run && outcome.reason.empty() && !file.incidental) {
      outcome.reason = trim(text_).empty() ? "the file is empty" : no_known_format;
    }
    return outcome;
  }

  Run run_of(const Result& result) {
    text_ = to_json(results::to_value(result), Layout::one_line);
    Run run = reader_.read(text_);
    run.file = result.origin.file;
    return run;
  }

 private:
  void read_result(const InputFile& file, Outcome& outcome) {
    try {
      outcome.run = reader_.read(text_);
      outcome.run->file = file.path;
      if (outcome.run->cut_off) outcome.reason = results::cut_off_reason;
    } catch (const UsageError& error) {
      outcome.reason = error.what();
    }
  }

  results::RunReader reader_;
  const InputOptions& options_;
  std::string text_;
};

/// A file of no known format is passed over in a folder, unless its neighbours of that extension
/// are some tool's output: it is then likely that of a node on which the tool did not get so far.
void name_odd_files(const std::vector<InputFile>& files, const std::vector<std::vector<Run>>& runs,
                    std::vector<std::string>& reasons) {
  const auto kind_of = [&](std::size_t i) {
    const std::filesystem::path file(files[i].path);
    return std::pair(file.parent_path(), file.extension());
  };
  std::set<std::pair<std::filesystem::path, std::filesystem::path>> kinds;
  for (std::size_t i = 0; i < files.size(); ++i) {
    if (files[i].incidental && !runs[i].empty()) kinds.insert(kind_of(i));
  }
  for (std::size_t i = 0; i < files.size() && !kinds.empty(); ++i) {
    if (runs[i].empty() && reasons[i].empty() && kinds.contains(kind_of(i)))
      reasons[i] = "unlike the files beside it, it holds no output of a known tool";
  }
}

Nameless nameless_run(Node& node, results::Origin& origin, std::int64_t started) {
  origin.caveats.push_back(
      {"the host's name", "the output has none, so its file or folder gave one"});
  return {&node.name, &origin, started, node.gpus.empty() ? "" : node.gpus.front().uuid};
}

void order_copies(std::vector<Run>& runs, const std::vector<std::filesystem::path>& paths) {
  std::vector<FileDated> dated;
  for (Run& run : runs) {
    if (run.origin.dated_by_file && run.file == run.origin.file && !run.cases.empty())
      dated.push_back({run.node.name, run.figures().front().id(), &run.origin, &run.started});
  }
  order_copied_files(dated, paths);
  for (Run& run : runs) {
    if (run.origin.dated_by_file) run.started_seconds = parse_date(run.started).value_or(0);
  }
}

void order_copies(std::vector<Result>& results, const std::vector<std::filesystem::path>& paths) {
  std::vector<FileDated> dated;
  for (Result& result : results) {
    if (result.origin.dated_by_file && !result.cases.empty())
      dated.push_back({result.node.name, result.cases.front().id, &result.origin, &result.started});
  }
  order_copied_files(dated, paths);
}

void add_left_out(const std::filesystem::path& folder, results::Runs& loaded) {
  try {
    loaded.left_out.merge(results::read_left_out(folder));
  } catch (const UsageError& error) {
    loaded.unread.push_back({results::left_out_file(folder), error.what()});
  }
}

}  // namespace

results::Runs load_runs(const std::vector<std::filesystem::path>& paths,
                        const InputOptions& options) {
  const std::vector<InputFile> files = list_inputs(paths, options.subfolders);
  results::Runs loaded;
  std::vector<std::vector<Run>> runs(files.size());
  std::vector<std::string> reasons(files.size());
  parallel_for(files.size(), [&] {
    return [&, reader = std::make_unique<FileReader>(*loaded.names, options)](std::size_t index) {
      Outcome outcome = reader->read(files[index]);
      if (outcome.run) runs[index].push_back(std::move(*outcome.run));
      for (const Result& result : outcome.imported) runs[index].push_back(reader->run_of(result));
      reasons[index] = std::move(outcome.reason);
    };
  });
  name_odd_files(files, runs, reasons);
  loaded.runs.reserve(files.size());
  for (std::size_t i = 0; i < files.size(); ++i) {
    if (!reasons[i].empty()) loaded.unread.push_back({files[i].path, reasons[i]});
    for (Run& run : std::exchange(runs[i], {})) loaded.runs.push_back(std::move(run));
  }
  for (const std::filesystem::path& path : paths) add_left_out(path, loaded);
  order_copies(loaded.runs, paths);
  std::vector<Nameless> nameless;
  for (Run& run : loaded.runs) {
    if (!run.node.name.empty()) continue;
    if (run.imported() && !run.origin.file.empty()) {
      nameless.push_back(nameless_run(run.node, run.origin, run.started_seconds));
    } else {
      run.node.name = as_utf8(options.node);
    }
  }
  name_nodes(nameless);
  results::name_after_files(loaded.runs);
  return loaded;
}

Imports import_files(const std::vector<std::filesystem::path>& paths, const InputOptions& options) {
  Imports imports;
  results::Names names;
  FileReader reader(names, options);
  for (const InputFile& file : list_inputs(paths, options.subfolders)) {
    Outcome outcome = reader.read(file);
    if (outcome.run && outcome.run->imported()) continue;  // As when `--out` lies among the inputs.
    if (outcome.run) outcome.reason = "it is a result already, which compare takes as it is";
    if (!outcome.reason.empty()) {
      imports.unread.push_back({file.path, outcome.reason});
    } else if (outcome.imported.empty()) {
      imports.passed_over.push_back(file.path);
    }
    std::ranges::move(outcome.imported, std::back_inserter(imports.results));
  }
  order_copies(imports.results, paths);
  std::vector<Nameless> nameless;
  for (Result& result : imports.results) {
    if (result.node.name.empty())
      nameless.push_back(
          nameless_run(result.node, result.origin, parse_date(result.started).value_or(0)));
  }
  name_nodes(nameless);
  return imports;
}

}  // namespace nodegauge::importers
