#include "base/activity.hpp"

#include <unistd.h>

#include <algorithm>
#include <atomic>
#include <csignal>
#include <cstdio>
#include <thread>

#include <nodegauge/session.hpp>

#include "base/errors.hpp"

namespace nodegauge {
namespace {

std::atomic<Listener*> current_listener = nullptr;
std::atomic<int> caught_signal = 0;

void announce(const Step& step) {
  throw_if_interrupted();
  if (Listener* listener = current_listener) listener->on_step(step);
}

}  // namespace

void set_listener(Listener* listener) { current_listener = listener; }

void begin_step(std::string_view what, Seconds busy) { announce({.what = what, .busy = busy}); }

void begin_slow_step(std::string_view what) { announce({.what = what, .slow = true}); }

void report_progress(std::string_view what, Seconds done, Seconds busy) {
  if (Listener* listener = current_listener) {
    listener->on_step({.what = what, .busy = busy, .done = done});
  }
}

void notice(std::string_view text) {
  if (Listener* listener = current_listener) listener->on_notice(text);
}

void catch_interruptions(bool second_kills) {
  struct sigaction action{};
  action.sa_handler = [](int number) { caught_signal = number; };
  if (second_kills) {
    action.sa_handler = [](int number) {
      caught_signal = number;
      alarm(10);
    };
  }
  action.sa_flags = SA_RESTART | (second_kills ? static_cast<int>(SA_RESETHAND) : 0);
  for (const int number : {SIGINT, SIGTERM, SIGHUP}) {
    struct sigaction earlier{};
    sigaction(number, nullptr, &earlier);
    if (number == SIGHUP && earlier.sa_handler == SIG_IGN) continue;  // Under nohup.
    sigaction(number, &action, nullptr);
  }
}

void set_interrupted(bool interrupted) { caught_signal = interrupted ? SIGINT : 0; }

int interruption() { return caught_signal; }

void throw_if_interrupted() {
  if (interruption() != 0) throw unavailable(errors::interrupted, "the run was interrupted");
}

void end_if_interrupted() {
  const int number = interruption();
  if (number == 0) return;
  std::fflush(nullptr);
  std::signal(number, SIG_DFL);
  std::raise(number);
}

void sleep_until(Instant end) {
  constexpr Seconds glance{0.1};
  while (Clock::now() < end) {
    throw_if_interrupted();
    std::this_thread::sleep_until(std::min(end, after(glance)));
  }
}

}  // namespace nodegauge
