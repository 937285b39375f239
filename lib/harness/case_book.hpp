#pragma once

#include <functional>
#include <map>
#include <optional>
#include <string>
#include <vector>

#include "results/result.hpp"
#include "suites/suite.hpp"

namespace nodegauge::harness {

/// The selected cases and what has been measured of them.
///
/// All repetitions of a case are measured at once, with those of its group, when the first is
/// asked for. Google Benchmark crashes if only some repetitions fail, so one failure voids all.
class CaseBook {
 public:
  using Begin = std::function<void(const std::vector<std::string>& ids)>;

  /// With `stop_when_poisoned`, nothing more is measured after an error that can spoil the whole
  /// process, so that a supervisor can carry on in a fresh one.
  CaseBook(Session& session, int repetitions, Begin on_begin, bool stop_when_poisoned);

  /// Takes on the cases of `group` that are among `wanted`. One that was measured keeps its result.
  void add(const suites::Group& group, const std::vector<std::string>& wanted);

  bool holds(const std::string& id) const { return cases_.contains(id); }

  /// One result for each repetition, all of them ok. Or none: see `record`.
  const std::vector<Measurement>& figures(const std::string& id);

  /// The case's entry for the result file. Empty if it was never measured.
  std::optional<results::CaseRecord> record(const std::string& id) const;

 private:
  struct Batch {
    suites::Group group;
    std::vector<std::size_t> places;
  };
  struct Case {
    std::size_t batch = 0;
    std::vector<Measurement> figures;
    std::optional<Measurement> ending;  ///< Why there are no figures.

    bool measured() const { return ending || !figures.empty(); }
  };

  void measure(const Batch& batch);

  Session& session_;
  int repetitions_;
  Begin on_begin_;
  bool stop_when_poisoned_;
  bool stopped_ = false;
  std::vector<Batch> batches_;
  std::map<std::string, Case> cases_;
};

}  // namespace nodegauge::harness
