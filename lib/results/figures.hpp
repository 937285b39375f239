#pragma once

#include <cstdint>
#include <deque>
#include <filesystem>
#include <memory>
#include <mutex>
#include <optional>
#include <string>
#include <string_view>
#include <unordered_map>
#include <utility>
#include <vector>

#include <nodegauge/measurement.hpp>
#include <nodegauge/node.hpp>
#include <nodegauge/verdict.hpp>

#include "results/result.hpp"

// Result files as they are judged: one figure a case, small enough to hold a whole fleet.

namespace nodegauge::results {

/// Larger files are refused.
inline constexpr std::uint64_t largest_file = 256'000'000;

/// Each distinct text of a fleet, held once. The numbers depend on the order of reading.
class Names {
 public:
  using Id = std::uint32_t;

  /// The number of `text`, and the lasting copy of it. Threads may call this at once.
  std::pair<std::string_view, Id> add(std::string_view text);

  /// Not while another thread adds.
  const std::string& operator[](Id id) const { return texts_[id]; }
  std::size_t size() const { return texts_.size(); }

 private:
  std::mutex mutex_;
  std::deque<std::string> texts_;
  std::unordered_map<std::string_view, Id> ids_;
};

/// One leaf of a case's evidence.
struct PackedFact {
  std::uint32_t name : 31;
  std::uint32_t is_text : 1;
  std::uint32_t bits;  ///< A `Names::Id` or a float.
};

struct PackedCase {
  double value = 0;  ///< Zero where the case gave no figure.
  Names::Id id = 0;
  Names::Id setup = 0;
  std::uint32_t first_fact = 0;
  std::uint16_t fact_count = 0;
  std::uint8_t status = 0;
  std::uint8_t unit = 0;
};

/// The names under which a case's `error` and `reason` are kept among its evidence.
inline constexpr std::string_view error_fact = "/error";
inline constexpr std::string_view reason_fact = "/reason";

struct Run;

/// A view of one case of one run.
class Figure {
 public:
  Figure(const Run& run, const PackedCase& packed) : run_(&run), packed_(&packed) {}

  const Run& run() const { return *run_; }
  const PackedCase& packed() const { return *packed_; }

  const std::string& id() const;
  Status status() const { return static_cast<Status>(packed_->status); }
  /// Whether the case gave a figure.
  bool ok() const { return status() == Status::ok; }
  std::string_view error() const { return text(error_fact); }
  std::string_view reason() const { return text(reason_fact); }

  /// Bytes or items per second, or with `Unit::none` seconds.
  double value() const { return packed_->value; }
  Unit unit() const { return static_cast<Unit>(packed_->unit); }
  /// The value, turned so that more is faster.
  double speed() const { return unit() == Unit::none ? 1 / value() : value(); }

  /// The method and the params, as "bytes=4096;method=1". Only equals compare.
  const std::string& setup() const;
  std::optional<double> param(std::string_view name) const;

  /// Evidence. A nested name reads "throttled.thermal", and a flag is 0 or 1.
  std::optional<double> number(std::string_view name) const;
  std::vector<double> numbers(std::string_view name) const;
  /// Empty where unknown.
  std::string_view text(std::string_view name) const;

 private:
  const Run* run_;
  const PackedCase* packed_;
};

/// One result file.
struct Run {
  std::string file;
  bool ours = false;  ///< False for another program's Google Benchmark file.
  bool complete = true;
  bool cut_off = false;  ///< The file ends early, and this is what stood before the cut.
  std::string profile;
  std::string run_id;
  std::string started;
  std::int64_t started_seconds = 0;  ///< Since 1970, or 0 where unknown.

  /// Without its sets of CPUs, which would outweigh all the rest: see `whole_node`.
  Node node;
  std::string job_cpus;
  std::vector<std::string> numa_cpus;  ///< For each entry of `node.numa`.
  int node_cpu_count = 0;
  int job_cpu_count = 0;
  std::vector<int> job_cpus_on_numa;  ///< For each entry of `node.numa`.

  const Names* names = nullptr;
  std::vector<PackedCase> cases;
  std::vector<PackedFact> facts;

  std::vector<Figure> figures() const;
};

/// `run.node` with its sets of CPUs.
Node whole_node(const Run& run);

struct Runs {
  std::unique_ptr<Names> names = std::make_unique<Names>();
  std::vector<Run> runs;
  std::vector<UnreadFile> unread;
};

/// Reads files, and the *.json directly in folders. A file that is not a result is listed under
/// `unread`. Throws `UsageError` for a path that does not exist.
Runs load_runs(const std::vector<std::filesystem::path>& paths);

/// The same for results that are in memory.
Runs runs_from(const std::vector<Result>& results);
Runs runs_from(const Result& result);

}  // namespace nodegauge::results
