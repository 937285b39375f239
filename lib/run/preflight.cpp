#include <fmt/format.h>

#include <algorithm>
#include <atomic>
#include <condition_variable>
#include <mutex>
#include <thread>

#include <nodegauge/binding.hpp>
#include <nodegauge/preflight.hpp>

#include "analysis/causes/table.hpp"
#include "analysis/comparison.hpp"
#include "base/errors.hpp"
#include "gpu/device.hpp"
#include "measure/attempt.hpp"
#include "measure/session_state.hpp"
#include "run/runner.hpp"
#include "suites/catalogue.hpp"

// The GPU is measured in the caller's process, whose context is there already and may be the only
// one allowed. The data set is read by children, as in a run. Each part has a thread of its own,
// so that the caller can leave one that hangs.

namespace nodegauge {
namespace {

/// What one part has found so far.
struct Progress {
  results::Result result;
  std::string trouble;  ///< Why it stopped early.
  bool done = false;
};

using Save = std::function<void(const results::Result&)>;

/// Runs `work` on a thread that may outlive this object.
class Part {
 public:
  explicit Part(std::function<void(const Save&)> work) {
    std::thread([shared = shared_, body = std::move(work)] {
      std::string trouble;
      try {
        body([&](const results::Result& result) {
          const std::scoped_lock lock(shared->mutex);
          shared->progress.result = result;
        });
      } catch (const std::exception& error) {
        trouble = error.what();
      }
      const std::scoped_lock lock(shared->mutex);
      shared->progress.trouble = trouble;
      shared->progress.done = true;
      shared->ended.notify_all();
    }).detach();
  }

  Progress wait_until(Instant end) const {
    std::unique_lock lock(shared_->mutex);
    shared_->ended.wait_until(lock, end, [&] { return shared_->progress.done; });
    return shared_->progress;
  }

 private:
  struct Shared {
    std::mutex mutex;
    std::condition_variable ended;
    Progress progress;
  };
  std::shared_ptr<Shared> shared_ = std::make_shared<Shared>();
};

/// Enters a measurement as Google Benchmark and the harness would.
void add_case(results::Result& result, const std::string& id, int method, const Measurement& m) {
  result.record({id, m.status, method, m.error, m.reason, m.params, m.evidence});
  if (!m.ok()) return;
  Facts row{{"name", id}, {"run_name", id}, {"run_type", "iteration"}, {"time_unit", "s"}};
  row.set("real_time", m.median_seconds());
  row.set(m.unit == Unit::bytes ? "bytes_per_second" : "items_per_second", m.rate());
  result.rows.push_back(std::move(row));
}

void check_gpu(int ordinal, Instant end, const Save& save) {
  Session session;
  results::Result result{.node = session.node()};
  if (result.node.gpus.empty()) result.health = session.state().health_before();
  save(result);
  const GpuIndex gpu = gpu_of_cuda_device(session, ordinal);
  // Only the caller's GPU is asked, as each takes time and the others are other ranks'.
  const Component own(id_key::gpu, gpu.value);
  const gpu::Monitor& monitor = session.state().monitor(gpu);
  result.health.before[own] = monitor.state();
  save(result);
  const suites::Options options{.profile = suites::Profile::quick, .gpus = std::set{gpu.value}};
  // Starting takes what it takes, so the cases' time is counted from here. They report a refusal.
  Measurement opening;
  if (Clock::now() < end) measure::survives(opening, [&] { session.state().open(gpu); });
  for (const suites::Suite* suite : {&suites::memcpy_suite, &suites::compute_suite}) {
    for (const suites::Group& group : suite->plan(result.node, options)) {
      if (group.rank != suites::Rank::headline) continue;
      // Work that outlasted the call would disturb the caller's own.
      if (after(1.3 * group.estimate) > end) {
        result.record({group.ids.at(0),
                       Status::skipped,
                       {},
                       errors::time_limit,
                       "no time was left after start-up"});
      } else {
        add_case(result, group.ids.at(0), group.method, group.measure(session, {0}).at(0));
      }
      for (const int xid : monitor.take_xids()) result.health.add_xid(own, xid);
      save(result);
    }
  }
}

/// How long a mount must be silent before that is a finding.
Seconds patience_within(Seconds deadline) { return std::max(Seconds(1), deadline / 2); }

void check_dataset(const std::filesystem::path& folder, Seconds deadline, const Save& save,
                   std::atomic<Instant>& first_touched) {
  run::Request request{
      .suites = {&suites::storage_suite},
      .arguments = {"--profile=quick", "--readers=4", "--dataset=dataset=" + folder.string()},
      .time_limit = deadline * 0.9,
      .patience = patience_within(deadline),
      .with_gpus = false};
  CommandLine flags("preflight", "", "");
  suites::add_flags(flags, request.options, request.suites);
  flags.parse(request.arguments);
  run::run_suites(request, {.save = save, .progress = [&](double, const std::string& what) {
                              if (what == run::opening_paths) first_touched = Clock::now();
                            }});
}

/// Takes a part into the whole, and says what it left out.
void take_in(const Progress& part, const std::string& name, results::Result& whole,
             PreflightReport& report) {
  whole.merge(part.result);
  for (const results::CaseRecord& entry : part.result.cases) {
    if (entry.status == Status::ok) {
      report.measured.push_back(entry.id);
    } else {
      report.unchecked.push_back(fmt::format("{}: {}", entry.id, entry.reason));
    }
  }
  if (!part.done || !part.trouble.empty()) {
    report.unchecked.push_back(
        fmt::format("{}: {}", name, part.done ? part.trouble : "it had not ended by the deadline"));
  }
}

/// The job's other ranks may be loading the same links just now, and a second of silence from a
/// mount is not yet a dead server. Neither may end a job.
void allow_for_haste(std::vector<Finding>& findings) {
  std::erase_if(findings, [](const Finding& found) {
    return found.cause == analysis::cause::storage_cached.id ||
           found.cause == analysis::cause::not_measured.id;
  });
  for (Finding& found : findings) {
    if (found.cause == analysis::cause::unexplained.id) found.severity = Severity::info;
    if (found.cause == analysis::cause::unfinished.id) found.severity = Severity::warn;
  }
  std::ranges::stable_sort(findings, std::greater{}, &Finding::severity);
}

}  // namespace

PreflightReport preflight(const PreflightOptions& options) {
  const Seconds deadline = options.deadline;
  if (!(deadline > Seconds(0) && deadline <= Seconds(3600))) {
    throw UsageError("the deadline must be above zero and at most an hour");
  }
  const Instant end = after(deadline * 0.95);  // The rest is for judging.
  const int ordinal =
      options.cuda_device ? *options.cuda_device : gpu::current_ordinal().value_or(0);

  const Part gpu([=](const Save& save) { check_gpu(ordinal, end, save); });
  std::optional<Part> files;
  const auto first_touched = std::make_shared<std::atomic<Instant>>(Instant::max());
  if (!options.dataset.empty()) {
    files.emplace([deadline, first_touched, folder = options.dataset](const Save& save) {
      check_dataset(folder, deadline, save, *first_touched);
    });
  }

  PreflightReport report;
  results::Result whole = results::start_result("quick");
  whole.complete = true;
  const Progress on_gpu = gpu.wait_until(end);
  whole.node = on_gpu.result.node;
  take_in(on_gpu, "the GPU", whole, report);
  if (files) {
    const Progress read = files->wait_until(end);
    if (whole.node.name.empty()) {
      whole.node = read.result.node;
      whole.node.gpus.clear();
    }
    whole.node.mounts = read.result.node.mounts;
    take_in(read, options.dataset, whole, report);
    // A child that is stuck inside the kernel holds up the run that would have recorded it.
    if (!read.done && read.result.cases.empty() &&
        first_touched->load() < after(-patience_within(deadline))) {
      whole.record({"storage",
                    Status::timed_out,
                    {},
                    errors::no_progress,
                    "no answer from " + options.dataset.string()});
    }
  }
  report.findings = analysis::compare(results::runs_from(whole)).verdict.findings;
  allow_for_haste(report.findings);
  return report;
}

}  // namespace nodegauge
