#include "run/facts.hpp"

#include <sys/utsname.h>

#include <utility>

#include "base/text.hpp"
#include "measure/bench.hpp"

namespace nodegauge::run {
namespace {

/// The child's answer. Without one, `entry` of `result` says why.
std::optional<Node> ask(results::Result& result, const char* entry,
                        const std::vector<std::string>& question, const Limits& limits) {
  std::vector<std::string> arguments{"nodegauge-worker", "facts"};
  arguments.insert(arguments.end(), question.begin(), question.end());
  std::optional<Node> answer;
  const Ending ending = supervise(arguments, "", limits, [&](const results::Event& event) {
    if (event.kind == results::Event::Kind::result) answer = event.result.node;
  });
  if (!answer) result.record(ending.record(entry));
  return answer;
}

Node answer_to(Session& session, const std::vector<std::string>& question) {
  if (question == std::vector<std::string>{"host"}) return session.bench().host();
  if (question == std::vector<std::string>{"gpus"}) return session.node();
  if (question.size() != 3 || question[0] != "mount") throw UsageError("no such facts");
  begin_step("opening " + question[2]);
  return {.mounts = {suites::describe_path({question[1], question[2]})}};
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
    const auto node = ask(result, "storage", {"mount", path.label, path.directory}, limits);
    if (node) suites::add_mount(result.node, node->mounts.at(0));
  }
}

void read_gpus(results::Result& result, const Limits& limits) {
  if (auto node = ask(result, "node", {"gpus"}, limits)) {
    node->mounts = std::move(result.node.mounts);
    node->type = result.node.type;
    result.node = std::move(*node);
    return;
  }
  const results::CaseRecord& failure = *result.find("node");
  result.node.gpus.clear();
  result.node.no_gpus = {failure.status == Status::skipped ? failure.error : "driver_failed",
                         failure.reason};
}

int serve_facts(const std::vector<std::string>& arguments) {
  results::EventWriter events;
  try {
    Session session;
    events.result({.node = answer_to(session, arguments)});
  } catch (const UsageError& error) {
    events.refusal(error.what());
  }
  return 0;
}

}  // namespace nodegauge::run
