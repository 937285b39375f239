#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "importers/pasted.hpp"

// What a log of nccl-tests says, test by test.

namespace nodegauge::importers::nccl_tests {

struct Rank {
  int group = 0;
  std::string host;
  int device = 0;   ///< CUDA's number for it in its own process.
  std::string bus;  ///< "0000:1b:00", or in old logs "0x1b".
  std::string model;
};

/// One size. Times and rates are those out of place.
struct Row {
  std::uint64_t bytes = 0;
  std::string type;
  std::string op;  ///< Empty where the column is missing or blank.
  int root = -1;
  double microseconds = 0;
  double algorithm_gb = 0;
  double bus_gb = 0;
  double wrong = 0;
  bool checked = false;
  bool checked_in_place = false;
};

struct Test {
  std::string name;  ///< "all_reduce", if the log says so.
  std::string hint;  ///< The last line before it that names a program of nccl-tests.
  std::string version;
  std::string library;
  Facts params;
  std::vector<Rank> ranks;
  bool has_op_column = false;
  std::vector<Row> rows;
  bool concluded = false;
  double out_of_bounds = 0;
  std::string failure;  ///< "HOST: Test NCCL failure ...".
};

std::vector<Test> parse_log(const std::vector<Stream>& streams);

/// Logs before release 2.17 do not name their collective. These are the ones that fit the columns
/// and the ratio of the two bandwidths, narrowed to one that the hint or the file's name spells.
std::vector<std::string_view> possible_collectives(const Test& test, std::string_view file_name);

/// How many communicators ran side by side.
int groups_in(const Test& test);

}  // namespace nodegauge::importers::nccl_tests
