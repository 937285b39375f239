#include "results/rows.hpp"

namespace nodegauge::results {

void add_rows(std::vector<Facts>& rows, const std::string& id, std::span<const Sample> samples) {
  for (std::size_t place = 0; const Sample& sample : samples) {
    Facts& row = rows.emplace_back(Facts{{"name", id},
                                         {"run_name", id},
                                         {"run_type", "iteration"},
                                         {"repetitions", samples.size()},
                                         {"repetition_index", place++},
                                         {"threads", 1},
                                         {"iterations", 1},
                                         {"real_time", 1e9 * sample.seconds},
                                         {"cpu_time", 1e9 * sample.seconds},
                                         {"time_unit", "ns"}});
    if (sample.bytes_per_second > 0) row.set("bytes_per_second", sample.bytes_per_second);
    if (sample.items_per_second > 0) row.set("items_per_second", sample.items_per_second);
  }
}

}  // namespace nodegauge::results
