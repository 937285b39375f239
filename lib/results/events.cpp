#include "results/events.hpp"

#include <csignal>

#include "base/process.hpp"

namespace nodegauge::results {

EventWriter::EventWriter() {
  std::signal(SIGPIPE, SIG_IGN);
  end_with_parent(SIGTERM);
  assignment_ = parent_.receive().value_or(Assignment{});
  set_listener(this);
}

EventWriter::~EventWriter() { set_listener(nullptr); }

void EventWriter::on_step(const Step& step) {
  send({Event::Kind::step, std::string(step.what), step.busy, step.slow, step.done});
}

void EventWriter::on_notice(std::string_view text) {
  send({Event::Kind::notice, std::string(text)});
}

void EventWriter::begin(const std::vector<std::string>& ids) {
  send({.kind = Event::Kind::begin, .ids = ids});
}

void EventWriter::listing(const std::vector<std::string>& benchmarks) {
  send({.kind = Event::Kind::listing, .ids = benchmarks});
}

void EventWriter::result(const Result& part) {
  send({.kind = Event::Kind::result, .document = to_value(part).facts()});
}

void EventWriter::health(const Health& news) {
  send({.kind = Event::Kind::health, .document = to_value(Result{.health = news}).facts()});
}

void EventWriter::refusal(std::string_view text) {
  send({Event::Kind::refusal, std::string(text)});
}

void EventWriter::send(const Event& event) {
  const std::scoped_lock lock(mutex_);
  // A parent that died before `end_with_parent` took effect shows here.
  if (!parent_.send(event) && interruption() == 0) std::raise(SIGTERM);
}

}  // namespace nodegauge::results
