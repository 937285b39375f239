#pragma once

#include <map>
#include <optional>
#include <string>
#include <string_view>
#include <unordered_map>
#include <variant>
#include <vector>

#include "results/runs.hpp"

namespace nodegauge::results {

/// What matters of one entry of Google Benchmark's `benchmarks`.
struct Row {
  std::string_view name;
  std::string_view run_name;
  std::string_view run_type;
  std::string_view aggregate_name;
  std::string_view time_unit;
  std::string_view message;
  Status status = Status::ok;
  std::string_view real_time;  ///< Unparsed, since a row with a rate does not need it.
  double bytes_per_second = 0;
  double items_per_second = 0;
  bool has_rate = false;  ///< Even one that is no number.
};

/// A text, or else a number.
using Leaf = std::variant<std::string_view, double>;

/// Collects the rows and case entries of one file after another, in any order, into runs.
class RunBuilder {
 public:
  explicit RunBuilder(Names& names);

  /// Forgets an unfinished run.
  void start();
  Run& run() { return run_; }

  void add_row(const Row& row);

  /// What is added between these two calls belongs to the case.
  void begin_case(std::string_view id);
  /// Empty for evidence that no suite lists as judged, which is dropped.
  std::optional<std::uint8_t> judged_place(std::string_view name) const;
  void add_evidence(std::uint8_t key, Leaf leaf);
  void add_setting(std::string_view name, Leaf leaf);
  void set_error(std::string_view error) { open_.error = id_of(error); }
  void set_reason(std::string_view reason) { open_.reason = id_of(reason); }
  void end_case(Status status);

  void set_node(Node node);
  void set_started(std::string_view date);

  Run finish();

 private:
  struct Sample {
    std::uint32_t place;
    int rank;  ///< Of a case's samples, only those of the lowest rank count.
    Unit unit;
    double value;
  };

  using Setting = std::pair<std::string, std::variant<std::string, double>>;

  /// What an id had in the file before, as it most likely has again.
  struct Known {
    std::uint32_t place = 0;  ///< One more than its index in `run_.cases`.
    std::vector<Setting> settings;
    const CaseShape* shape = nullptr;
    std::uint32_t shape_number = 0;
  };

  /// Numbers for texts that mostly come in the same order as before.
  class Sequence {
   public:
    /// Calls `make` for a new text, and returns what that gave.
    template <class Make>
    TextId find(std::string_view text, const Make& make);

   private:
    struct Entry {
      TextId id;
      std::pair<const std::string, Entry>* next = nullptr;
    };
    std::map<std::string, Entry, std::less<>> entries_;
    std::pair<const std::string, Entry>* last_ = nullptr;
  };

  TextId id_of(std::string_view text);
  std::uint32_t place_of(TextId id);
  void open(TextId id);
  void take_medians();

  Names& names_;
  std::unordered_map<std::string_view, TextId> texts_;  // Spares the lock of `names_`.
  std::vector<std::vector<std::pair<std::string_view, std::uint8_t>>> judged_;  // By length.
  Sequence case_ids_;
  Sequence run_names_;
  std::vector<Known> known_;  // By id.
  std::vector<TextId> ids_;   // Of `run_.cases`.
  std::vector<bool> described_;
  CaseShape open_;
  std::vector<Setting> settings_;
  std::uint32_t wide_count_ = 0;
  std::vector<Sample> samples_;
  std::vector<std::pair<std::uint32_t, std::pair<Status, std::string>>> row_errors_;
  Run run_;
};

}  // namespace nodegauge::results
