#pragma once

#include <optional>
#include <string>
#include <string_view>
#include <unordered_map>
#include <vector>

#include "results/figures.hpp"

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
  double real_time = 0;
  double bytes_per_second = 0;
  double items_per_second = 0;
};

/// Collects the rows and case entries of one file after another, in any order, into runs.
class RunBuilder {
 public:
  explicit RunBuilder(Names& names);

  /// Forgets an unfinished run.
  void start();
  Run& run() { return run_; }

  void add_row(const Row& row);

  /// The facts that are added between these two calls belong to the case.
  void begin_case(std::string_view id);
  void add_fact(std::string_view name, double number);
  void add_fact(std::string_view name, std::string_view text);
  void end_case(Status status, std::string_view setup);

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

  Names::Id id_of(std::string_view text);
  std::uint32_t place_of(Names::Id id);
  void add_packed(std::string_view name, bool is_text, std::uint32_t bits);
  void take_medians();

  Names& names_;
  std::unordered_map<std::string_view, Names::Id> known_;     // Spares the lock of `names_`.
  std::unordered_map<std::string_view, Names::Id> case_ids_;  // By run name.
  std::vector<std::uint32_t> places_;  // By name: one more than its index in `run_.cases`.
  std::uint32_t open_case_ = 0;
  std::vector<Sample> samples_;
  std::vector<std::pair<std::uint32_t, std::pair<Status, std::string>>> row_errors_;
  Run run_;
};

}  // namespace nodegauge::results
