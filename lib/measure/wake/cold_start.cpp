#include "measure/wake/cold_start.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <csignal>
#include <map>

#include <nodegauge/wake.hpp>

#include "base/activity.hpp"
#include "base/text.hpp"
#include "measure/attempt.hpp"
#include "measure/bench.hpp"
#include "measure/lane.hpp"
#include "measure/worker_program.hpp"

// The worker answers in lines of a name and a value, each flushed, so that one that hangs or
// crashes has still said which GPU it had.

namespace nodegauge {
namespace measure {
namespace {

void say(std::string_view name, const auto& value) {
  fmt::print("{} {}\n", name, value);
  std::fflush(stdout);
}

double seconds_at(Instant instant) { return Seconds(instant.time_since_epoch()).count(); }

struct Answer {
  std::map<std::string, std::string, std::less<>> lines;
  Measurement result;
};

Answer start_worker(const Command& command) {
  const Instant spawned = Clock::now();
  const Seconds limit = 5 * gpu::stall_limit();
  const Captured captured = capture(command, limit);
  throw_if_interrupted();
  Answer answer;
  auto& lines = answer.lines;
  for (const std::string_view line : split(trim(captured.out), '\n')) {
    const auto space = std::min(line.find(' '), line.size());
    lines[std::string(line.substr(0, space))] = trim(line.substr(space));
  }
  if (lines.contains("error")) {
    answer.result = ended_by(Error(lines["error"], lines["reason"],
                                   parse_status(lines["status"]).value_or(Status::failed)));
  } else if (!captured.exit) {
    answer.result = ended_by(Error(
        "no_progress", fmt::format("a new process had run no kernel after {:.0f} s", limit.count()),
        Status::timed_out));
  } else if (!lines.contains("kernel_seconds")) {
    answer.result = ended_by(Error("worker_died", "the new process " + captured.exit->describe()));
  } else {
    double total = parse_number<double>(lines["began"]).value() - seconds_at(spawned);
    answer.result.evidence.set("process_seconds", total);
    for (const char* part : {"driver_seconds", "context_seconds", "kernel_seconds"}) {
      const double seconds = parse_number<double>(lines[part]).value();
      answer.result.evidence.set(part, seconds);
      total += seconds;
    }
    answer.result.seconds = {total};
  }
  return answer;
}

/// The value of CUDA_VISIBLE_DEVICES that leaves only the GPU at `place` among this process's own.
/// An entry of that variable is passed on as it is: which GPU it means is for the driver to say.
std::optional<std::string> narrowed_to(std::size_t place) {
  const char* own = std::getenv("CUDA_VISIBLE_DEVICES");
  if (own == nullptr) return std::to_string(place);
  const auto entries = split(own, ',');
  return place < entries.size() ? std::optional<std::string>(entries[place]) : std::nullopt;
}

std::vector<Measurement> cold_starts(Bench& bench, const std::vector<GpuIndex>& gpus) {
  bench.dismiss_workers();
  bench.close_all_but({});
  // Where the PCI bus is hidden, only the driver can say which GPU has which index.
  const Node& node =
      bench.has_opened_driver() || bench.host().gpus.empty() ? bench.node() : bench.host();
  if (node.gpus.empty()) throw unavailable(node.no_gpus.error, node.no_gpus.reason);
  Command command{{worker_program(), "cold-start", bench.options().force ? "force" : "polite"}};
  std::map<std::string, std::size_t> waiting;
  std::vector<Measurement> results;
  for (const GpuIndex gpu : gpus) {
    if (const Gpu* facts = node.find_gpu(gpu))
      waiting[command.arguments.emplace_back(facts->pci)] = results.size();
    results.push_back(
        ended_by(unavailable("not_in_job", fmt::format("this job may not use gpu:{}", gpu.value))));
  }

  for (std::size_t place = 0; !waiting.empty() && narrowed_to(place); ++place) {
    begin_slow_step("starting the NVIDIA driver in a new process");
    command.environment["CUDA_VISIBLE_DEVICES"] = narrowed_to(place);
    Answer answer = start_worker(command);
    if (!answer.lines.contains("pci")) {
      if (place > 0 && answer.result.error == "no_gpu") break;
      for (const auto& [pci, i] : waiting) results[i] = answer.result;
      break;
    }
    const auto found = waiting.find(answer.lines["pci"]);
    if (found == waiting.end()) continue;
    Measurement& result = results[found->second] = std::move(answer.result);
    if (result.error == "gpu_busy") result = ended_by(gpu_busy(gpus[found->second]));
    if (result.ok()) result.evidence.set("driver_held_open", bench.has_opened_driver());
    waiting.erase(found);
  }
  return results;
}

}  // namespace

int serve_cold_start(const std::vector<std::string>& arguments) {
  const Instant began = Clock::now();
  end_with_parent(SIGKILL);
  try {
    const gpu::Identity identity = gpu::visible_gpus().front();
    const Seconds driver = since(began);
    say("pci", identity.pci.text());
    if (std::ranges::find(arguments, identity.pci.text()) == arguments.end()) return 0;
    if (arguments.at(0) != "force") {  // Not timed.
      const auto others = gpu::open_monitor(identity.pci, identity.uuid)->processes();
      if (others && !others->empty()) throw gpu_busy({});
    }
    const Instant resumed = Clock::now();
    Seconds context{0};
    Lane lane(gpu::open_device(identity, &context));
    lane.ping();
    const Seconds kernel = since(resumed) - context;
    say("began", seconds_at(began));
    say("driver_seconds", driver.count());
    say("context_seconds", context.count());
    say("kernel_seconds", kernel.count());
  } catch (const Error& error) {
    say("status", to_string(error.status()));
    say("reason", printable(error.what()));
    say("error", error.code());
  }
  return 0;
}

}  // namespace measure

std::vector<Measurement> measure_cold_start(Session& session, const std::vector<GpuIndex>& gpus) {
  return measure::attempt_all(gpus.size(),
                              [&] { return measure::cold_starts(session.bench(), gpus); });
}

}  // namespace nodegauge
