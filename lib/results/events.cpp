#include "results/events.hpp"

#include <fcntl.h>

#include <csignal>

#include "base/files.hpp"
#include "base/process.hpp"
#include "results/json.hpp"
#include "results/node_json.hpp"

namespace nodegauge::results {
namespace {

std::vector<std::string> texts_of(const Value& value) {
  std::vector<std::string> texts;
  texts.reserve(value.list().size());
  for (const Value& item : value.list()) texts.push_back(item.text().value_or(""));
  return texts;
}

}  // namespace

std::string to_json(const Assignment& assignment) {
  return to_json(Facts{{"node", to_value(assignment.node)},
                       {"ids", assignment.ids},
                       {"clean_up", assignment.clean_up}},
                 Layout::one_line);
}

Assignment parse_assignment(std::string_view text) {
  const Value value = parse_json(text);
  return {node_from(value["node"]), texts_of(value["ids"]), value["clean_up"].flag() == true};
}

Event parse_event(std::string_view line) {
  using enum Event::Kind;
  const Value value = parse_json(line);
  if (const auto text = value["step"].text()) {
    return {step, *text, Seconds(value["busy"].number().value_or(0)), value["slow"].flag() == true};
  }
  if (const auto text = value["notice"].text()) return {notice, *text};
  if (const auto text = value["refusal"].text()) return {refusal, *text};
  if (value["begin"].known()) return {.kind = begin, .ids = texts_of(value["begin"])};
  return {.kind = result, .result = result_from(value["result"])};
}

EventWriter::EventWriter() {
  // Closed on exec, or a worker of ours would keep the parent waiting for the end of the stream.
  if (fcntl(event_descriptor, F_SETFD, FD_CLOEXEC) != 0) {
    throw UsageError("this mode is for `nodegauge run`, which starts it by itself");
  }
  std::signal(SIGPIPE, SIG_IGN);
  end_with_parent(SIGTERM);
  set_listener(this);
}

EventWriter::~EventWriter() { set_listener(nullptr); }

void EventWriter::on_step(const Step& step) {
  send({{"step", step.what}, {"busy", step.busy.count()}, {"slow", step.slow}});
}

void EventWriter::on_notice(std::string_view text) { send({{"notice", text}}); }
void EventWriter::begin(const std::vector<std::string>& ids) { send({{"begin", ids}}); }
void EventWriter::result(const Result& part) { send({{"result", to_value(part)}}); }
void EventWriter::refusal(std::string_view text) { send({{"refusal", text}}); }

void EventWriter::send(const Facts& event) {
  const std::scoped_lock lock(mutex_);
  // A parent that died before `end_with_parent` took effect shows here.
  if (!write_all(event_descriptor, to_json(event, Layout::one_line)) && interruption() == 0) {
    std::raise(SIGTERM);
  }
}

}  // namespace nodegauge::results
