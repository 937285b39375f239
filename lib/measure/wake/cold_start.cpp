#include "measure/wake/cold_start.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <csignal>
#include <map>

#include <nodegauge/wake.hpp>

#include "base/activity.hpp"
#include "base/channel.hpp"
#include "base/text.hpp"
#include "measure/attempt.hpp"
#include "measure/session_state.hpp"
#include "measure/timed_stream.hpp"
#include "measure/worker_program.hpp"
#include "schema/errors.hpp"
#include "schema/schema.hpp"

namespace nodegauge {
namespace measure {
namespace {

/// The worker sends this anew as it learns more, so that one that hangs or crashes has still said
/// which GPU it had.
struct ColdStart {
  std::string pci;
  std::string instance;
  std::string signs;  ///< Of a tenant.
  Instant began;
  Seconds driver{0};
  Seconds context{0};
  std::optional<Seconds> kernel;
  std::optional<double> loaded_driver;
  Status status = Status::ok;
  std::string error;
  std::string reason;

  static void fields(auto& self, auto&& field) {
    field("pci", self.pci);
    field("instance", self.instance);
    field("signs", self.signs);
    field("began", self.began);
    field("driver", self.driver);
    field("context", self.context);
    field("kernel", self.kernel);
    field("loaded_driver", self.loaded_driver);
    field("status", self.status);
    field("error", self.error);
    field("reason", self.reason);
  }
};

struct Answer {
  ColdStart said;
  Measurement result;
};

Answer start_worker(Command command) {
  FileDescriptor far_end;
  Channel<Cue, ColdStart> channel(Frames::to_child(far_end));
  command.descriptors = {{channel_descriptor, far_end.get()}};
  const Instant spawned = Clock::now();
  const Seconds limit = 5 * gpu::stall_limit();
  const Captured captured = capture(command, limit);
  throw_if_interrupted();
  ColdStart said;
  while (const auto more = channel.receive(Clock::now())) said = *more;
  if (!said.error.empty()) return {said, ended_by(Error(said.error, said.reason, said.status))};
  if (!captured.exit) {
    return {said, ended_by(Error(
                      errors::no_progress,
                      fmt::format("a new process had run no kernel after {:.0f} s", limit.count()),
                      Status::timed_out))};
  }
  if (!said.kernel) {
    return {said, ended_by(captured.exit->error(errors::worker_died,
                                                "the new process " + captured.exit->describe()))};
  }
  const Seconds process = said.began - spawned;
  return {said,
          {.seconds = {(process + said.driver + said.context + *said.kernel).count()},
           .evidence = {evidence::process_seconds(process.count()),
                        evidence::driver_seconds(said.driver.count()),
                        evidence::context_seconds(said.context.count()),
                        evidence::kernel_seconds(said.kernel->count()),
                        evidence::loaded_driver_seconds(said.loaded_driver)}}};
}

/// The value of CUDA_VISIBLE_DEVICES that leaves only the GPU at `place` among this process's own.
/// An entry of that variable is passed on as it is: which GPU it means is for the driver to say.
std::optional<std::string> narrowed_to(std::size_t place) {
  const char* own = std::getenv("CUDA_VISIBLE_DEVICES");
  if (own == nullptr) return std::to_string(place);
  const auto entries = split(own, ',');
  return place < entries.size() ? std::optional<std::string>(entries[place]) : std::nullopt;
}

std::vector<Measurement> cold_starts(SessionState& state, const std::vector<GpuIndex>& gpus) {
  state.close_all();
  // Only the driver knows the GPUs of a hidden PCI bus, and a card's further MIG instances.
  const bool on_the_bus = std::ranges::all_of(
      gpus, [&](GpuIndex gpu) { return state.host().find_gpu(gpu) != nullptr; });
  const Node& node = state.has_opened_driver() || !on_the_bus ? state.node() : state.host();
  if (node.gpus.empty()) throw Error(node.no_gpus.error, node.no_gpus.reason, Status::skipped);
  Command command{{worker_program(), "cold-start", state.options().force ? "force" : "polite"}};
  std::map<std::string, std::size_t> waiting;
  std::vector<Measurement> results;
  for (const GpuIndex gpu : gpus) {
    if (const Gpu* facts = node.find_gpu(gpu)) {
      const std::string name = facts->mig == true ? facts->uuid : facts->pci;
      waiting[command.arguments.emplace_back(name)] = results.size();
    }
    results.push_back(ended_by(
        unavailable(errors::not_in_job, fmt::format("this job may not use gpu:{}", gpu.value))));
  }

  for (std::size_t place = 0; !waiting.empty() && narrowed_to(place); ++place) {
    begin_slow_step("starting the NVIDIA driver in a new process");
    command.environment["CUDA_VISIBLE_DEVICES"] = narrowed_to(place);
    Answer answer = start_worker(command);
    if (answer.said.pci.empty()) {
      if (place > 0 && answer.result.error == errors::no_gpu) break;
      for (const auto& [pci, i] : waiting) results[i] = answer.result;
      break;
    }
    auto found = waiting.find(answer.said.pci);
    if (found == waiting.end()) found = waiting.find(answer.said.instance);
    if (found == waiting.end()) continue;
    Measurement& result = results[found->second] = std::move(answer.result);
    if (result.error == errors::gpu_busy)
      result = ended_by(gpu_busy(gpus[found->second], answer.said.signs));
    if (result.ok()) evidence::driver_held_open.set(result.evidence, state.has_opened_driver());
    waiting.erase(found);
  }
  return results;
}

/// How long the driver takes to start in another process, now that this one keeps it loaded. Only
/// the difference is what persistence mode would save. A worker that is asked for no GPU ends
/// there.
std::optional<double> loaded_start() {
  const ColdStart said = start_worker({{worker_program(), "cold-start"}}).said;
  return said.pci.empty() ? std::nullopt : std::optional(said.driver.count());
}

}  // namespace

int serve_cold_start(const std::vector<std::string>& arguments) {
  Channel<ColdStart, Cue> parent(Frames::to_parent());
  ColdStart start{.began = Clock::now()};
  end_with_parent(SIGKILL);
  try {
    const gpu::Identity identity = gpu::visible_gpus().front();
    start.driver = since(start.began);
    start.pci = identity.pci.text();
    start.instance = "MIG-" + identity.uuid;
    parent.send(start);
    if (std::ranges::count(arguments, start.pci) + std::ranges::count(arguments, start.instance) ==
        0) {
      return 0;
    }

    const auto monitor = gpu::open_monitor(identity.pci, identity.uuid);  // Not timed.
    if (arguments.at(0) != "force") {
      const Tenants others = find_tenants(identity, *monitor, after(usage_lag));
      start.signs = others.signs;
      if (others.processes > 0) throw gpu_busy({});
    }
    const Instant resumed = Clock::now();
    TimedStream queue(gpu::open_device(identity, &start.context));
    queue.ping();
    start.kernel = since(resumed) - start.context;
    Gpu facts;
    monitor->describe(facts);
    if (facts.persistence_mode == false && start.driver > Seconds(0.5))
      start.loaded_driver = loaded_start();
    parent.send(start);
  } catch (const Error& error) {
    start.status = error.status();
    start.error = error.code();
    start.reason = printable(error.what());
    parent.send(start);
  }
  return 0;
}

}  // namespace measure

std::vector<Measurement> measure_cold_start(Session& session, const std::vector<GpuIndex>& gpus) {
  return measure::attempt_all(gpus.size(),
                              [&] { return measure::cold_starts(session.state(), gpus); });
}

}  // namespace nodegauge
