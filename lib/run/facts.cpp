#include "run/facts.hpp"

#include <fmt/format.h>
#include <sys/utsname.h>

#include <algorithm>
#include <utility>

#include "base/text.hpp"
#include "measure/session_state.hpp"
#include "node/ports.hpp"
#include "schema/errors.hpp"

namespace nodegauge::run {
namespace {

/// The child's answer. Without one, `entry` of `result` says why.
std::optional<Node> ask(results::Result& result, const char* entry,
                        const std::vector<std::string>& question, const Limits& limits) {
  std::vector<std::string> arguments{"nodegauge-worker", "facts"};
  arguments.insert(arguments.end(), question.begin(), question.end());
  std::optional<Node> answer;
  bool heard_all = false;
  const auto on_event = [&](const results::Event& event) {
    if (event.kind == results::Event::Kind::result) answer = event.part().node;
    if (event.kind != results::Event::Kind::health) return;
    result.health.merge(event.part().health);
    heard_all = true;
  };
  Ending ending{Ending::Kind::suspended};
  for (int tries = 0; tries < most_tries && ending.kind == Ending::Kind::suspended; ++tries)
    ending = supervise(arguments, {}, limits, on_event);
  if (!answer || (!heard_all && ending.kind == Ending::Kind::hung)) {
    result.record(ending.record(entry));
  }
  return answer;
}

/// Drivers before 570 show a process one MIG instance, however many the job has.
void note_unseen_instances(results::Result& result) {
  const auto seen = std::ranges::count(result.node.gpus, std::optional(true), &Gpu::mig);
  const std::string listed = environment("CUDA_VISIBLE_DEVICES")
                                 .value_or(environment("NVIDIA_VISIBLE_DEVICES").value_or(""));
  const auto named = std::ranges::count_if(
      split(listed, ','), [](std::string_view entry) { return entry.starts_with("MIG-"); });
  if (seen == 0 || named <= seen) return;
  result.record({"mig",
                 Status::skipped,
                 {},
                 errors::unsupported,
                 fmt::format("the driver shows a process {} of the job's {} MIG instances; run "
                             "again with CUDA_VISIBLE_DEVICES set to each of the others",
                             seen, named)});
}

Node answer_to(Session& session, const std::vector<std::string>& question) {
  if (question == std::vector<std::string>{"host"}) return session.state().host();
  if (question == std::vector<std::string>{"gpus"}) return session.node();
  if (question.size() != 3 || (question[0] != "mount" && question[0] != "dataset"))
    throw UsageError("no such facts");
  begin_step("opening " + question[2]);
  return {.mounts = {suites::describe_path({question[1], question[2], question[0] == "dataset"})}};
}

}  // namespace

bool read_host(results::Result& result, const Limits& limits) {
  if (auto node = ask(result, "node", {"host"}, limits)) {
    result.node = std::move(*node);
    return true;
  }
  utsname system{};
  uname(&system);
  result.node.name = environment("SLURMD_NODENAME").value_or(system.nodename);
  return false;
}

void read_mounts(results::Result& result, const std::vector<suites::LabelledPath>& paths,
                 const Limits& limits) {
  for (const suites::LabelledPath& path : paths) {
    const auto node = ask(result, "storage",
                          {path.dataset ? "dataset" : "mount", path.label, path.directory}, limits);
    if (node) suites::add_mount(result.node, node->mounts.at(0));
  }
}

void read_gpus(results::Result& result, const Limits& limits) {
  if (auto node = ask(result, "node", {"gpus"}, limits)) {
    node->mounts = std::move(result.node.mounts);
    node->type = result.node.type;
    result.node = std::move(*node);
    return note_unseen_instances(result);
  }
  const results::CaseRecord& failure = *result.find("node");
  result.node.gpus.clear();
  result.node.no_gpus = {
      failure.status == Status::skipped ? failure.error : std::string(errors::driver_failed),
      failure.reason};
}

void read_health_after(results::Result& result, Limits limits) {
  if (Clock::now() >= limits.end) return;
  // A driver that has just hung a child may hang this one too.
  limits.patience = std::min(limits.patience, Seconds(3));
  supervise({"nodegauge-worker", "facts", "health"}, {result.node}, limits,
            [&](const results::Event& event) {
              if (event.kind == results::Event::Kind::health) result.merge(event.part());
            });
}

void read_ports_after(results::Result& result, Limits limits) {
  if (result.node.ports.empty() || Clock::now() >= limits.end) return;
  limits.patience = std::min(limits.patience, Seconds(3));
  supervise({"nodegauge-worker", "facts", "ports"}, {result.node}, limits,
            [&](const results::Event& event) {
              if (event.kind == results::Event::Kind::health) result.merge(event.part());
            });
}

int serve_facts(const std::vector<std::string>& arguments) {
  results::EventWriter events;
  try {
    Session session;
    measure::SessionState& state = session.state();
    const Step asking{.what = "asking NVML for the GPUs' state", .slow = true};
    if (arguments == std::vector<std::string>{"health"}) {
      state.expect(events.assignment().node.gpus);
      events.on_step(asking);
      events.health(state.health_after());
      return 0;
    }
    if (arguments == std::vector<std::string>{"ports"}) {
      events.health({.ports_after = node::port_states(events.assignment().node.ports)});
      return 0;
    }
    // The facts go first, as a sick GPU may never tell its state.
    events.result({.node = answer_to(session, arguments)});
    if (state.has_opened_driver()) events.on_step(asking);
    events.health(state.health_before());
  } catch (const UsageError& error) {
    events.refusal(error.what());
  }
  return 0;
}

}  // namespace nodegauge::run
