#pragma once

#include <mutex>
#include <string>
#include <string_view>
#include <vector>

#include "base/activity.hpp"
#include "base/channel.hpp"
#include "results/node_json.hpp"
#include "results/result.hpp"

// What a supervised child and its parent say to each other: one `Assignment`, and then events.

namespace nodegauge::results {

struct Assignment {
  Node node;
  std::vector<std::string> ids;  ///< The cases to run.
  bool clean_up = false;         ///< Remove what an earlier child left, and run nothing.
  /// Run the program's own benchmarks of these names, and no suite.
  std::vector<std::string> benchmarks;

  static void fields(auto& self, auto&& field) {
    field("node", self.node);
    field("ids", self.ids);
    field("clean_up", self.clean_up);
    field("benchmarks", self.benchmarks);
  }
};

struct Event {
  enum class Kind { step, notice, begin, result, refusal, health, listing };

  Kind kind = Kind::step;
  std::string text;              ///< Of a step, a notice, or a refusal of the user's input.
  Seconds busy{0};               ///< Of a step.
  bool slow = false;             ///< Of a step.
  Seconds done{0};               ///< Of a step.
  std::vector<std::string> ids;  ///< The cases that begin, or the benchmarks that are listed.
  Facts document;                ///< Of a result, or of health.

  /// The cases that have ended and their rows, or the node.
  Result part() const { return result_from(document); }

  static void fields(auto& self, auto&& field) {
    field("kind", self.kind);
    field("text", self.text);
    field("busy", self.busy);
    field("slow", self.slow);
    field("done", self.done);
    field("ids", self.ids);
    field("document", self.document);
  }
};

/// The child's end. While it lives it is the process's listener, and the process ends with its
/// parent.
class EventWriter : public Listener {
 public:
  /// Throws `UsageError` if this process was not started by a supervisor.
  EventWriter();
  ~EventWriter() override;

  const Assignment& assignment() const { return assignment_; }

  void on_step(const Step& step) override;
  void on_notice(std::string_view text) override;
  void begin(const std::vector<std::string>& ids);
  void listing(const std::vector<std::string>& benchmarks);
  void result(const Result& part);
  /// Unlike a result, it says nothing of the child's progress, so it may come from any thread.
  void health(const Health& news);
  void refusal(std::string_view text);

 private:
  void send(const Event& event);

  Channel<Event, Assignment> parent_{Frames::to_parent()};
  Assignment assignment_;
  std::mutex mutex_;
};

}  // namespace nodegauge::results
