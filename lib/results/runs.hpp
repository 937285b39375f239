#pragma once

#include <cstdint>
#include <filesystem>
#include <map>
#include <memory>
#include <mutex>
#include <optional>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include <nodegauge/measurement.hpp>
#include <nodegauge/node.hpp>
#include <nodegauge/result.hpp>
#include <nodegauge/verdict.hpp>

#include "results/left_out.hpp"
#include "results/result.hpp"
#include "schema/schema.hpp"

// Result files as they are judged: one figure a case, small enough to hold a whole fleet.

namespace nodegauge::results {

/// Larger files are refused.
inline constexpr std::uint64_t largest_file = 256'000'000;

/// Each distinct `T` of a fleet, held once. The numbers depend on the order of reading.
template <class T>
class Interned {
 public:
  /// The lasting copy of `value`, and its number. Threads may call this at once.
  template <class Like>
  std::pair<const T*, std::uint32_t> add(const Like& value) {
    const std::lock_guard lock(mutex_);
    auto found = numbers_.find(value);
    if (found == numbers_.end()) {
      found = numbers_.emplace(value, static_cast<std::uint32_t>(values_.size())).first;
      values_.push_back(&found->first);
    }
    return {&found->first, found->second};
  }

  /// Not while another thread adds.
  const T& operator[](std::uint32_t number) const { return *values_[number]; }
  std::size_t size() const { return values_.size(); }

 private:
  std::mutex mutex_;
  std::map<T, std::uint32_t, std::less<>> numbers_;
  std::vector<const T*> values_;
};

using TextId = std::uint32_t;

/// One leaf of a case's judged evidence.
struct PackedFact {
  enum class Form : std::uint8_t {
    small,  ///< `bits` is the number.
    text,   ///< It is a `TextId`.
    wide,   ///< It is a place among the case's `Run::numbers`.
  };

  std::uint8_t key;  ///< A `JudgedKey::place`.
  Form form;
  std::uint32_t bits;

  auto operator<=>(const PackedFact&) const = default;
};

constexpr std::uint64_t key_bit(std::uint8_t key) { return std::uint64_t{1} << key % 64U; }

/// What a case has in common with the same case of most other nodes.
struct CaseShape {
  TextId id = 0;
  TextId setup = 0;
  TextId error = 0;
  TextId reason = 0;
  std::uint64_t keys =
      0;  ///< The `key_bit` of each fact, which tells at once that most are absent.
  std::vector<PackedFact> evidence;

  auto operator<=>(const CaseShape&) const = default;
};

struct Names {
  Names() { texts.add(""); }

  Interned<std::string> texts;  ///< Number 0 is the empty text.
  Interned<CaseShape> shapes;
};

struct PackedCase {
  double value = 0;  ///< Zero where the case gave no figure.
  std::uint32_t shape = 0;
  std::uint32_t first_number : 28 = 0;  ///< Enough for the largest file.
  std::uint32_t status : 2 = 0;
  std::uint32_t unit : 2 = 0;
};

struct Run;

/// A view of one case of one run.
class CaseResult {
 public:
  CaseResult(const Run& run, const PackedCase& packed);

  const Run& run() const { return *run_; }
  /// Its place in `run().cases`.
  std::size_t place() const;
  const CaseShape& shape() const { return *shape_; }

  const std::string& id() const { return text_of(shape_->id); }
  Status status() const { return static_cast<Status>(packed_->status); }
  /// Whether the case gave a figure.
  bool ok() const { return status() == Status::ok; }
  std::string_view error() const { return text_of(shape_->error); }
  std::string_view reason() const { return text_of(shape_->reason); }

  /// Bytes or items per second, or with `Unit::none` seconds.
  double value() const { return packed_->value; }
  Unit unit() const { return static_cast<Unit>(packed_->unit); }
  /// The value, turned so that more is faster.
  double speed() const { return unit() == Unit::none ? 1 / value() : value(); }

  /// The method and the params, as "bytes=4096;method=1". Only equals compare.
  const std::string& setup() const { return text_of(shape_->setup); }
  /// A flag is 0 or 1.
  std::optional<double> param(const KeyInfo& key) const;

  // Evidence.
  std::optional<double> number(JudgedKey<double> key) const {
    return (shape_->keys & key_bit(key.place)) != 0 ? number_at(key.place) : std::nullopt;
  }
  std::optional<bool> flag(JudgedKey<bool> key) const;
  std::vector<double> numbers(JudgedKey<std::vector<double>> key) const;
  /// Empty where unknown.
  std::string_view text(JudgedKey<std::string> key) const;

 private:
  const std::string& text_of(TextId id) const;
  double value_of(const PackedFact& fact) const;
  std::optional<double> number_at(std::uint8_t key) const;

  const Run* run_;
  const PackedCase* packed_;
  const CaseShape* shape_;
};

/// One result file.
struct Run {
  std::string file;
  bool ours = false;  ///< Whether nodegauge measured it.
  bool complete = true;
  bool cut_off = false;  ///< The file ends early, and this is what stood before the cut.
  std::string profile;
  std::string run_id;
  std::string started;
  std::int64_t started_seconds = 0;  ///< Since 1970, or 0 where unknown.

  Origin origin;  ///< Without its details.
  // From the context of another program's Google Benchmark file.
  std::string machine;         ///< "64 CPUs, caches 32K 32K 512K 32M".
  std::string program;         ///< Without its folder.
  bool named_by_file = false;  ///< It has no host name.

  /// Without its sets of CPUs, which would outweigh all the rest: see `whole_node`.
  Node node;
  std::string job_cpus;
  std::vector<std::string> numa_cpus;  ///< For each entry of `node.numa`.
  int node_cpu_count = 0;
  int job_cpu_count = 0;
  std::vector<int> job_cpus_on_numa;  ///< For each entry of `node.numa`.

  Health health;

  const Names* names = nullptr;
  std::vector<PackedCase> cases;
  std::vector<double> numbers;

  bool imported() const { return !origin.tool.empty(); }
  /// It holds a node's figures with other nodes, from `fleet --network`.
  bool between_nodes() const { return ours && profile == word::network; }
  /// It holds what `watch` saw of a node under a user's job.
  bool watched() const { return ours && profile == word::watch; }
  /// The runs of one source repeat each other. Empty for those of `nodegauge run`.
  std::string_view source() const { return between_nodes() || watched() ? profile : origin.tool; }
  std::vector<CaseResult> figures() const;
};

inline CaseResult::CaseResult(const Run& run, const PackedCase& packed)
    : run_(&run), packed_(&packed), shape_(&run.names->shapes[packed.shape]) {}

inline std::size_t CaseResult::place() const { return packed_ - run_->cases.data(); }

/// `run.node` with its sets of CPUs.
Node whole_node(const Run& run);

struct Runs {
  std::unique_ptr<Names> names = std::make_unique<Names>();
  std::vector<Run> runs;
  std::vector<UnreadFile> unread;
  LeftOutNodes left_out;
};

inline constexpr const char* cut_off_reason = "cut off; what stands before the cut was read";

/// A node without a name gets its file's, with the folder where that alone is ambiguous.
void name_after_files(std::vector<Run>& runs);

/// Results that are in memory, as they are judged.
Runs runs_from(const std::vector<Result>& results);
Runs runs_from(const Result& result);
Runs runs_from(const std::vector<RunResult>& results);

}  // namespace nodegauge::results
