#pragma once

#include <span>
#include <string>
#include <vector>

#include <nodegauge/facts.hpp>

namespace nodegauge::results {

/// What was measured once. Zero where it was not.
struct Sample {
  double bytes_per_second = 0;
  double items_per_second = 0;
  double seconds = 0;
};

/// Adds the rows that Google Benchmark would write for a case that it did not run.
void add_rows(std::vector<Facts>& rows, const std::string& id, std::span<const Sample> samples);

}  // namespace nodegauge::results
