#include "harness/engine.hpp"

#include <benchmark/benchmark.h>
#include <fmt/format.h>

#include <iostream>
#include <sstream>

#include "base/errors.hpp"
#include "base/json.hpp"
#include "base/text.hpp"
#include "schema/case_id.hpp"

namespace nodegauge::harness {
namespace {

using Reporter = benchmark::BenchmarkReporter;
using Runs = std::vector<Reporter::Run>;

/// One repetition: a single iteration whose time is the median sample of one measurement.
void report(benchmark::State& state, const std::vector<Measurement>& figures, std::size_t turn) {
  if (figures.empty()) {
    state.SkipWithError("no figure");
    return;
  }
  const Measurement& figure = figures[turn % figures.size()];
  for ([[maybe_unused]] auto iteration : state) state.SetIterationTime(*figure.median_seconds());
  if (figure.unit == Unit::none) return;
  state.counters[figure.unit == Unit::bytes ? "bytes_per_second" : "items_per_second"] =
      benchmark::Counter(figure.work, benchmark::Counter::kIsRate, benchmark::Counter::kIs1000);
}

/// The library's CPU time covers only the empty loop above, so the measured time stands in for it.
Runs with_measured_time(Runs runs) {
  for (Reporter::Run& run : runs) run.cpu_accumulated_time = run.real_accumulated_time;
  return runs;
}

std::string id_of(const Runs& runs) { return CaseId::of_run(runs.front().run_name.str()).text(); }

/// What the library's own JSON reporter writes between `before` and `after`.
template <class Write>
Value as_json(const char* before, const char* after, Write write) {
  std::ostringstream text;
  benchmark::JSONReporter reporter;
  reporter.SetOutputStream(&text);
  write(reporter);
  return parse_json(before + text.str() + after);
}

/// Turns runs into parts of a result file, in which a case without a figure has no row.
class Recorder : public Reporter {
 public:
  Recorder(const CaseBook& book, const CaseEnded& on_end) : book_(book), on_end_(on_end) {}

  bool ReportContext(const Context& context) override {
    const auto write = [&](Reporter& json) { json.ReportContext(context); };
    context_ = as_json("", "]}", write)["context"].facts();
    return true;
  }

  void ReportRuns(const Runs& runs) override {
    if (runs.empty()) return;
    const std::string id = id_of(runs);
    const bool ours = book_.holds(id);
    results::Result part{.context = context_};
    if (ours) {
      const auto record = book_.record(id);
      if (!record) return;
      part.cases.push_back(*record);
    }
    const Value rows = as_json(R"({"rows":[)", "]}", [&](Reporter& json) {
      json.ReportRuns(ours ? with_measured_time(runs) : runs);
    });
    for (const Value& row : rows["rows"].list()) {
      const bool failed = row["error_occurred"].flag() == true;
      if (!failed && row["skipped"].flag() != true) {
        part.rows.push_back(row.facts());
      } else if (!ours) {
        part.record({.id = id,
                     .status = failed ? Status::failed : Status::skipped,
                     .error = errors::benchmark,
                     .reason = row[failed ? "error_message" : "skip_message"].text().value_or("")});
      }
    }
    on_end_(part);
  }

 private:
  const CaseBook& book_;
  const CaseEnded& on_end_;
  Facts context_;
};

/// Passes figures to the library's console or CSV reporter, and tells of the cases without one.
class Display : public Reporter {
 public:
  Display(const CaseBook& book, Reporter* shown, std::ostream& remarks)
      : book_(book), shown_(shown), remarks_(remarks) {}

  /// For when the library's own reporter writes the file, and so takes the recorder's place.
  void also_tell(Reporter& recorder) { recorder_ = &recorder; }

  bool ReportContext(const Context& context) override {
    if (recorder_ != nullptr) recorder_->ReportContext(context);
    return shown_ == nullptr || shown_->ReportContext(context);
  }

  void ReportRuns(const Runs& runs) override {
    if (recorder_ != nullptr) recorder_->ReportRuns(runs);
    if (runs.empty() || shown_ == nullptr) return;
    const std::string id = id_of(runs);
    if (!book_.holds(id)) {
      shown_->ReportRuns(runs);
    } else if (const auto record = book_.record(id); record && record->status == Status::ok) {
      shown_->ReportRuns(with_measured_time(runs));
    } else if (record) {
      remarks_ << fmt::format("{} {}: {}\n", id, to_string(record->status),
                              printable(record->reason));
    }
  }

  void Finalize() override {
    if (shown_ != nullptr) shown_->Finalize();
  }

 private:
  const CaseBook& book_;
  Reporter* shown_;
  std::ostream& remarks_;
  Reporter* recorder_ = nullptr;
};

}  // namespace

void start_engine(const std::string& program, const BenchmarkFlags& flags) {
  // The library keeps a pointer to the program's name.
  static std::vector<std::string> arguments;
  arguments = {program};
  arguments.insert(arguments.end(), flags.given.begin(), flags.given.end());
  // The recorder takes the place of the file reporter, and the harness writes the file.
  if (flags.out.empty() || flags.out_format == "json") {
    arguments.emplace_back("--benchmark_out=/dev/null");
  }
  std::vector<char*> pointers;
  pointers.reserve(arguments.size() + 1);
  for (std::string& argument : arguments) pointers.push_back(argument.data());
  int count = static_cast<int>(pointers.size());
  pointers.push_back(nullptr);
  benchmark::Initialize(&count, pointers.data());
  if (count > 1) throw UsageError(fmt::format("{} is not a flag of Google Benchmark", pointers[1]));
}

std::size_t run_engine(const BenchmarkFlags& flags, CaseBook& book,
                       const std::vector<std::string>& ids, const CaseEnded& on_end) {
  for (const std::string& id : ids) {
    const auto body = [&book, id, turn = std::make_shared<std::size_t>()](benchmark::State& state) {
      report(state, book.figures(id), (*turn)++);
    };
    const char* name = id.c_str();  // Google Benchmark 1.7 takes no std::string.
    auto* registered = benchmark::RegisterBenchmark(name, body)->Iterations(1)->UseManualTime();
    if (!flags.has_time_unit) registered->Unit(benchmark::kMicrosecond);
  }

  const auto& standard = benchmark::CreateDefaultDisplayReporter();
  Display display(book, flags.format == "json" ? nullptr : &*standard,
                  flags.format == "console" ? std::cout : std::cerr);
  std::ostringstream complaints;  // "Failed to match": the caller says it better.
  display.SetErrorStream(&complaints);
  Recorder recorder(book, on_end);
  const bool their_file = !flags.out.empty() && flags.out_format != "json";
  if (their_file) display.also_tell(recorder);
  const std::size_t selected =
      benchmark::RunSpecifiedBenchmarks(&display, their_file ? nullptr : &recorder);
  benchmark::ClearRegisteredBenchmarks();
  benchmark::Shutdown();
  return selected;
}

std::vector<std::string> list_own_benchmarks(const CaseBook& book) {
  Display display(book, nullptr, std::cerr);
  std::ostringstream listed;
  display.SetOutputStream(&listed);
  benchmark::RunSpecifiedBenchmarks(&display);
  std::istringstream lines(listed.str());
  std::vector<std::string> names;
  for (std::string name; std::getline(lines, name);) names.push_back(name);
  return names;
}

void run_own_benchmark(const std::string& name, const CaseBook& book, const CaseEnded& on_end) {
  std::string pattern = "^";
  for (const char letter : name) {
    if (contains(".[\\()*+?{|^$", {&letter, 1})) pattern += '\\';
    pattern += letter;
  }
  Display display(book, nullptr, std::cerr);
  Recorder recorder(book, on_end);
  benchmark::RunSpecifiedBenchmarks(&display, &recorder, pattern + "$");
}

}  // namespace nodegauge::harness
