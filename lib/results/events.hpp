#pragma once

#include <mutex>
#include <string>
#include <string_view>
#include <vector>

#include "base/activity.hpp"
#include "results/result.hpp"

// What a supervised child and its parent say to each other. The child reads one `Assignment` from
// standard input, and writes one line of JSON for each event to `event_descriptor`.

namespace nodegauge::results {

inline constexpr int event_descriptor = 3;

struct Assignment {
  Node node;
  std::vector<std::string> ids;  ///< The cases to run.
  bool clean_up = false;         ///< Remove what an earlier child left, and run nothing.
};

std::string to_json(const Assignment& assignment);
Assignment parse_assignment(std::string_view text);

struct Event {
  enum class Kind { step, notice, begin, result, refusal };

  Kind kind = Kind::step;
  std::string text;              ///< Of a step, a notice, or a refusal of the user's input.
  Seconds busy{0};               ///< Of a step.
  bool slow = false;             ///< Of a step.
  std::vector<std::string> ids;  ///< The cases that begin.
  Result result;                 ///< The cases that have ended and their rows, or the node.
};

Event parse_event(std::string_view line);

/// The child's end. While it lives it is the process's listener, and the process ends with its
/// parent.
class EventWriter : public Listener {
 public:
  /// Throws `UsageError` if this process was not started by a supervisor.
  EventWriter();
  ~EventWriter() override;

  void on_step(const Step& step) override;
  void on_notice(std::string_view text) override;
  void begin(const std::vector<std::string>& ids);
  void result(const Result& part);
  void refusal(std::string_view text);

 private:
  void send(const Facts& event);

  std::mutex mutex_;
};

}  // namespace nodegauge::results
